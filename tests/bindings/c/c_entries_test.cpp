// Coordinate entries, triangles and several arrays of values, in the C API.

#include <array>
#include <cstdint>
#include <vector>

#include "support/c_api.hpp"

namespace krait::test {
namespace {

class CEntries : public CApiTest {
 protected:
  /// The block of this rank, row by row, where `matrix` has nothing outside the blocks.
  std::vector<double> block() const {
    std::int64_t entries = 0;
    EXPECT_EQ(krait_matrix_local_entries(matrix, &entries), KRAIT_OK) << krait_error_message();
    std::vector<double> stored(entries);
    EXPECT_EQ(krait_matrix_copy_csr(matrix, nullptr, nullptr, stored.data()), KRAIT_OK);
    return stored;
  }

  /// Entries of the next rank's block, whose indices within that block are given.
  krait_coo coo_of(std::vector<std::int64_t> rows, std::vector<std::int64_t> places,
                   int first_index) {
    const int first = (2 * ((context().rank() + 1) % context().ranks())) + first_index;
    for (std::int64_t& row : rows) row += first;
    for (std::int64_t& place : places) place += first;
    row_indices_ = std::move(rows);
    column_indices_ = std::move(places);
    krait_coo coo{};
    coo.rows = 2;
    coo.entries = std::ssize(row_indices_);
    coo.row_indices = row_indices_.data();
    coo.column_indices = column_indices_.data();
    coo.index_type = KRAIT_INT64;
    coo.first_index = first_index;
    return coo;
  }

 private:
  std::vector<std::int64_t> row_indices_;
  std::vector<std::int64_t> column_indices_;
};

KRAIT_RUN_ON_EACH_BACKEND(CEntries);

TEST_P(CEntries, CoordinatesMayRepeatAndBelongToAnotherRank) {
  krait_coo coo = coo_of({1, 0, 1, 0, 1}, {1, 1, 0, 0, 1}, 0);
  const std::vector<double> given{1, -1, -2, 3, 2};
  coo.values = given.data();
  ASSERT_EQ(krait_matrix_from_coo(handle, &coo, &matrix), KRAIT_OK) << krait_error_message();
  make_solver("-ksp_rtol 1e-12");
  ASSERT_EQ(solve({1, 4}), KRAIT_OK);
  EXPECT_THAT(x, near({1, 2}, 1e-9));

  ASSERT_EQ(krait_matrix_from_rectangular_coo(handle, &coo, 3, &other), KRAIT_OK);
  krait_shape shape{};
  krait_matrix_shape(other, &shape);
  EXPECT_EQ(shape.columns, 3 * context().ranks());
}

TEST_P(CEntries, APatternTakesItsValuesFromSeveralArrays) {
  const krait_coo coo = coo_of({0, 1, 0, 1}, {0, 1, 1, 0}, 1);
  ASSERT_EQ(krait_matrix_from_coo(handle, &coo, &matrix), KRAIT_OK) << krait_error_message();
  EXPECT_THAT(block(), testing::ElementsAre(0, 0, 0, 0));
  const std::array<double, 2> diagonal{3, 4};
  const double upper = -1;
  std::array<krait_array, 4> arrays{{{diagonal.data(), 2}, {&upper, 1}, {nullptr, 0}, {&upper, 1}}};
  ASSERT_EQ(krait_matrix_set_value_arrays(matrix, 4, arrays.data(), KRAIT_HOST), KRAIT_OK);

  const auto expect_error = [&](int count, const krait_array* list, const char* words) {
    const bool errs = context().rank() == 0;
    EXPECT_EQ(errs ? krait_matrix_set_value_arrays(matrix, count, list, KRAIT_HOST)
                   : krait_matrix_set_values(matrix, values.data(), KRAIT_HOST),
              KRAIT_BAD_INPUT);
    EXPECT_THAT(krait_error_message(), testing::HasSubstr(words));
  };
  expect_error(3, arrays.data(), "from 4 entries, but 3 values");
  expect_error(4, nullptr, "NULL was given for the arrays");
  arrays.back().values = nullptr;
  expect_error(4, arrays.data(), "a null pointer");
  arrays.back().size = -1;
  expect_error(4, arrays.data(), "array 3 can't have -1 values");
  EXPECT_THAT(block(), testing::ElementsAre(3, -1, -1, 4));
}

TEST_P(CEntries, OneTriangleAsCoordinates) {
  krait_coo coo = coo_of({1, 1, 0}, {0, 1, 0}, 0);
  coo.values = values.data();
  coo.symmetry = KRAIT_SYMMETRIC;
  ASSERT_EQ(krait_matrix_from_coo(handle, &coo, &matrix), KRAIT_OK) << krait_error_message();
  EXPECT_THAT(block(), testing::ElementsAre(-2, 3, 3, -1));
  coo.first_index = 2;
  EXPECT_EQ(krait_matrix_from_coo(handle, &coo, &other), KRAIT_BAD_INPUT);
  EXPECT_THAT(krait_error_message(), testing::HasSubstr("first_index is 2"));
}

TEST_P(CEntries, OneTriangleAsRows) {
  EXPECT_EQ(krait_matrix_from_csr_triangle(handle, &csr, KRAIT_SYMMETRIC, 0, &matrix),
            KRAIT_BAD_INPUT);
  EXPECT_THAT(krait_error_message(), testing::HasSubstr("(0, 1) is above the diagonal"));
  offsets = {0, 2, 3};
  columns[2] = columns[3];
  csr.entries = 3;
  ASSERT_EQ(krait_matrix_from_csr_triangle(handle, &csr, KRAIT_SYMMETRIC, 0, &matrix), KRAIT_OK);
  EXPECT_THAT(block(), testing::ElementsAre(3, -1, -1, -2));
  ASSERT_EQ(krait_matrix_set_values(matrix, &values[1], KRAIT_HOST), KRAIT_OK);
  EXPECT_THAT(block(), testing::ElementsAre(-1, -2, -2, 3));
}

}  // namespace
}  // namespace krait::test

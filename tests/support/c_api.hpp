#pragma once

#include <array>
#include <string>
#include <vector>

#include <krait/krait.h>

#include "support/backend.hpp"

namespace krait::test {

inline std::string fact_of(krait_solver* solver, const char* path) {
  const char* fact = "";
  EXPECT_EQ(krait_solver_describe(solver, path, &fact), KRAIT_OK) << krait_error_message();
  return fact;
}

/// Each rank has the block [3 -1; -2 3] to itself, which takes (1, 2) to (1, 4).
class CApiTest : public BackendTest {
 protected:
  void SetUp() override {
    BackendTest::SetUp();
    if (IsSkipped()) return;
    ASSERT_EQ(krait_context_create(with_device("-log_collect").c_str(), &handle), KRAIT_OK);
    const int first = 2 * context().rank();
    columns = {first, first + 1, first, first + 1};
    csr.rows = 2;
    csr.entries = 4;
    csr.offsets = offsets.data();
    csr.columns = columns.data();
    csr.values = values.data();
  }

  void TearDown() override {
    EXPECT_EQ(krait_context_destroy(handle), KRAIT_OK);
    krait_matrix_destroy(matrix);
    krait_matrix_destroy(other);
    krait_solver_destroy(solver);
  }

  void make_solver(const char* options) {
    if (matrix == nullptr) {
      ASSERT_EQ(krait_matrix_wrap(handle, &csr, &matrix), KRAIT_OK);
    }
    ASSERT_EQ(krait_solver_create(matrix, options, nullptr, &solver), KRAIT_OK)
        << krait_error_message();
  }

  krait_status solve(const std::vector<double>& b) {
    return krait_solver_solve(solver, b.data(), x.data(), KRAIT_HOST, &result);
  }

  krait_context* handle = nullptr;
  krait_matrix* matrix = nullptr;
  krait_matrix* other = nullptr;
  krait_solver* solver = nullptr;
  std::array<int, 3> offsets{0, 2, 4};
  std::array<int, 4> columns{};
  std::vector<double> values{3, -1, -2, 3};
  std::vector<double> x{0, 0};
  krait_csr csr{};
  krait_result result{};
};

}  // namespace krait::test

#include <bit>
#include <map>
#include <string>

#include "support/full.hpp"
#include "support/program.hpp"

namespace krait::test {
namespace {

using testing::HasSubstr;
using testing::StartsWith;
using Z = Complex<double>;

KRAIT_ON_EACH_BACKEND(ComplexFiles);

/// By columns.
std::vector<Number> entries_in(const Context& context, const std::string& path) {
  const auto matrix = read_matrix<Z>(context, path);
  std::vector<Number> entries;
  for (int j = 0; j < matrix.shape().columns.size(); ++j) {
    Full unit(static_cast<int>(matrix.shape().columns.size()), 1);
    unit(j, 0) = 1;
    for (const Number entry : applied(matrix, unit).entries) entries.push_back(entry);
  }
  return entries;
}

TEST_P(ComplexFiles, AreReadInEachFormAndSymmetry) {
  const std::string petsc = big_endian(4, {1211216, 2, 2, 2, 1, 1, 1, 0});
  const std::map<std::string, std::vector<Number>> samples{
      {market("coordinate complex hermitian", "2 2 2\n1 1 3 0\n2 1 1 1\n"),
       {3, {1, 1}, {1, -1}, 0}},
      {market("coordinate complex symmetric", "2 2 1\n2 1 1 1\n"), {0, {1, 1}, {1, 1}, 0}},
      {market("coordinate complex skew-symmetric", "2 2 1\n2 1 1 1\n"), {0, {1, 1}, {-1, -1}, 0}},
      {market("array complex hermitian", "2 2\n1 0\n0 2\n3 0\n"), {1, {0, 2}, {0, -2}, 3}},
      {market("array real general", "1 2\n1\n2\n"), {1, 2}},
      {petsc + big_endian({1, 2, 3, 4}), {0, {3, 4}, {1, 2}, 0}},
      {"0 0 1 2\n1 1 3 4\n", {{1, 2}, 0, 0, {3, 4}}},
      {big_endian(4, {1211216, 1, 1, 2147483647, 1, 0}) + big_endian({1, 2}), {{1, 2}}},
      {petsc + big_endian({1, 2}), {0, 2, 1, 0}},
      {big_endian(8, {1211216, 1, 2, -1}) + big_endian({1, 2, 3, 4}), {{1, 2}, {3, 4}}}};
  const Scratch scratch;
  for (const auto& [contents, expected] : samples) {
    const std::string path = scratch.file("a", contents);
    EXPECT_EQ(entries_in(context(), path), expected);
    EXPECT_EQ(inspect_file(context(), path).is_complex,
              std::ranges::any_of(expected, [](Number z) { return z.imag() != 0; }));
  }
}

TEST_P(ComplexFiles, GetAnErrorThatNamesTheCause) {
  const Scratch scratch;
  const auto error_in = [&](const std::string& contents) {
    return error_of([&] { read_matrix<Z>(context(), scratch.file("a", contents)); });
  };
  EXPECT_THAT(error_in(market("array complex general", "1 1\n1\n")),
              HasSubstr("line 3: the imaginary part is missing"));
  EXPECT_THAT(error_in(market("array complex hermitian", "1 1\n1 1\n")),
              HasSubstr("only real numbers on its diagonal"));
  EXPECT_THAT(error_in(big_endian(4, {1211216, 1, 2, -1}) + big_endian({1, 2, 3})),
              HasSubstr("cut short"));
}

TEST_P(ComplexFiles, ReadBackWhatWasWritten) {
  const Scratch scratch;
  const std::string path = from_first_rank(context(), scratch.path("a"));
  const RowLayout layout(context(), 5);
  Random random(90);
  const Full general = (1.0 / 3) * Full::random(random, 5, 5, true);
  for (const bool is_hermitian : {false, true}) {
    const Full a = is_hermitian ? general + general.adjoint() : general;
    write_matrix_market(path, sparse_of<Z>(layout, a));
    EXPECT_THAT(contents_of(path),
                StartsWith(is_hermitian ? market("coordinate complex hermitian", "5 5 15\n")
                                        : market("coordinate complex general", "5 5 25\n")));
    EXPECT_EQ(entries_in(context(), path), a.entries);
    write_petsc_binary(path, sparse_of<Z>(layout, a));
    EXPECT_EQ(entries_in(context(), path), a.entries);
  }
  const Vector x = column_of<Z>(layout, general);
  write_matrix_market(path, x);
  EXPECT_EQ(full_of(read_vectors<Z>(layout, path).at(0)).entries, full_of(x).entries);
  write_petsc_binary(path, std::vector{x, x});
  EXPECT_EQ(full_of(read_vectors<Z>(layout, path).at(1)).entries, full_of(x).entries);
}

TEST(ComplexPetscFiles, OfSinglePrecisionAreReadWhenTheirScalarIsNamed) {
  const Context context("-device cpu -file_scalar c");
  const Scratch scratch;
  const std::string file = scratch.file(
      "b", big_endian(4, {1211214, 1, std::bit_cast<int>(1.5F), std::bit_cast<int>(-2.0F)}));
  EXPECT_TRUE(inspect_file(context, file).is_complex);
  EXPECT_EQ(full_of(read_vectors<Complex<double>>(RowLayout(context, 1), file).at(0))(0, 0),
            Number(1.5, -2));
}

TEST(ComplexPetscFiles, AreNotTakenForDoublesInSinglePrecision) {
  const Scratch scratch;
  const auto read = [&](const std::string& options, const std::vector<double>& values) {
    const Context context("-device cpu " + options);
    const std::string file = scratch.file("b", big_endian(4, {1211214, 1}) + big_endian(values));
    return full_of(read_vectors<Complex<float>>(RowLayout(context, 1), file).at(0))(0, 0);
  };
  EXPECT_THAT(error_of([&] { read("", {2}); }), HasSubstr("Give -file_scalar c"));
  EXPECT_EQ(read("-file_scalar c", {2}), Number(2));  // 2.0 has the bits of 2.0F and 0.0F
  EXPECT_EQ(read("-file_scalar d", {6}), Number(6));
  EXPECT_EQ(read("-file_scalar auto", {6}), Number(6));
  EXPECT_EQ(read("", {6, 1}), Number(6, 1));
}

}  // namespace
}  // namespace krait::test

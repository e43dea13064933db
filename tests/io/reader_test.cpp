// Files as people save them, and as they get damaged.

#include <bit>
#include <map>
#include <string>

#include "support/backend.hpp"
#include "support/program.hpp"
#include "support/reference.hpp"

namespace krait::test {
namespace {

using testing::HasSubstr;
using Reals = std::vector<double>;

KRAIT_ON_EACH_BACKEND(Readers);

Reals by_columns(const CsrMatrix<double>& matrix) {
  const RowLayout& columns = matrix.shape().columns;
  Reals all;
  Vector column = matrix.make_vector();
  for (GlobalIndex j = 0; j < columns.size(); ++j) {
    Reals unit(columns.size());
    unit[j] = 1;
    matrix.apply(vector_of(columns, unit), column);
    for (const double entry : entries_of(column)) all.push_back(entry);
  }
  return all;
}

/// The matrix in a file with these contents, by columns.
Reals read_dense(const Context& context, const std::string& contents) {
  const Scratch scratch;
  return by_columns(read_matrix(context, scratch.file("a.mtx", contents)));
}

/// Writes a.IJ.00000, a.IJ.00001 and so on, but for those that are empty. Returns their stem.
std::string hypre_files(const Scratch& scratch, const std::vector<std::string>& parts) {
  for (std::size_t k = 0; k < parts.size(); ++k) {
    if (!parts[k].empty()) scratch.file("a.IJ.0000" + std::to_string(k), parts[k]);
  }
  return scratch.path("a.IJ");
}

std::string petsc_matrix(int index_bytes, std::int64_t count = 3) {
  return big_endian(index_bytes, {1211216, 2, 2, count, 2, 1, 1, 0, 1}) + big_endian({2, 1, 3});
}

/// The triangle [1 0; -2 3], in fields that touch. `vectors` is the fifth line, if there is to be
/// one.
std::string harwell_boeing(const std::string& type, const std::string& vectors = "") {
  return "A title, and a key\n4 1 1 2 " + std::string(vectors.empty() ? "0\n" : "2\n") + type +
         " 2 2 3 0\n(3I1) (3I1) (1P,2D10.3) (2F4.1)\n" + vectors +
         "134\n122\n 1.000D+00-2.000D+00\n 0.030+002\n" +
         (vectors.empty() ? "" : "-7.0-8.0\n 5.0 6.0\n");
}

std::string amgx_system() {
  return market("coordinate real general", "%%AMGX rhs solution\n2 2 1\n1 1 1\n-7\n-8\n5\n6\n");
}

TEST_P(Readers, ReadEachFormAndSymmetry) {
  const std::map<std::string, Reals> samples{
      {market("coordinate real general", "2 3 3\n2 3 1.5\n1 1 1\n1 1 1\n"), {2, 0, 0, 0, 0, 1.5}},
      {market("coordinate integer skew-symmetric", "2 2 1\n2 1 3\n"), {0, 3, -3, 0}},
      {market("coordinate pattern symmetric", "2 2 2\n1 1\n2 1\n"), {1, 1, 1, 0}},
      {market("coordinate real symmetric", "2 2 1\n1 2 5\n"), {0, 5, 5, 0}},
      {market("coordinate real hermitian", "2 2 1\n2 1 5\n"), {0, 5, 5, 0}},
      {market("coordinate real general", "1 1 0\n"), {0}},
      {market("array real general", "2 2\n1\n2\n0\n4\n"), {1, 2, 0, 4}},
      {market("array integer symmetric", "2 2\n1\n2\n3\n"), {1, 2, 2, 3}},
      {market("array real skew-symmetric", "3 3\n1\n2\n3\n"), {0, 1, 2, -1, 0, 3, -2, -3, 0}},
      {market("coordinate unsigned-integer general", "1 1 1\n1 1 7\n"), {7}},
      {market("coordinate real general", "1 1 1\n1 1 0.25-104\n"), {0.25e-104}},
      {amgx_system(), {1, 0, 0, 0}},
      {harwell_boeing("RUA"), {1, -2, 0, 3}},
      {harwell_boeing("rsa"), {1, -2, -2, 3}},
      {harwell_boeing("PUA"), {1, 1, 0, 1}},
      {"Title\n3 1 1 1\nRUA 1 2 2 0\n(3(1X,I1)) (2I2) (2E9.2)\n 1 2 3\n 1 1\n1.50E+00-2.5E+00\n",
       {1.5, -2.5}},
      {harwell_boeing("RUA", "FG  1\n"), {1, -2, 0, 3}},
      {"1 1 1.5\n2 2 3\n", {1.5, 0, 0, 3}},
      {"1 1 3\n0 1 1.5\n", {0, 0, 1.5, 3}},
      {"#I J VALUE\n####\n#1 1 7\n1 1 1.5#note\n2 2 3 % not #N/A\n", {1.5, 0, 0, 3}},
      {petsc_matrix(4, 2147483647), {1, 0, 2, 3}},
      {"   1.0000000e+00   1.0000000e+00   1.5000000e+00\n   2.0000000e+00   2.0000000e+00   "
       "0.0000000e+00\n",
       {1.5, 0, 0, 0}},
      {"# saved by NumPy\n1.5,2.5\r\n3.5,4.5\r\n", {1.5, 3.5, 2.5, 4.5}},
      {petsc_matrix(4), {1, 0, 2, 3}},
      {petsc_matrix(8), {1, 0, 2, 3}},
      {big_endian(4, {1211216, 2, 2, -1}) + big_endian({1, 2, 0, 3}), {1, 0, 2, 3}}};
  for (const auto& [contents, expected] : samples) {
    EXPECT_EQ(read_dense(context(), contents), expected) << contents;
  }
}

TEST_P(Readers, ReadUntidyFilesAsTheCleanOne) {
  const std::string banner = "%%MatrixMarket matrix coordinate real general";
  for (const std::string& contents : std::vector<std::string>{
           banner + "\r\n2 1 2\r\n1 1 1.5\r\n2 1 150\r\n",
           banner + "\n%\n% a comment\n\n  2\t1\t2 \n\n\t1  1  1.5\n% another\n2 1 150 % and one "
                    "more\n\n\n",
           "\xEF\xBB\xBF\n %%matrixmarket MATRIX Coordinate REAL General \n2 1 2\n1 1 1.5\n2 1 150",
           banner + "\n2 1 2\n+1 01 +1.5\n2 1 1.5D+02\n",
           banner + "\n2 1 3\n1 1 1.5000000000000000000000000000000000000001\n2 1 .15E3\n2 1 "
                    "1e-999\n"}) {
    EXPECT_EQ(read_dense(context(), contents), Reals({1.5, 150})) << contents;
  }
}

TEST_P(Readers, NameTheFileTheLineAndTheCause) {
  const auto general = [](const std::string& rest) {
    return market("coordinate real general", rest);
  };
  const std::map<std::string, std::string> samples{
      {general("2 2 2\n1 1 1\n"),
       "a.mtx, line 3: the file ends after 1 entries, but the header declares 2"},
      {general("2 2 1\n1 1 1\n2 2 1\n"), "line 4: there are more entries than the 1"},
      {general("2 2 1\n0 1 1\n"), "line 3: the row is 0, but Matrix Market counts from 1"},
      {general("2 2 1\n1 3 1\n"), "line 3: the column is 3, but the header declares only 2"},
      {general("2 2 1\n1 1 1,5\n"),
       "line 3: the value '1,5' is not a number; write a decimal point"},
      {general("2 2 1\n1 1\n"), "line 3: the value is missing"},
      {general("2 2 1\n1 1 1 2\n"), "line 3: the line should have ended before '2'"},
      {general("2 2 1\n1.0 1 1\n"), "line 3: the row is '1.0', which is not a whole number"},
      {general("2 2 1\n1 1 1e999\n"), "outside the range of a double"},
      {general("2 2 1000000000000\n"),
       "line 2: the header declares 2 x 2 with 1000000000000 entries"},
      {general("2 2 99999999999999999999\n"), "is too large"},
      {general("2000000000 2000000000 1\n1 1 1\n"), "nearly all of it would be empty"},
      {general("2 2 2000000000\n1 1 1\n"), "the file ends after 1 entries"},
      {general(std::string(1 << 21, '1')), "the line is longer than"},
      {market("array real general", "4000000000 4000000000\n"), "can hold at most"},
      {market("coordinate real symmetric", "2 2 2\n1 2 1\n2 1 1\n"), "has entries in both"},
      {market("coordinate real symmetric", "2 3 0\n"), "must be square"},
      {market("coordinate real skew-symmetric", "2 2 1\n1 1 1\n"), "only zeros on its diagonal"},
      {market("coordinate complex general", "1 1 1\n1 1 1 1\n"), "the values are complex"},
      {market("coordinate real diagonal", ""), "line 1: the banner's symmetry is 'diagonal'"},
      {"%%MatrixMarket matrix array real general\r1 1\r1\r", "carriage return alone"},
      {"row column value\n1 1 1\n", "line 1: this is none of the formats"},
      {"2 2 1\n0 0 1\n", "has lost its banner"},
      {"0 1 0 1\n0 0 1\n", "If this is an IJ file of hypre"},
      {"1 1 1\n# name: B\n1 1 1\n", "line 2: a second variable of Octave"},
      {general("%%AMGX diagonal\n2 2 1\n1 2 1\n"), "but 0 lines follow"},
      {petsc_matrix(4, 2147483647).substr(0, 50), "cut short"},
      {"% a note\n" + general("2 2 3\n1 1 1\n"),
       "line 2: a Matrix Market banner must be the file's first line"},
      {"1 1 1\n2 2 1\n3 3 1\n", "may be a dense 3 x 3 matrix, or its entries"},
      {"2 2 1\n1 1 1\n", "has lost its banner"},
      {"1 1 1\n2 2\n", "line 2: this line has 2 numbers"},
      {"1 1 1,5\n2 2 1,5\n", "write a decimal point"},
      {market("array real skew-symmetric", "2 2\n0\n1\n0\n"), "not the diagonal's zeros"},
      {harwell_boeing("RUE"), "a list of finite elements"},
      {harwell_boeing("RSA").substr(0, 77), "the file ends"},
      {harwell_boeing("CUA"), "the values are complex"},
      {"", "the file is empty"},
      {"\x1f\x8b\x08\x01 cut", "gzip data is damaged"},
      {petsc_matrix(4).substr(0, 50), "cut short"},
      {petsc_matrix(4) + big_endian({0, 0, 0}), "may be complex"},
      {big_endian(4, {1211216, 1, 1, 1, 1, 1}) + big_endian({1}), "row 0 has column 1"},
      {big_endian(4, {1211216, 1, 1, 1, 2}), "row 0 has 2 entries"},
      {big_endian(4, {1211214, 0}), "does not start with a matrix"}};
  for (const auto& [contents, message] : samples) {
    EXPECT_THAT(error_of([&] { read_dense(context(), contents); }), HasSubstr(message));
  }
  EXPECT_THAT(error_of([&] { read_matrix(context(), "/no/such.mtx"); }),
              HasSubstr("/no/such.mtx: can't be opened"));
}

TEST_P(Readers, TakeNoErrorValueForAComment) {
  for (const std::string line :
       {"#N/A 2 3", "#N/A,2,3", "#DIV/0!\t2\t3", " #REF! #REF! #REF!", "#NAME? 2 3", "#VALUE! 2 3",
        "#NV 2 3", "#ЗНАЧ! 2 3", "##### 2 3", "2 2 1.#INF", "2 2 -1.#IND00", "2 2 3 #NUM!"}) {
    EXPECT_THAT(error_of([&] { read_dense(context(), "1 1 1.5\n" + line + '\n'); }),
                testing::AllOf(HasSubstr("a.mtx, line 2"), HasSubstr("is an error value")))
        << line;
  }
}

TEST_P(Readers, RefuseAFileThatIsCutInItsLastNumber) {
  const std::string entries =
      "1 1 1.500000e+00\n1 2 2.500000e+00\n2 1 1.000000e+00\n2 2 3.250000e+01";
  const std::string touching =
      "Title\n3 1 1 1\nRUA 1 2 2 0\n(3I2) (2I2) (2E9.2)\n 1 2 3\n 1 1\n"
      " 1.50E+00-2.50E+01";
  std::string apart = harwell_boeing("RUA");
  apart.pop_back();
  const std::map<std::string, std::string> last_lines{
      {entries, "line 4"},
      {market("coordinate real general", "2 2 4\n" + entries), "line 6"},
      {touching, "line 7"},
      {apart, "line 8"}};
  for (const auto& [whole, line] : last_lines) {
    EXPECT_EQ(read_dense(context(), whole), read_dense(context(), whole + '\n'));
    for (std::size_t lost = 1; lost < 9; ++lost) {
      const std::string cut = whole.substr(0, whole.size() - lost);
      EXPECT_THAT(error_of([&] { read_dense(context(), cut); }),
                  HasSubstr(line + ": the file ends within a number"))
          << cut;
    }
  }
}

TEST_P(Readers, RefuseASystemThatIsCutBeforeItsRightHandSide) {
  const Scratch scratch;
  const auto error_in = [&](const std::string& contents) {
    return error_of([&] { read_vectors(RowLayout(context(), 2), scratch.file("cut", contents)); });
  };
  EXPECT_THAT(error_in(amgx_system().substr(0, amgx_system().find("-7"))),
              HasSubstr("ends before the right-hand side"));

  scratch.file("a.mtx", "1 1 1.5\n2 2 3\n");
  scratch.file("a_b.mtx", "1\n2\n");
  const std::string archive = run_command("tar -c -C " + scratch.path(" a.mtx a_b.mtx")).out;
  EXPECT_THAT(error_in(archive.substr(0, 1024)), HasSubstr("the archive is cut short"));
}

TEST_P(Readers, ReadHypresPartsAsOneMatrixOrVector) {
  const std::vector<std::vector<std::string>> matrices{
      {"0 0 0 0\n0 0 1.0e+00\n0 2 2.0e+00\n", "1 0 1 0\n", "1 2 1 2\n1 1 3\n2 2 5\n2 0 4\n"},
      {"1 2 1 1\r\n2 2 3\r\n1 3 2\r\n1 1 1\r\n", "0 -1 0 -1\n", "3 3 2 3\n3 1 4\n3 3 5\n"}};
  for (const char* ending : {"", ".00000", ".00001", ".00002"}) {
    for (const auto& parts : matrices) {
      const Scratch scratch;
      EXPECT_EQ(by_columns(read_matrix(context(), hypre_files(scratch, parts) + ending)),
                Reals({1, 0, 4, 0, 3, 0, 2, 0, 5}));
    }
    const Scratch scratch;
    const std::string stem = hypre_files(scratch, {"0 1\n0 -7\n1 0\n", "2 1\n", "2 2\n2 8.5\n"});
    EXPECT_EQ(entries_of(read_vectors(RowLayout(context(), 3), stem + ending).at(0)),
              Reals({-7, 0, 8.5}));
  }
  const Scratch scratch;
  EXPECT_EQ(by_columns(read_matrix(context(), scratch.file("step.00007", "1 1 2\n"))), Reals{2});
}

TEST_P(Readers, NameWhatIsWrongWithHypresParts) {
  const std::string first = "0 0 0 0\n0 0 1\n";
  const std::map<std::vector<std::string>, std::string> samples{
      {{first, "", "2 2 2 2\n2 2 1\n"}, "a.IJ.00001 is missing"},
      {{"0 0 0 0\n0 1 1\n"}, "a.IJ.00000, line 2: the column is 1"},
      {{first, "3 3 3 3\n3 3 1\n"}, "a.IJ.00001, line 1: this part's range starts at 3"},
      {{first, "1 1\n1 1\n"}, "some those of a vector"},
      {{first, "1 1 1 1\n0 1 1\n"}, "a.IJ.00001, line 2: the row is 0"},
      {{first, "1 2 1 2\n1 1 1\n"}, "ends before row 2"},
      {{first, "1 1 1 1\n1 1 1.2"}, "ends within a number"},
      {{first + "0 0 1\n"}, "entry (0, 0) is listed twice"},
      {{"0 1\n0 1\n"}, "ends before row 1"},
      {{"0 2\n0 1\n2 1\n"}, "where row 1 comes next"}};
  for (const auto& [parts, message] : samples) {
    const Scratch scratch;
    const std::string stem = hypre_files(scratch, parts);
    EXPECT_THAT(error_of([&] { read_matrix(context(), stem); }), HasSubstr(message));
  }
}

TEST_P(Readers, TakeTheBlockSizeThatDuneWrites) {
  const Scratch scratch;
  const auto block_size = [&](const Context& context, const std::string& blocks) {
    const std::string file = scratch.file(
        "a", market("coordinate real general", "% ISTL_STRUCT blocked " + blocks + "\n6 6 0\n"));
    return read_matrix(context, file).shape().rows.block_size();
  };
  EXPECT_EQ(block_size(context(), "3 3"), 3);
  EXPECT_EQ(block_size(context(), "3 2"), 1);
  EXPECT_EQ(block_size(Context(with_device("-mat_block_size 2")), "3 3"), 2);
}

TEST_P(Readers, FindVectorsAfterAMatrixAndInCoordinates) {
  const Scratch scratch;
  const RowLayout layout(context(), 2);
  const auto vector = [](double value) {
    return big_endian(8, {1211214, 2}) + big_endian({value, 0});
  };
  const std::string system = scratch.file("system", petsc_matrix(8) + vector(4) + vector(5));
  const auto right_hand_sides = read_vectors(layout, system);
  ASSERT_EQ(right_hand_sides.size(), 1);
  EXPECT_EQ(entries_of(right_hand_sides[0]), Reals({4, 0}));
  EXPECT_EQ(entries_of(read_first_guess(layout, system).value_or(Vector(layout, 0.0))),
            Reals({5, 0}));
  EXPECT_FALSE(read_first_guess(layout, scratch.file("vectors", vector(4) + vector(5))));
  EXPECT_TRUE(read_vectors(layout, scratch.file("matrix", petsc_matrix(4))).empty());

  const std::string hollow =
      scratch.file("hollow", market("coordinate real general", "50000 1000 0\n"));
  EXPECT_THAT(error_of([&] { read_vectors(RowLayout(context(), 50'000), hollow); }),
              HasSubstr("would be empty"));

  const std::string sparse =
      scratch.file("b", market("coordinate real general", "2 1 2\n2 1 3\n2 1 4\n"));
  EXPECT_EQ(entries_of(read_vectors<float>(layout, sparse).at(0)), Reals({0, 7}));
  EXPECT_THAT(error_of([&] { read_vectors(RowLayout(context(), 3), sparse); }),
              HasSubstr("it has 2 rows where 3 are needed"));
}

TEST_P(Readers, ReadAVectorInEachForm) {
  const Scratch scratch;
  const RowLayout layout(context(), 2);
  for (const std::string& contents : std::vector<std::string>{
           "-7\n-8\n", "-7 -8", "-7.0, -8.0\n", market("array real general", "1 2\n-7\n-8\n"),
           "%%MatrixMarket vector array real general\n2\n-7\n-8\n",
           "%%MatrixMarket vector coordinate real general\n2 2\n2 -8\n1 -7\n",
           big_endian(4, {1211216, 2, 1, -1}) + big_endian({-7, -8}),
           petsc_matrix(4) + big_endian(4, {1211216, 2, 1, -1}) + big_endian({-7, -8}),
           petsc_matrix(4, 2147483647) + big_endian(4, {1211214, 2}) + big_endian({-7, -8}),
           amgx_system(), harwell_boeing("RUA", "F   1\n")}) {
    const auto vectors = read_vectors(layout, scratch.file("b", contents));
    ASSERT_EQ(vectors.size(), 1) << contents;
    EXPECT_EQ(entries_of(vectors[0]), Reals({-7, -8})) << contents;
  }
  for (const std::string& contents : {amgx_system(), harwell_boeing("RUA", "FG  1\n")}) {
    const auto guess = read_first_guess(layout, scratch.file("system", contents));
    EXPECT_EQ(entries_of(guess.value_or(Vector(layout, 0.0))), Reals({5, 6})) << contents;
  }
}

TEST_P(Readers, RefuseWhatSinglePrecisionWouldRoundAway) {
  const Scratch scratch;
  const RowLayout layout(context(), 2);
  EXPECT_THAT(error_of([&] { read_vectors<float>(layout, scratch.file("b", "1e-50\n2e-50\n")); }),
              HasSubstr("too small for single precision"));
  EXPECT_THAT(error_of([&] { read_matrix<float>(context(), scratch.file("a", "1 1 1e50\n")); }),
              HasSubstr("too large for single precision"));
  EXPECT_EQ(entries_of(read_vectors<float>(layout, scratch.file("b", "1e-50\n2\n")).at(0)),
            Reals({0, 2}));
}

TEST_P(Readers, TakeAPetscFilesBlockSizeAndScalarFromBesideIt) {
  const Scratch scratch;
  const std::string file = scratch.file("a.bin", petsc_matrix(4));
  scratch.file("a.bin.info", "-matload_block_size 2\n");
  EXPECT_EQ(read_matrix(context(), file).shape().rows.block_size(), 2);
  EXPECT_EQ(read_matrix(Context(with_device("-mat_block_size 1")), file).shape().rows.block_size(),
            1);

  const Context single(with_device("-file_scalar s"));
  EXPECT_EQ(read_dense(single, big_endian(4, {1211216, 1, 1, 1, 1, 0, std::bit_cast<int>(1.5F)})),
            Reals{1.5});
}

/// Changes a byte, cuts or repeats a piece, or puts in a word that is likely to matter.
void damage(Random& random, std::string& contents) {
  static const std::vector<std::string> words{"0",
                                              "#",
                                              "-1",
                                              " ",
                                              "\n",
                                              "%",
                                              "e-",
                                              "nan",
                                              "2147483648",
                                              "9223372036854775807",
                                              "4294967296",
                                              "array ",
                                              "symmetric",
                                              big_endian(4, {-1}),
                                              big_endian(4, {2147483647}),
                                              big_endian(4, {1211214})};
  const std::size_t at = random.below(static_cast<int>(contents.size()) + 1);
  const std::string& word = words[random.below(static_cast<int>(words.size()))];
  switch (random.below(6)) {
    case 0:
      contents.replace(at, 1, 1, static_cast<char>(random.below(256)));
      break;
    case 1:
      contents.erase(at, random.below(9));
      break;
    case 2:
      contents.insert(at, contents.substr(at, random.below(20)));
      break;
    case 3:
      contents.replace(at, word.size(), word);
      break;
    case 4:
      contents.resize(at);
      break;
    default:
      contents.insert(at, word);
  }
}

/// The messages of all the readers, for a file of two rows.
std::vector<std::string> errors_of_reading(const Context& context, const std::string& path) {
  const RowLayout layout(context, 2);
  return {error_of([&] { inspect_file(context, path); }),
          error_of([&] { read_matrix(context, path); }),
          error_of([&] { read_vectors(layout, path); }),
          error_of([&] { read_first_guess(layout, path); }),
          error_of([&] { read_coordinates(context, path); })};
}

// Set KRAIT_FUZZ_ROUNDS for a long run under the sanitizers.
TEST(Fuzzing, ADamagedFileIsReadOrRefusedByName) {
  const Context context("-device cpu");
  const Scratch scratch;
  const std::string archive = scratch.path("a.tar");
  scratch.file("a.mtx", "1 1 1.5\n2 2 3\n");
  scratch.file("a_b.mtx", "1\n2\n");
  ASSERT_EQ(run_command("tar -cb1 -f " + archive + " -C " + scratch.path(" a.mtx a_b.mtx")).status,
            0);
  const std::vector<std::string> samples{
      contents_of(archive),
      harwell_boeing("RSA"),
      harwell_boeing("RUA", "FG  1\n"),
      harwell_boeing("PUA", "M   1 1\n"),
      amgx_system(),
      "1 1 1.5\n2 2 3\n",
      "0 0 1.5000e+00\n0 1 2.0000e+00 # N/A\n1 0 2.0000e+00\n1 1 3.0000e+00",
      "1.5, 2\n3, 4\n",
      market("coordinate real general", "% ISTL_STRUCT blocked 2 2\n2 2 1\n1 1 1.5\n"),
      petsc_matrix(4, 2147483647) + big_endian(4, {1211214, 2}) + big_endian({1, 2}),
      "%%MatrixMarket vector coordinate real general\n2 1\n2 -8\n",
      market("coordinate real general", "2 2 3\n1 1 1.5\n2 1 -2e3\n2 2 4\n"),
      market("coordinate pattern skew-symmetric", "2 2 1\n2 1\n"),
      market("array real symmetric", "2 2\n1\n2\n3\n"),
      market("array integer general", "2 0\n"),
      petsc_matrix(4) + big_endian(4, {1211214, 2}) + big_endian({1, 2}),
      petsc_matrix(8) + big_endian(8, {1211214, 2}) + big_endian({1, 2}),
      big_endian(8, {1211216, 2, 1, -1}) + big_endian({1, 2})};
  const int rounds = number_in_environment("KRAIT_FUZZ_ROUNDS", 1000);
  const auto read_or_named =
      testing::AnyOf("nothing was thrown", HasSubstr("damaged.mtx"), HasSubstr("libarchive"));
  Random random(26);
  for (int round = 0; round < rounds; ++round) {
    std::string contents = samples[round % samples.size()];
    for (int harm = random.below(3); harm >= 0; --harm) damage(random, contents);
    const std::string path = scratch.file("damaged.mtx", contents);
    ASSERT_THAT(errors_of_reading(context, path), testing::Each(read_or_named))
        << testing::PrintToString(contents);
  }
}

TEST(Fuzzing, DamagedPartsOfHypreAreReadOrRefusedByName) {
  const Context context("-device cpu");
  const std::vector<std::vector<std::string>> samples{
      {"0 0 0 0\n0 0 1.5e+00\n0 1 -2\n", "1 0 1 0\n", "1 1 1 1\n1 1 3\n"},
      {"1 1\n1 1.5e+00\n", "0 -1\n", "2 2\n2 3\n"}};
  const int rounds = number_in_environment("KRAIT_FUZZ_ROUNDS", 1000) / 4;
  Random random(27);
  for (int round = 0; round < rounds; ++round) {
    std::vector<std::string> parts = samples[round % samples.size()];
    for (int harm = random.below(3); harm >= 0; --harm) damage(random, parts[random.below(3)]);
    const Scratch scratch;
    const std::string path = hypre_files(scratch, parts) + (random.below(2) == 0 ? "" : ".00002");
    ASSERT_THAT(errors_of_reading(context, path),
                testing::Each(testing::AnyOf("nothing was thrown", HasSubstr("a.IJ"))))
        << testing::PrintToString(parts);
  }
}

}  // namespace
}  // namespace krait::test

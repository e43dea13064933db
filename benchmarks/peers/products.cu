// Times y = A x in Krait and in cuSPARSE, on generated matrices and on the files in -matrices.
// Each line has rows, entries, the seconds of Krait, CSR and sliced ELLPACK (or 0), and a name.

#include <filesystem>
#include <set>
#include <string>

#include "matrices.cuh"
#include "vendor.cuh"

namespace {

constexpr auto device = krait::Memory::device;

/// Null if the padding would more than double it.
CusparseProduct::Matrix sliced_ellpack_of(const Matrix& a) {
  constexpr int height = 32;
  const int rows = a.shape().rows.local_size();
  const auto offsets = a.read_offsets();
  std::vector<int> starts{0};
  for (int first = 0; first < rows; first += height) {
    krait::GlobalIndex longest = 0;
    for (int row = first; row < std::min(first + height, rows); ++row) {
      longest = std::max<krait::GlobalIndex>(longest, offsets[row + 1] - offsets[row]);
    }
    if (starts.back() + (longest * height) > 2 * a.entries()) return nullptr;
    starts.push_back(static_cast<int>(starts.back() + (longest * height)));
  }

  const auto given_columns = a.read_columns();
  const auto given_values = a.read_values();
  std::vector<int> columns(starts.back(), -1);
  std::vector<double> values(starts.back());
  for (int row = 0; row < rows; ++row) {
    int place = starts[row / height] + (row % height);
    for (int p = offsets[row]; p < offsets[row + 1]; ++p, place += height) {
      columns[place] = given_columns[p];
      values[place] = given_values[p];
    }
  }
  const std::tuple arrays(to_device(starts), to_device(columns), to_device(values));
  cusparseSpMatDescr_t matrix = nullptr;
  check(cusparseCreateSlicedEll(&matrix, rows, rows, a.entries(), starts.back(), height,
                                std::get<0>(arrays).get(), std::get<1>(arrays).get(),
                                std::get<2>(arrays).get(), CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I,
                                CUSPARSE_INDEX_BASE_ZERO, CUDA_R_64F));
  return {matrix, [arrays](cusparseSpMatDescr_t used) { cusparseDestroySpMat(used); }};
}

void compare(const krait::Context& context, const std::string& name, const Matrix& a) {
  const krait::GlobalIndex rows = a.shape().rows.size();
  if (rows != a.shape().columns.size()) return;
  krait::Vector x = a.make_vector();
  for (int i = 0; double& entry : x.write()) entry = 1 + (++i % 11);
  krait::Vector y = a.make_vector();
  const int calls = a.entries() > 1'000'000 ? 20 : 200;
  const double ours = seconds_for(context, calls, [&] { a.apply(x, y); });

  const auto theirs = [&](const CusparseProduct::Matrix& matrix, cusparseSpMVAlg_t algorithm) {
    if (!matrix) return 0.0;
    const CusparseProduct product(context, matrix, rows, algorithm);
    krait::Vector their_y = a.make_vector();
    const double* in = x.read(device).data();
    double* out = their_y.write(device).data();
    const double seconds = seconds_for(context, calls, [&] { product(in, out); });
    their_y.axpy(-1, y);
    if (their_y.norm() > 1e-10 * y.norm()) throw std::runtime_error(name + ": the products differ");
    return seconds;
  };
  const double csr = std::min(theirs(CusparseProduct::csr_of(a), CUSPARSE_SPMV_CSR_ALG1),
                              theirs(CusparseProduct::csr_of(a), CUSPARSE_SPMV_CSR_ALG2));
  const double sliced = theirs(sliced_ellpack_of(a), CUSPARSE_SPMV_SELL_ALG1);
  context.print_line(
      fmt::format("{} {} {:.4g} {:.4g} {:.4g} {}", rows, a.entries(), ours, csr, sliced, name));
}

void compare_generated(const krait::Context& context) {
  const auto run = [&](const char* name, const Matrix& a) { compare(context, name, a); };
  const auto each = [](int length) { return [=](int, double) { return length; }; };
  run("5-point, 2000²", stencil(context, 2000, 1, 1, 1));
  run("7-point, 150³", stencil(context, 150, 150, 1, 1));
  run("27-point, 90³", stencil(context, 90, 90, 3, 1));
  run("27-point of 3 × 3 blocks, 44³", stencil(context, 44, 44, 3, 3));
  run("27-point of 6 × 6 blocks, 28³", stencil(context, 28, 28, 3, 6));
  const Matrix cavity = cavity_system(context, 400).matrix;
  run("Cavity, 400²", cavity);
  run("Cavity without its zeros", without_zeros(context, cavity));

  constexpr int million = 1'000'000;
  run("16 a row, anywhere", scattered(context, million, million, each(16)));
  run("1 to 40 a row, in a band", scattered(context, million, 2000, [](int, double chance) {
        return 1 + static_cast<int>(40 * chance);
      }));
  run("Power law, anywhere", scattered(context, 2 * million, 2 * million, [](int, double chance) {
        return static_cast<int>(2 / std::pow(chance + 1e-7, 0.8));
      }));
  run("5 a row, and 8 full rows", scattered(context, million, 100, [](int row, double) {
        return row % (million / 8) == 0 ? million : 5;
      }));
  run("2000 a row", scattered(context, 10'000, 10'000, each(2000)));
  run("300 a row, 2000 rows", scattered(context, 2000, 2000, each(300)));
}

int measure(krait::Context& context) {
  const std::string folder = context.options().text("-matrices", "", "A folder of matrix files");
  if (context.wants_help()) return 0;
  if (!context.uses_cuda()) throw std::runtime_error("this benchmark needs a GPU");
  compare_generated(context);
  if (folder.empty()) return 0;
  const std::filesystem::directory_iterator listing(folder);
  for (const std::filesystem::path& file :
       std::set<std::filesystem::path>(begin(listing), end(listing))) {
    if (file.extension() != ".mtx" && file.stem().extension() != ".mtx") continue;
    try {
      compare(context, file.stem().stem(), krait::read_matrix(context, file));
    } catch (const krait::Error& error) {  // such as for a complex matrix
      fmt::print(stderr, "left out: {}\n", error.what());
    }
  }
  return 0;
}

}  // namespace

int main(int argc, char** argv) { return krait::run_program(argc, argv, measure); }

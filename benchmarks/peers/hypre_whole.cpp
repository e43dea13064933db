// Times the set-up and solve of an application system by hypre's BoomerAMG, under each of some
// settings. Krait only reads the system and checks the residual.

#include <HYPRE.h>
#include <HYPRE_parcsr_ls.h>

#include <numeric>
#include <sstream>
#include <stdexcept>
#include <vector>

#include "application.hpp"

namespace {

constexpr auto device = krait::Memory::device;
constexpr int most_iterations = 1500;

#ifdef HYPRE_USING_GPU
constexpr bool is_for_gpu = true;
#else
constexpr bool is_for_gpu = false;
#endif

#ifdef HYPRE_SEQUENTIAL
const MPI_Comm alone = 0;
#else
const MPI_Comm alone = MPI_COMM_SELF;  // NOLINT(misc-misplaced-const,cert-err58-cpp)
#endif

struct Settings {
  double threshold;
  int aggressive_levels;
  int smoother;  // in hypre's numbers: 18 is l1-Jacobi, and 16 Chebyshev
};

HYPRE_ParCSRMatrix copy_of(const krait::CsrMatrix<double>& a) {
  const auto rows = static_cast<int>(a.shape().rows.size());
  const auto offsets = a.read_offsets();
  std::vector<int> lengths(rows);
  std::vector<int> numbers(rows);
  for (int row = 0; row < rows; ++row) lengths[row] = offsets[row + 1] - offsets[row];
  std::iota(numbers.begin(), numbers.end(), 0);

  HYPRE_IJMatrix matrix = nullptr;
  HYPRE_IJMatrixCreate(alone, 0, rows - 1, 0, rows - 1, &matrix);
  HYPRE_IJMatrixSetObjectType(matrix, HYPRE_PARCSR);
  HYPRE_IJMatrixSetRowSizes(matrix, lengths.data());
  HYPRE_IJMatrixInitialize_v2(matrix, HYPRE_MEMORY_HOST);
  HYPRE_IJMatrixSetValues(matrix, rows, lengths.data(), numbers.data(), a.read_columns().data(),
                          a.read_values().data());
  HYPRE_IJMatrixAssemble(matrix);
#ifdef HYPRE_USING_GPU
  HYPRE_IJMatrixMigrate(matrix, HYPRE_MEMORY_DEVICE);
#endif
  void* object = nullptr;
  HYPRE_IJMatrixGetObject(matrix, &object);
  return static_cast<HYPRE_ParCSRMatrix>(object);
}

struct HypreVector {
  explicit HypreVector(const krait::Vector<double>& from)
      : rows(static_cast<int>(from.layout().size())) {
    HYPRE_IJVectorCreate(alone, 0, rows - 1, &entries);
    HYPRE_IJVectorSetObjectType(entries, HYPRE_PARCSR);
    HYPRE_IJVectorInitialize(entries);
    HYPRE_IJVectorSetValues(entries, rows, nullptr, from.read(device).data());
    HYPRE_IJVectorAssemble(entries);
    HYPRE_IJVectorGetObject(entries, reinterpret_cast<void**>(&object));
  }

  int rows;
  HYPRE_IJVector entries = nullptr;
  HYPRE_ParVector object = nullptr;
};

HYPRE_Solver make_multigrid(const Settings& settings, int functions) {
  constexpr int pmis = 8;
  constexpr int extended_plus_i = 6;
  constexpr int two_stage_extended = 5;
  HYPRE_Solver multigrid = nullptr;
  HYPRE_BoomerAMGCreate(&multigrid);
  HYPRE_BoomerAMGSetMaxIter(multigrid, 1);
  HYPRE_BoomerAMGSetTol(multigrid, 0);
  HYPRE_BoomerAMGSetCoarsenType(multigrid, pmis);
  HYPRE_BoomerAMGSetInterpType(multigrid, extended_plus_i);
  HYPRE_BoomerAMGSetPMaxElmts(multigrid, 4);
  HYPRE_BoomerAMGSetKeepTranspose(multigrid, 1);
  HYPRE_BoomerAMGSetNumFunctions(multigrid, functions);
  HYPRE_BoomerAMGSetStrongThreshold(multigrid, settings.threshold);
  HYPRE_BoomerAMGSetAggNumLevels(multigrid, settings.aggressive_levels);
  HYPRE_BoomerAMGSetAggInterpType(multigrid, two_stage_extended);
  HYPRE_BoomerAMGSetAggPMaxElmts(multigrid, 4);
  HYPRE_BoomerAMGSetRelaxType(multigrid, settings.smoother);
  return multigrid;
}

int solve_by_cg(HYPRE_Solver multigrid, HYPRE_ParCSRMatrix a, HYPRE_ParVector b,
                HYPRE_ParVector x) {
  HYPRE_Solver cg = nullptr;
  HYPRE_ParCSRPCGCreate(alone, &cg);
  HYPRE_ParCSRPCGSetTol(cg, tolerance);
  HYPRE_ParCSRPCGSetTwoNorm(cg, 1);
  HYPRE_ParCSRPCGSetMaxIter(cg, most_iterations);
  HYPRE_ParCSRPCGSetPrecond(cg, HYPRE_BoomerAMGSolve, HYPRE_BoomerAMGSetup, multigrid);
  HYPRE_ParCSRPCGSetup(cg, a, b, x);
  HYPRE_ParCSRPCGSolve(cg, a, b, x);
  int iterations = 0;
  HYPRE_ParCSRPCGGetNumIterations(cg, &iterations);
  HYPRE_ParCSRPCGDestroy(cg);
  return iterations;
}

int solve_by_gmres(HYPRE_Solver multigrid, HYPRE_ParCSRMatrix a, HYPRE_ParVector b,
                   HYPRE_ParVector x) {
  HYPRE_Solver gmres = nullptr;
  HYPRE_ParCSRGMRESCreate(alone, &gmres);
  HYPRE_ParCSRGMRESSetTol(gmres, tolerance);
  HYPRE_ParCSRGMRESSetKDim(gmres, 30);
  HYPRE_ParCSRGMRESSetMaxIter(gmres, most_iterations);
  HYPRE_ParCSRGMRESSetPrecond(gmres, HYPRE_BoomerAMGSolve, HYPRE_BoomerAMGSetup, multigrid);
  HYPRE_ParCSRGMRESSetup(gmres, a, b, x);
  HYPRE_ParCSRGMRESSolve(gmres, a, b, x);
  int iterations = 0;
  HYPRE_ParCSRGMRESGetNumIterations(gmres, &iterations);
  HYPRE_ParCSRGMRESDestroy(gmres);
  return iterations;
}

int time_hypre(krait::Context& context) {
  if (context.uses_cuda() != is_for_gpu)
    throw std::runtime_error("this hypre was not built for the device that is in use");
  const krait::Options& options = context.options();
  const auto solve = options.choice("-method", "cg", "The Krylov method", {"cg", "gmres"}) == "cg"
                         ? solve_by_cg
                         : solve_by_gmres;
  std::istringstream all_settings(options.text(
      "-settings", "0.25 0 18", "For each run: threshold, aggressive levels and smoother"));
  Application system(context);

#ifndef HYPRE_SEQUENTIAL
  MPI_Init(nullptr, nullptr);
#endif
  HYPRE_Init();
#ifdef HYPRE_USING_GPU
  HYPRE_SetMemoryLocation(HYPRE_MEMORY_DEVICE);
  HYPRE_SetExecutionPolicy(HYPRE_EXEC_DEVICE);
  HYPRE_SetSpGemmUseVendor(0);
#endif
  auto* const a = copy_of(system.a);
  const HypreVector b(system.b);
  const HypreVector x(system.x);
  for (Settings settings{};
       all_settings >> settings.threshold >> settings.aggressive_levels >> settings.smoother;) {
    HYPRE_Solver multigrid = make_multigrid(settings, system.a.shape().rows.block_size());
    HYPRE_ParVectorSetConstantValues(x.object, 0);
    system.time(fmt::format("hypre {}: {} {} {}", HYPRE_RELEASE_VERSION, settings.threshold,
                            settings.aggressive_levels, settings.smoother),
                [&] {
                  const int iterations = solve(multigrid, a, b.object, x.object);
                  HYPRE_ClearAllErrors();  // the residual shows whether it failed
                  HYPRE_IJVectorGetValues(x.entries, x.rows, nullptr,
                                          system.x.write(device).data());
                  return iterations;
                });
    HYPRE_BoomerAMGDestroy(multigrid);
  }
  return 0;
}

}  // namespace

int main(int argc, char** argv) { return krait::run_program(argc, argv, time_hypre); }

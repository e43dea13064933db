#include "core/petsc_spellings.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

namespace krait::detail {
namespace {

using Words = std::vector<std::vector<std::string_view>>;
using enum Spelling::Kind;

Spelling row(std::string_view option, Spelling::Kind kind, std::string_view name, Words words = {},
             std::string_view note = {}) {
  return {.option = option, .kind = kind, .name = name, .words = std::move(words), .note = note};
}

Spelling other_words(std::string_view option, Words words) {
  return row(option, values, option, std::move(words));
}

std::vector<Spelling> make_table() {
  const Words vector_types{{"cuda", "seqcuda", "mpicuda", "cusp", "seqcusp", "mpicusp"},
                           {"cpu", "standard", "seq", "mpi"}};
  const Words matrix_types{{"cuda", "aijcusparse", "seqaijcusparse", "mpiaijcusparse", "aijcusp",
                            "seqaijcusp", "mpiaijcusp"},
                           {"cpu", "aij", "seqaij", "mpiaij"}};
  constexpr std::string_view relaxation = "-pc_hypre_boomeramg_relax_type_all";
  constexpr std::string_view sweeps = "-pc_hypre_boomeramg_grid_sweeps_all";
  constexpr std::string_view coarsening = "-pc_hypre_boomeramg_coarsen_type";
  return {
      row("-help", synonym, "-h"),
      row("-log_view", synonym, "-log_summary"),
      row("-device", agreeing, "-dm_vec_type", vector_types),
      row("-device", agreeing, "-da_vec_type", vector_types),
      row("-device", agreeing, "-dm_mat_type", matrix_types),
      row("-device", agreeing, "-da_mat_type", matrix_types),
      row("-device", ignored_flag, "-mat_no_inode"),

      row("-snes_rtol", ignored_word, "-snes_type", {{"newtonls"}}, "the only method"),
      row("-snes_ksp_ew_rtol0", ignored_word, "-snes_ksp_ew_version", {{"2"}}, "the only version"),
      other_words("-snes_linesearch_type", {{"basic", "none"}}),

      other_words("-mat_type",
                  {{"aij", "seqaij", "mpiaij", "aijcusparse", "seqaijcusparse", "mpiaijcusparse"},
                   {"dense", "seqdense", "densecuda", "seqdensecuda"}}),
      row("-ksp_diagonal_scale", ignored_flag, "-ksp_diagonal_scale_fix", {},
          "A and b are never changed"),
      row("-pc_sor_symmetric", synonym, "-pc_sor_local_symmetric"),
      row("-pc_sor_forward", synonym, "-pc_sor_local_forward"),
      row("-pc_sor_backward", synonym, "-pc_sor_local_backward"),
      other_words("-pc_factor_mat_solver_type",
                  {{"petsc", "cusparse", "cuda", "umfpack", "cholmod", "klu", "spqr", "superlu",
                    "superlu_dist", "strumpack", "pastix", "mkl_pardiso", "mkl_cpardiso",
                    "scalapack", "elemental"}}),

      other_words("-pc_mg_galerkin", {{"true", "both", "pmat", "mat"}, {"false", "none"}}),
      row("-pc_mg_process_eq_limit", synonym, "-pc_gamg_process_eq_limit"),
      row("-pc_gamg_classical_coarsen_type", ignored_word, "-pc_gamg_classical_type",
          {{"extended", "standard", "direct"}}, "each means extended+i"),

      other_words(relaxation,
                  {{"l1scaled-jacobi", "fcf-jacobi"},
                   {"l1-gauss-seidel", "backward-l1-gauss-seidel", "sor/jacobi",
                    "symmetric-sor/jacobi", "l1scaled-sor/jacobi", "backward-sor/jacobi",
                    "sequential-gauss-seidel", "seqboundary-gauss-seidel"}}),
      row(relaxation, stronger_synonym, "-pc_hypre_boomeramg_relax_type_down"),
      row(relaxation, stronger_synonym, "-pc_hypre_boomeramg_relax_type_up"),
      row(relaxation, ignored_word, "-pc_hypre_boomeramg_relax_type_coarse", {}, "see -mg_coarse_"),
      row(relaxation, ignored_flag, "-pc_hypre_boomeramg_no_CF", {},
          "smoothers take all points in turn"),
      row(sweeps, stronger_synonym, "-pc_hypre_boomeramg_grid_sweeps_down"),
      row(sweeps, stronger_synonym, "-pc_hypre_boomeramg_grid_sweeps_up"),
      row(sweeps, ignored_word, "-pc_hypre_boomeramg_grid_sweeps_coarse", {}, "see -mg_coarse_"),
      other_words(coarsening,
                  {{"pmis", "hmis"}, {"falgout", "cljp", "ruge-stueben", "modifiedruge-stueben"}}),
      row(coarsening, ignored_word, "-pc_hypre_boomeramg_interp_type",
          {{"ext+i", "ext+i-mm", "ext+i-cc", "ext", "ext+e-mm", "ext-mm", "classical", "standard",
            "standard-wts", "direct", "multipass", "multipass-wts", "ff", "ff1"}},
          "each means extended+i"),
      row(coarsening, ignored_number, "-pc_hypre_boomeramg_agg_num_paths"),
      row(coarsening, ignored_number, "-pc_hypre_boomeramg_tol", {}, "all cycles are taken"),
  };
}

/// The lists of words for the option `name`.
std::span<const std::vector<std::string_view>> words_of(std::string_view name) {
  const auto table = petsc_spellings();
  const auto found = std::ranges::find(table, name, &Spelling::name);
  if (found == table.end()) return {};
  return found->words;
}

}  // namespace

std::span<const Spelling> petsc_spellings() {
  static const std::vector<Spelling> table = make_table();
  return table;
}

std::vector<std::string_view> names_of(std::string_view option) {
  std::vector names{option};
  for (const Spelling& other : spellings_of(option)) {
    if (other.kind == synonym) names.insert(names.begin(), other.name);
    if (other.kind == stronger_synonym) names.push_back(other.name);
  }
  return names;
}

std::string_view meaning_of(std::string_view name, std::string_view word) {
  for (const auto& list : words_of(name)) {
    if (std::ranges::count(list, word) > 0) return list.front();
  }
  return word;
}

std::vector<std::string_view> with_petsc_words(std::string_view name,
                                               const std::vector<std::string_view>& choices) {
  std::vector<std::string_view> all = choices;
  for (const auto& list : words_of(name)) {
    if (std::ranges::count(choices, list.front()) == 0) continue;
    std::ranges::copy_if(list, std::back_inserter(all),
                         [&](auto word) { return std::ranges::count(choices, word) == 0; });
  }
  return all;
}

int read_dmmg_levels(const Options& options) {
  if (!options.prefix().empty()) return 0;
  return options.integer("-dmmg_nlevels", 0, "Above 1, the same as -pc_type mg -pc_mg_levels",
                         {.least = 0});
}

}  // namespace krait::detail

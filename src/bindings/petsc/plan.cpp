#include "plan.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdint>
#include <stdexcept>
#include <utility>

#include "entries.hpp"
#include "internals/changed_settings.hpp"
#include "internals/gamg.hpp"
#include "internals/members.hpp"
#include "internals/watchers.hpp"
#include "mesh.hpp"
#include "method.hpp"
#include "near_null_space.hpp"
#include "objects.hpp"
#include "unlisted_settings.hpp"

// NOLINTBEGIN(misc-no-recursion): solvers nest

namespace krait::petsc {
namespace {

/// Something that only PETSc's own PC does.
class Obstacle : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

void require(bool holds, const std::string& otherwise) {
  if (!holds) throw Obstacle(otherwise);
}

/// The program may use a PC's inner solvers by themselves, so they need the present matrix.
void set_up_inner_solvers(PC pc) { check(PCSetUp(pc)); }

bool is_same_on_all_ranks(PC pc, const Settings& settings) {
  std::string text;
  for (const auto& [name, value] : settings) text += name + ' ' + value + ' ';
  const std::uint64_t hash = std::hash<std::string>()(text);
  std::array<std::uint64_t, 2> shared_bits{hash, ~hash};
  MPI_Allreduce(MPI_IN_PLACE, shared_bits.data(), 2, MPI_UINT64_T, MPI_BAND, communicator_of(pc));
  return shared_bits[0] == ~shared_bits[1];
}

/// A PETSc without hypre has no PCHYPREGetType() to link to.
std::string hypre_type_of(PC pc) {
  using Getter = PetscErrorCode (*)(PC, const char**);
  const char* type = get(function_of<Getter>(pc, "PCHYPREGetType_C"), pc);
  return type != nullptr ? type : "boomeramg";
}

/// PETSc's Cholesky factors take a complex matrix for symmetric, and Krait's for Hermitian.
bool is_hermitian(Mat matrix) {
  const auto [is_known, holds] = get_all(MatIsHermitianKnown, matrix);
  return std::is_same_v<PetscScalar, PetscReal> || (is_known == PETSC_TRUE && holds == PETSC_TRUE);
}

/// The solvers that a function such as PCFieldSplitGetSubKSP() lists.
std::vector<KSP> solvers_of(PC pc, PetscErrorCode (*list)(PC, PetscInt*, KSP**)) {
  auto [count, listed] = get_all(list, pc);
  std::vector<KSP> solvers(listed, listed + count);
  check(PetscFree(listed));
  return solvers;
}

/// What PETSc has added to the prefix, if Krait's options can have that name too.
std::string name_of_split(PC pc, KSP solver) {
  const std::string start = prefix_of(pc) + "fieldsplit_";
  const std::string prefix = prefix_of(solver);
  if (!prefix.starts_with(start) || prefix.size() <= start.size() + 1) return "";
  std::string name = prefix.substr(start.size(), prefix.size() - start.size() - 1);
  const auto is_plain = [](char letter) { return std::isalnum(letter) != 0 || letter == '_'; };
  return std::isalpha(name.front()) != 0 && std::ranges::all_of(name, is_plain) ? name : "";
}

/// Each function takes the prefix that Krait's solver will have.
class Translator {
 public:
  explicit Translator(const GivenOptions& given) : given_(&given) {}

  Settings options;
  std::string warning;

  /// Returns the PC's splits.
  std::vector<Split> add_pc(PC pc, const std::string& prefix) {
    const std::string type = type_of(pc);
    const auto chosen = given_->for_krait().find(prefix + "pc_type");
    if (chosen != given_->for_krait().end() && chosen->second != type) return {};
    if (type.empty() || (type == "krait" && prefix.empty())) return {};

    options[prefix + "pc_type"] = type;
    if (type == PCFIELDSPLIT) return add_field_split(pc, prefix);
    if (type == PCBJACOBI || type == PCASM) {
      add_blocks(pc, prefix);
    } else if (type == PCGAMG || type == PCHYPRE) {
      add_multigrid(pc, prefix);
    } else if (type == PCILU || type == PCICC || type == PCLU || type == PCCHOLESKY) {
      add_factorization(pc, prefix);
    } else if (type == PCJACOBI || type == PCSOR) {
      add_relaxation(pc, prefix);
    } else {
      require(type == PCNONE || type == PCPBJACOBI, "-pc_type " + type + " does not carry over");
    }
    return {};
  }

 private:
  void warn(const std::string& text) {
    warning += (warning.empty() || text.empty() ? "" : "; ") + text;
  }

  void add(const std::string& prefix, const Settings& settings) {
    for (const auto& [name, value] : settings) options[prefix + name] = value;
  }

  std::vector<Split> add_solver(KSP ksp, const std::string& prefix) {
    if (!given_->for_krait().contains(prefix + "ksp_type")) {
      const std::string type = type_of(ksp);
      // Chebyshev's bounds can't be read.
      require(is_method_of_krait(type) && type != KSPCHEBYSHEV,
              "an inner -ksp_type " + type + " does not carry over");
      options[prefix + "ksp_type"] = type;
      add(prefix, given_->take(prefix_of(ksp), "ksp_" + type + '_'));
      const Settings changed = changed_settings(ksp);
      require(!changed.contains(own_orthogonalization),
              "an inner solver has its own orthogonalisation");
      add(prefix, changed);
    }
    const Settings monitors = given_->take(prefix_of(ksp), "ksp_monitor");
    require(std::cmp_less_equal(monitor_count(ksp), monitors.size()) && !has_own_test(ksp),
            "an inner solver has a monitor or a convergence test of the program's");
    require(!modifies_pc(ksp), "an inner solver has a function that modifies its PC");
    require(!has_guess_object(ksp) && get(KSPGetInitialGuessNonzero, ksp) == PETSC_FALSE,
            "an inner solver has a first guess");
#if PETSC_VERSION_LT(3, 26, 0)
    require(get(KSPGetDiagonalScale, ksp) == PETSC_FALSE, "an inner solver scales its matrix");
#endif
    add(prefix, monitors);
    add(prefix, given_->take(prefix_of(ksp), "ksp_converged_reason"));
    add(prefix, given_->take(prefix_of(ksp), "ksp_view"));
    if (type_of(ksp) != KSPPREONLY) {
      const auto [relative, absolute, divergence, most] = tolerances_of(ksp);
      add(prefix, norm_and_test_of(ksp));
      add(prefix, {{"ksp_rtol", as_text(relative)},
                   {"ksp_atol", as_text(absolute)},
                   {"ksp_divtol", as_text(divergence)},
                   {"ksp_max_it", std::to_string(most)}});
    }
    keep_coordinates(get(KSPGetPC, ksp));
    return add_pc(get(KSPGetPC, ksp), prefix);
  }

  void add_relaxation(PC pc, const std::string& prefix) {
    Settings settings = changed_settings(pc);
    for (const auto& [name, value] : settings) {
      require(name == "pc_jacobi_type" || name == "pc_jacobi_abs" || name == "pc_sor_omega",
              "Krait has no -" + name);
    }
    if (type_of(pc) == PCSOR) {
      const MatSORType sweep = get(PCSORGetSymmetric, pc);
      const bool is_forward = (sweep & (SOR_FORWARD_SWEEP | SOR_LOCAL_FORWARD_SWEEP)) != 0;
      const bool is_backward = (sweep & (SOR_BACKWARD_SWEEP | SOR_LOCAL_BACKWARD_SWEEP)) != 0;
      require(is_forward || is_backward, "Krait's sor has no such sweep");
      if (is_forward != is_backward) settings[is_forward ? "pc_sor_forward" : "pc_sor_backward"];
    }
    add(prefix, settings);
  }

  void add_factorization(PC pc, const std::string& prefix) {
    Settings settings = changed_settings(pc);
    if (reorders_for_nonzero_diagonal(pc)) settings["pc_factor_nonzeros_along_diagonal"] = "";
    // Fill and in-place factoring bear only on memory and speed.
    settings.erase("pc_factor_fill");
    settings.erase("pc_factor_in_place");

    const bool is_complete = type_of(pc) == PCLU || type_of(pc) == PCCHOLESKY;
    if ((type_of(pc) == PCICC || type_of(pc) == PCCHOLESKY) &&
        !is_hermitian(preconditioner_matrix_of(pc))) {
      require(is_complete, "Krait's icc is for complex matrices that are marked as Hermitian");
      settings["pc_type"] = PCLU;
    }
    const std::string package = settings["pc_factor_mat_solver_type"];
    const bool is_builtin = package.empty() || package == "petsc" || package == "cusparse";
    require(is_builtin || is_complete, "Krait has no incomplete factors from " + package);
    if (is_builtin) settings.erase("pc_factor_mat_solver_type");
    if (!is_builtin) settings.merge(given_->take(prefix_of(pc), "mat_" + package + '_'));
    if (!is_builtin && has_factor_matrix(pc)) {
      warn("any settings on PETSc's factor matrix from " + package + " have no effect in Krait");
    }
    if (is_complete) {
      settings.erase("pc_factor_mat_ordering_type");  // PETSc fills it in, if the program does not
      settings.merge(given_->take(prefix_of(pc), "pc_factor_mat_ordering_type"));
    }
    add(prefix, settings);
  }

  /// The levels do not exist yet, and all of hypre's settings are options.
  void add_multigrid(PC pc, const std::string& prefix) {
    const std::string type = type_of(pc);
    Settings settings = given_->take(prefix_of(pc), "pc_" + type + '_');
    settings.merge(given_->take(prefix_of(pc), "pc_mg_"));
    if (type == PCHYPRE) {
      const std::string kind = settings["pc_hypre_type"] = hypre_type_of(pc);
      require(kind == "boomeramg" || kind == "ams" || kind == "ads",
              "of hypre's types, Krait has only boomeramg, ams and ads");
      require(kind == "boomeramg" || has_mesh(pc),
              "Krait's " + kind + " needs an assembled gradient, and PCSetCoordinates()");
    } else {
      settings.merge(given_->take(prefix_of(pc), "mg_"));
      settings.erase("pc_gamg_threshold");  // which may be a list
      if (!has_one_threshold(pc))
        warn("Krait's gamg uses the first level's threshold on all levels");
      const auto [system, to_precondition] = get_all(PCGetOperators, pc);
      if (system != to_precondition && get(PCGetUseAmat, pc) == PETSC_TRUE)
        warn("Krait's gamg uses only the preconditioning matrix, as under -pc_use_amat false");
      if (const PCMGType kind = get(PCMGGetType, pc); kind != PC_MG_MULTIPLICATIVE)
        settings["pc_mg_type"] = lower_case(PCMGTypes[kind]);
      settings.merge(cycle_of(pc));
      if (may_have_changed_levels(pc)) {
        warn(
            "any settings made in code on gamg's levels have no effect in Krait. Give them as "
            "-mg_levels_ and -mg_coarse_ options, or use -krait_pc_type shell");
      }
    }
    add(prefix, settings);
    if (type == PCGAMG) add(prefix, changed_settings(pc));
  }

  void add_blocks(PC pc, const std::string& prefix) {
    if (type_of(pc) == PCASM) add_overlap(pc, prefix);
    set_up_inner_solvers(pc);
    Translator block(*given_);
    std::string obstacle;
    try {
      block.add_own_block(pc, prefix + "sub_");
    } catch (const Obstacle& met) {
      obstacle = met.what();
    }
    const bool is_blocked = on_any_rank(pc, !obstacle.empty());
    require(!is_blocked, obstacle.empty() ? "another rank's block does not carry over" : obstacle);
    require(is_same_on_all_ranks(pc, block.options), "the blocks have different solvers");
    add("", block.options);
    warn(block.warning);
  }

  void add_overlap(PC pc, const std::string& prefix) {
    // After set-up every asm has index sets, so the program's own are marked before.
    constexpr const char* mark = "krait_own_subdomain";
    if (!is_set_up(pc)) {
      const auto [count, given, inner] = get_all(PCASMGetLocalSubdomains, pc);
      check(
          PetscObjectCompose(as_object(pc), mark, as_object(given != nullptr ? *given : nullptr)));
    }
    require(!on_any_rank(pc, attached_to<IS>(pc, mark) != nullptr) &&
                get(PCASMGetDMSubdomains, pc) == PETSC_FALSE,
            "the program has chosen the subdomains");
    require(get(PCASMGetType, pc) == PC_ASM_RESTRICT || ranks_of(pc) == 1,
            "Krait's asm is restricted");
    options[prefix + "pc_asm_overlap"] = std::to_string(overlap_of(pc));
  }

  void add_own_block(PC pc, const std::string& prefix) {
    PetscInt count = 0;
    KSP* blocks = nullptr;
    check(type_of(pc) == PCASM ? PCASMGetSubKSP(pc, &count, nullptr, &blocks)
                               : PCBJacobiGetSubKSP(pc, &count, nullptr, &blocks));
    require(count == 1 && ranks_of(blocks[0]) == 1, "Krait has one block a rank");
    const auto [system, to_precondition] = get_all(PCGetOperators, get(KSPGetPC, blocks[0]));
    require(!modifies_submatrices(pc) && system == to_precondition &&
                get(MatGetNullSpace, system) == nullptr,
            "the blocks have matrices or null spaces of their own");
    require(!has_mesh(get(KSPGetPC, blocks[0])), "the blocks have meshes of their own");
    require(add_solver(blocks[0], prefix).empty(), "the blocks are split by fields");
  }

  std::vector<Split> add_field_split(PC pc, const std::string& prefix) {
    const PCCompositeType type = get(PCFieldSplitGetType, pc);
    require(type != PC_COMPOSITE_GKB, "Krait has no -pc_fieldsplit_type gkb");
    set_up_inner_solvers(pc);
    const std::vector<KSP> solvers = solvers_of(pc, PCFieldSplitGetSubKSP);
    std::vector<Split> splits;
    PetscInt rows = 0;
    for (KSP solver : solvers) {
      const std::string number = std::to_string(splits.size());
      Split split{.name = name_of_split(pc, solver), .pc = get(KSPGetPC, solver)};
      check(PCFieldSplitGetISByIndex(pc, static_cast<PetscInt>(splits.size()), &split.rows));
      rows += get(ISGetSize, split.rows);
      if (type == PC_COMPOSITE_SCHUR && !splits.empty()) {
        find_matrices_of_complement(pc, split);
      } else {
        find_matrices(pc, solver, split);
      }
      require(split.own_matrix == nullptr || has_entries(split.own_matrix),
              "a split is preconditioned from a matrix that has no entries");
      split.splits = add_solver(
          solver, prefix + "fieldsplit_" + (split.name.empty() ? number : split.name) + '_');
      splits.push_back(std::move(split));
    }
    const auto [rows_in_all, columns] = get_all(MatGetSize, preconditioner_matrix_of(pc));
    require(rows >= rows_in_all, "the splits leave rows out");

    const auto flag = [](PetscBool is_on) { return is_on == PETSC_TRUE ? "true" : "false"; };
    add(prefix,
        {{"pc_fieldsplit_type", lower_case(PCCompositeTypes[type])},
         {"pc_fieldsplit_diag_use_amat", flag(get(PCFieldSplitGetDiagUseAmat, pc))},
         {"pc_fieldsplit_off_diag_use_amat", flag(get(PCFieldSplitGetOffDiagUseAmat, pc))}});
    if (type == PC_COMPOSITE_SCHUR) add_schur(pc, prefix, splits.back());
    return splits;
  }

  /// PETSc gives the blocks that it extracts the prefix of their solver.
  static void find_matrices(PC pc, KSP solver, Split& split) {
    const auto is_extracted = [&](Mat block) { return prefix_of(block) == prefix_of(solver); };
    split.system = system_of(split.pc);
    split.block = preconditioner_matrix_of(split.pc);
    require(is_extracted(split.system) || get(PCFieldSplitGetDiagUseAmat, pc) == PETSC_TRUE,
            "a split has an operator of the program's");
    if (!is_extracted(split.block)) split.own_matrix = split.block;
  }

  static void find_matrices_of_complement(PC pc, Split& split) {
    const std::vector<KSP> all = solvers_of(pc, PCFieldSplitSchurGetSubKSP);
    require(all.size() == 2 && all.front() == solvers_of(pc, PCFieldSplitGetSubKSP).front(),
            "the Schur complement has inner or upper solvers");
    split.system = system_of(split.pc);
    require(type_of(split.system) == MATSCHURCOMPLEMENT,
            "a split has an operator of the program's");
    check(MatSchurComplementGetSubMatrices(split.system, nullptr, nullptr, nullptr, nullptr,
                                           &split.block));
    PCFieldSplitSchurPreType source = PC_FIELDSPLIT_SCHUR_PRE_A11;
    check(PCFieldSplitGetSchurPre(pc, &source, &split.own_matrix));
    require(source != PC_FIELDSPLIT_SCHUR_PRE_FULL, "Krait forms no whole Schur complement");
    if (source == PC_FIELDSPLIT_SCHUR_PRE_USER && split.own_matrix != nullptr) return;

    Mat in_use = preconditioner_matrix_of(split.pc);
    const bool is_petscs = source == PC_FIELDSPLIT_SCHUR_PRE_SELFP || in_use == split.system ||
                           prefix_of(in_use) == prefix_of(split.pc);
    split.own_matrix = is_petscs ? nullptr : in_use;
  }

  void add_schur(PC pc, const std::string& prefix, const Split& second) {
    Settings settings = given_->take(prefix_of(pc), "pc_fieldsplit_schur_scale");
    if (const std::optional<PetscScalar> scale = schur_scale_of(pc)) {
      require(PetscImaginaryPart(*scale) == 0, "Krait's Schur scale is real");
      settings["pc_fieldsplit_schur_scale"] = as_text(PetscRealPart(*scale));
    }
    for (const auto& [name, value] : changed_settings(pc)) {
      if (name.starts_with("pc_fieldsplit_schur_")) settings[name] = value;
    }
    const MatSchurComplementAinvType inverse = get(MatSchurComplementGetAinvType, second.system);
    if (settings["pc_fieldsplit_schur_precondition"] == "selfp") {
      require(
          inverse == MAT_SCHUR_COMPLEMENT_AINV_DIAG || inverse == MAT_SCHUR_COMPLEMENT_AINV_LUMP,
          "Krait's selfp inverts only a diagonal");
      settings["fieldsplit_" + (second.name.empty() ? "1" : second.name) +
               "_mat_schur_complement_ainv_type"] =
          inverse == MAT_SCHUR_COMPLEMENT_AINV_DIAG ? "diag" : "lump";
    }
    add(prefix, settings);
  }

  const GivenOptions* given_;
};

Plan translated(PC pc, const GivenOptions& given) {
  try {
    Translator translator(given);
    std::vector<Split> splits = translator.add_pc(pc, "");
    return {.options = std::move(translator.options),
            .splits = std::move(splits),
            .warning = translator.warning};
  } catch (const Obstacle& obstacle) {
    return {.obstacle = obstacle.what()};
  }
}

}  // namespace

Plan plan_for(PC pc, const GivenOptions& given) {
  if (type_of(pc).empty()) give_default_type(pc);
  keep_coordinates(pc);
  const std::string type = type_of(pc);
  const auto chosen = given.for_krait().find("pc_type");
  if (chosen == given.for_krait().end()) {
    Mat matrix = preconditioner_matrix_of(pc);
    if (type == PCNONE || has_entries(matrix)) return translated(pc, given);
    return {.obstacle = "a matrix of type " + type_of(matrix) + " has no entries"};
  }
  if (chosen->second == "shell") return {.obstacle = "-krait_pc_type shell was given"};

  if (type == PCBJACOBI || type == PCASM || type == PCFIELDSPLIT) set_up_inner_solvers(pc);
  Plan plan = translated(pc, given);
  if (!plan.obstacle.empty()) {
    plan.warning = "-krait_pc_type " + type + " has none of the settings of PETSc's PC, since " +
                   std::exchange(plan.obstacle, "");
  }
  if (chosen->second == PCFIELDSPLIT && plan.splits.empty()) plan.splits = splits_of_nest(pc);
  return plan;
}

std::vector<Split> splits_of_nest(PC pc) {
  Mat nest = preconditioner_matrix_of(pc);
  if (type_of(nest) != MATNEST) return {};
  const auto [count, width, blocks] = get_all(MatNestGetSubMats, nest);
  std::vector<IS> rows(count);
  check(MatNestGetISs(nest, rows.data(), nullptr));
  std::vector<Split> splits;
  splits.reserve(count);
  for (PetscInt i = 0; i < count; ++i)
    splits.push_back({.name = "", .rows = rows[i], .pc = pc, .block = blocks[i][i]});
  return splits;
}

}  // namespace krait::petsc

// NOLINTEND(misc-no-recursion)

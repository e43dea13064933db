#include <algorithm>
#include <utility>

#include "bindings/c/handles.hpp"
#include "solver/krylov_solver.hpp"

namespace krait::detail::c {
namespace {

template <class Work>
krait_status with_solver(krait_solver* solver, const Work& work) {
  return run([&] {
    std::visit([&](const auto& typed) -> void { work(*typed); }, required(solver, "solver").typed);
  });
}

/// Checks arguments on all ranks before any of them changes its solver. Until its set-up, a nested
/// solver has no rows, and may belong to one rank's block alone.
template <class T, class Check>
void check_arguments(const LinearSolver<T>& solver, const Check& check) {
  solver.shape().rows.size() > 0 ? share_errors(solver.shape().rows, check) : check();
}

template <class Work>
krait_status with_sparse_matrix(krait_solver* solver, const krait_matrix* matrix,
                                const Work& work) {
  return with_solver(solver, [&]<class T>(LinearSolver<T>& typed) {
    check_arguments(typed, [&] { of_scalar<T>(matrix, "the solver").as_stored(); });
    work(typed, of_scalar<T>(matrix, "the solver").as_stored());
  });
}

template <class T>
krait_solver nested_in(const krait_solver::Of<T>& outer, const std::string& name) {
  if (holder_of_nested(*outer).template find_nested<Single<T>>(name) != nullptr) {
    return {krait_solver::Of<Single<T>>(outer, &outer->template sub_solver<Single<T>>(name))};
  }
  return {krait_solver::Of<T>(outer, &outer->sub_solver(name))};
}

krait_status solve(krait_solver* solver, bool transposed, const void* b, void* x,
                   krait_memory memory, krait_result* result) {
  return with_solver(solver, [&]<class T>(LinearSolver<T>& typed) {
    check_arguments(typed, [&] {
      cleared(result, 1);
      side_of(memory);
    });
    const auto& [of_x, of_b] = typed.shape();
    const std::span from(static_cast<const T*>(b), (transposed ? of_x : of_b).local_size());
    const std::span to(static_cast<T*>(x), (transposed ? of_b : of_x).local_size());
    solver->results = {transposed ? typed.solve_transpose(from, to, side_of(memory))
                                  : typed.solve(from, to, side_of(memory))};
    *result = as_c_result(solver->results.front());
  });
}

}  // namespace
}  // namespace krait::detail::c

using namespace krait::detail::c;
using krait::LinearSolver;

krait_status krait_solver_create(const krait_matrix* matrix, const char* options,
                                 const char* prefix, krait_solver** solver) {
  const auto make = [&]<class T>(const krait_matrix::Of<T>& a) {
    return krait_solver{krait::detail::on_all_or_none(a.map->shape().rows, [&] {
      return std::make_shared<LinearSolver<T>>(a.map, text_or_none(options), text_or_none(prefix));
    })};
  };
  return create(solver, [&] { return std::visit(make, required(matrix, "matrix").typed); });
}

void krait_solver_destroy(krait_solver* solver) { delete solver; }

krait_status krait_solver_configure(krait_solver* solver, const char* options) {
  return with_solver(solver, [&](auto& typed) { typed.configure(text_or_none(options)); });
}

krait_status krait_solver_sub_solver(krait_solver* solver, const char* name,
                                     krait_solver** nested) {
  const auto find = [&](const auto& outer) { return nested_in(outer, &required(name, "name")); };
  return create(nested, [&] { return std::visit(find, required(solver, "solver").typed); });
}

krait_status krait_solver_set_matrix(krait_solver* solver, const krait_matrix* matrix) {
  return with_sparse_matrix(solver, matrix,
                            [](auto& typed, const auto& a) { typed.set_matrix(a); });
}

krait_status krait_solver_set_preconditioner_matrix(krait_solver* solver,
                                                    const krait_matrix* matrix) {
  return with_sparse_matrix(solver, matrix,
                            [](auto& typed, const auto& a) { typed.set_preconditioner_matrix(a); });
}

krait_status krait_solver_set_preconditioner(krait_solver* solver, const krait_matrix* inverse) {
  return with_solver(solver, [&]<class T>(LinearSolver<T>& typed) {
    check_arguments(typed, [&] { of_scalar<T>(inverse, "the solver"); });
    typed.set_preconditioner(of_scalar<T>(inverse, "the solver").map);
  });
}

krait_status krait_solver_set_fields(krait_solver* solver, int count, const krait_field* fields) {
  return with_solver(solver, [&](auto& typed) {
    check_arguments(typed, [&] {
      if (count < 0) krait::detail::reject("{} fields can't be given", count);
      if (count > 0) required(fields, "fields");
    });
    krait::detail::require_same_on_all_ranks(typed.shape().rows, count, "number of fields");
    std::vector<krait::Field> own;
    for (int i = 0; i < count; ++i) {
      const auto [name, size, rows, block_size] = fields[i];
      own.push_back({std::string(text_or_none(name)),
                     index_set(typed.shape().rows, size, rows, std::max(block_size, 1))});
    }
    typed.set_fields(std::move(own));
  });
}

krait_status krait_solver_set_discrete_gradient(krait_solver* solver,
                                                const krait_matrix* gradient) {
  return with_sparse_matrix(solver, gradient,
                            [](auto& typed, const auto& g) { typed.set_discrete_gradient(g); });
}

krait_status krait_solver_set_discrete_curl(krait_solver* solver, const krait_matrix* curl) {
  return with_sparse_matrix(solver, curl,
                            [](auto& typed, const auto& c) { typed.set_discrete_curl(c); });
}

krait_status krait_solver_set_coordinates(krait_solver* solver, int dimensions, int64_t vertices,
                                          const void* coordinates, krait_memory memory) {
  return with_solver(solver, [&]<class T>(LinearSolver<T>& typed) {
    const krait::RowLayout& rows = typed.shape().rows;
    check_arguments(typed, [&] {
      if (dimensions != 2 && dimensions != 3)
        krait::detail::reject("a vertex must have 2 or 3 coordinates, not {}", dimensions);
      if (vertices < 0) krait::detail::reject("{} vertices can't be given", vertices);
    });
    krait::detail::require_same_on_all_ranks(rows, dimensions, "number of dimensions");
    const krait::RowLayout layout =
        krait::detail::layout_beside(rows, dimensions * vertices, dimensions);
    typed.set_coordinates(wrap_each<T>(layout, 1, coordinates, memory).front());
  });
}

krait_status krait_solver_set_null_space(krait_solver* solver, int count, const void* vectors,
                                         krait_memory memory) {
  return with_solver(solver, [&]<class T>(LinearSolver<T>& typed) {
    typed.set_null_space(wrap_each<T>(typed.shape().rows, count, vectors, memory));
  });
}

krait_status krait_solver_set_transpose_null_space(krait_solver* solver, int count,
                                                   const void* vectors, krait_memory memory) {
  return with_solver(solver, [&]<class T>(LinearSolver<T>& typed) {
    typed.set_transpose_null_space(wrap_each<T>(typed.shape().columns, count, vectors, memory));
  });
}

krait_status krait_solver_tolerances(krait_solver* solver, krait_tolerances* tolerances) {
  return with_solver(solver, [&](auto& typed) {
    const auto [relative, absolute, divergence, max_iterations] = typed.tolerances();
    required(tolerances, "tolerances") = {relative, absolute, divergence, max_iterations};
  });
}

krait_status krait_solver_set_tolerances(krait_solver* solver, const krait_tolerances* tolerances) {
  return with_solver(solver, [&](auto& typed) {
    krait::Tolerances given;
    check_arguments(typed, [&] {
      const auto [relative, absolute, divergence, max_iterations] =
          required(tolerances, "tolerances");
      given = {relative, absolute, divergence, max_iterations};
      krait::detail::require_sound(given);
    });
    typed.set_tolerances(given);
  });
}

krait_status krait_solver_set_initial_guess_nonzero(krait_solver* solver, int starts_from_x) {
  return with_solver(solver,
                     [&](auto& typed) { typed.set_initial_guess_nonzero(starts_from_x != 0); });
}

krait_status krait_solver_set_reuse_preconditioner(krait_solver* solver, int keeps_it) {
  return with_solver(solver, [&](auto& typed) { typed.set_reuse_preconditioner(keeps_it != 0); });
}

krait_status krait_solver_set_residual_scale(krait_solver* solver, double scale) {
  return with_solver(solver, [&](auto& typed) {
    check_arguments(typed, [&] { krait::detail::require_sound_scale(scale); });
    typed.set_residual_scale(scale);
  });
}

krait_status krait_solver_set_monitor(krait_solver* solver, krait_monitor_function monitor,
                                      void* user) {
  return with_solver(solver, [&](auto& typed) {
    typed.set_monitor({});
    if (monitor == nullptr) return;
    typed.set_monitor([=, layout = typed.shape().rows](int iteration, double norm) {
      check_callback(layout, monitor(iteration, norm, user), "monitor");
    });
  });
}

krait_status krait_solver_set_convergence_test(krait_solver* solver,
                                               krait_convergence_function test, void* user) {
  return with_solver(solver, [&](auto& typed) {
    typed.set_convergence_test({});
    if (test == nullptr) return;
    typed.set_convergence_test([=, layout = typed.shape().rows](int iteration, double norm) {
      krait_reason reason = KRAIT_NO_REASON;
      check_callback(layout, test(iteration, norm, &reason, user), "convergence test");
      return reason == KRAIT_NO_REASON ? std::nullopt
                                       : std::optional(static_cast<krait::LinearReason>(reason));
    });
  });
}

krait_status krait_solver_description(krait_solver* solver, const char** text) {
  return with_solver(solver, [&](auto& typed) {
    solver->description = typed.description();
    required(text, "text's place") = solver->description.c_str();
  });
}

krait_status krait_solver_describe(krait_solver* solver, const char* path, const char** fact) {
  return with_solver(solver, [&](auto& typed) {
    solver->description = typed.describe().at(&required(path, "path"));
    required(fact, "fact's place") = solver->description.c_str();
  });
}

krait_status krait_solver_set_up(krait_solver* solver) {
  return with_solver(solver, [](auto& typed) { typed.set_up(); });
}

krait_status krait_solver_solve(krait_solver* solver, const void* b, void* x, krait_memory memory,
                                krait_result* result) {
  return solve(solver, false, b, x, memory, result);
}

krait_status krait_solver_solve_transpose(krait_solver* solver, const void* b, void* x,
                                          krait_memory memory, krait_result* result) {
  return solve(solver, true, b, x, memory, result);
}

krait_status krait_solver_solve_many(krait_solver* solver, int count, const void* b, void* x,
                                     krait_memory memory, krait_result* results) {
  return with_solver(solver, [&]<class T>(LinearSolver<T>& typed) {
    check_arguments(typed, [&] { cleared(results, count); });
    const auto& [of_x, of_b] = typed.shape();
    std::vector solutions = wrap_each<T>(of_x, count, x, memory);
    solver->results = typed.solve_many(wrap_each<T>(of_b, count, b, memory), solutions);
    for (const krait::Vector<T>& solution : solutions) complete(solution, memory);
    std::ranges::transform(solver->results, results, as_c_result);
  });
}

#include <krait/krait_eigen.h>

#include <algorithm>
#include <memory>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "bindings/c/handles.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): this is the C API's name
struct krait_eigen_solver {
  template <class T>
  struct Of {
    std::shared_ptr<krait::EigenSolver<T>> solver;  // shared with the handles of its linear solver
    krait::RowLayout rows;
    krait::EigenResult<T> last = {};

    const krait::EigenPair<T>& pair(int index) const {
      // The message has no index, since Fortran's count from 1.
      if (index < 0 || index >= std::ssize(last.pairs)) {
        krait::detail::reject("the pair that was asked for is not among the {} that were found",
                              last.pairs.size());
      }
      return last.pairs[index];
    }
  };

  krait::detail::c::ForAnyScalar<Of> typed;
  std::string description = {};
};

namespace krait::detail::c {
namespace {

template <class Work>
krait_status with_eigen_solver(krait_eigen_solver* solver, const Work& work) {
  return run([&] {
    std::visit([&](auto& typed) -> void { work(typed); }, required(solver, "solver").typed);
  });
}

krait_eigenvalue as_c_eigenvalue(Complex<double> value, double error) {
  return {value.real(), value.imag(), error};
}

/// The result points into `solved`.
template <class T>
krait_eigen_result as_c_eigen_result(const EigenResult<T>& solved) {
  return {.converged = solved.converged() ? 1 : 0,
          .reason = static_cast<krait_eigen_reason>(solved.reason),
          // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the names are literals
          .reason_name = to_string(solved.reason).data(),
          .iterations = solved.iterations,
          .pairs = static_cast<int>(solved.pairs.size()),
          .warning = solved.warning.c_str()};
}

}  // namespace
}  // namespace krait::detail::c

using namespace krait::detail::c;

krait_status krait_eigen_solver_create(const krait_matrix* a, const krait_matrix* b,
                                       const char* options, const char* prefix,
                                       krait_eigen_solver** solver) {
  const auto make = [&]<class T>(const krait_matrix::Of<T>& typed) {
    const krait::RowLayout& rows = typed.map->shape().rows;
    const auto mass = krait::detail::on_all_or_none(
        rows, [&] { return b != nullptr ? of_scalar<T>(b, "A").map : nullptr; });
    krait::detail::require_same_on_all_ranks(rows, b != nullptr ? 2 : 1, "number of matrices");
    const auto made = krait::detail::on_all_or_none(rows, [&] {
      return std::make_shared<krait::EigenSolver<T>>(typed.map, mass, text_or_none(options),
                                                     text_or_none(prefix));
    });
    return krait_eigen_solver{krait_eigen_solver::Of<T>{made, rows}};
  };
  return create(solver, [&] { return std::visit(make, required(a, "matrix").typed); });
}

void krait_eigen_solver_destroy(krait_eigen_solver* solver) { delete solver; }

krait_status krait_eigen_solver_linear_solver(krait_eigen_solver* solver, krait_solver** linear) {
  const auto find = []<class T>(const krait_eigen_solver::Of<T>& typed) {
    return krait_solver{krait_solver::Of<T>(typed.solver, &typed.solver->linear_solver())};
  };
  return create(linear, [&] { return std::visit(find, required(solver, "solver").typed); });
}

krait_status krait_eigen_solver_set_initial_space(krait_eigen_solver* solver, int count,
                                                  const void* vectors, krait_memory memory) {
  return with_eigen_solver(solver, [&]<class T>(krait_eigen_solver::Of<T>& typed) {
    typed.solver->set_initial_space(wrap_each<T>(typed.rows, count, vectors, memory));
    krait::detail::device_of(typed.rows).synchronize();
  });
}

krait_status krait_eigen_solver_set_deflation_space(krait_eigen_solver* solver, int count,
                                                    const void* vectors, krait_memory memory) {
  return with_eigen_solver(solver, [&]<class T>(krait_eigen_solver::Of<T>& typed) {
    typed.solver->set_deflation_space(wrap_each<T>(typed.rows, count, vectors, memory));
    krait::detail::device_of(typed.rows).synchronize();
  });
}

krait_status krait_eigen_solver_set_monitor(krait_eigen_solver* solver,
                                            krait_eigen_monitor_function monitor, void* user) {
  return with_eigen_solver(solver, [&](auto& typed) {
    typed.solver->set_monitor({});
    if (monitor == nullptr) return;
    typed.solver->set_monitor([=, rows = typed.rows](int iteration, int converged,
                                                     std::span<const krait::Complex<double>> values,
                                                     std::span<const double> errors) {
      std::vector<krait_eigenvalue> estimates(values.size());
      std::ranges::transform(values, errors, estimates.begin(), as_c_eigenvalue);
      const int count = static_cast<int>(estimates.size());
      check_callback(rows, monitor(iteration, converged, count, estimates.data(), user), "monitor");
    });
  });
}

krait_status krait_eigen_solver_solve(krait_eigen_solver* solver, krait_eigen_result* result) {
  return with_eigen_solver(solver, [&](auto& typed) {
    share_errors(typed.rows,
                 [&] { required(result, "result") = {0, KRAIT_EIGEN_NO_REASON, "", 0, 0, ""}; });
    typed.last = {};  // so that a solve that fails leaves no pairs of other matrices
    typed.last = typed.solver->solve();
    *result = as_c_eigen_result(typed.last);
  });
}

krait_status krait_eigen_solver_value(krait_eigen_solver* solver, int pair,
                                      krait_eigenvalue* value) {
  return with_eigen_solver(solver, [&](const auto& typed) {
    required(value, "value's place") =
        as_c_eigenvalue(typed.pair(pair).value, typed.pair(pair).error);
  });
}

krait_status krait_eigen_solver_vector(krait_eigen_solver* solver, int pair, void* x,
                                       void* imaginary_part, krait_memory memory) {
  return with_eigen_solver(solver, [&]<class T>(const krait_eigen_solver::Of<T>& typed) {
    std::vector<krait::Vector<T>> parts;
    share_errors(typed.rows, [&] {
      const bool has_two_parts = typed.pair(pair).imaginary_part.has_value();
      parts.push_back(wrap(typed.rows, static_cast<T*>(x), memory));
      if (imaginary_part != nullptr) {
        parts.push_back(wrap(typed.rows, static_cast<T*>(imaginary_part), memory));
        if (krait::detail::overlap(parts[0], parts[1]))
          krait::detail::reject("x and its imaginary part must not overlap");
      } else if (has_two_parts && typed.rows.local_size() > 0) {
        krait::detail::reject("this eigenvector is complex, and needs an array for each part");
      }
    });
    const krait::EigenPair<T>& found = typed.pair(pair);
    parts[0] = found.vector;
    if (parts.size() > 1 && found.imaginary_part) {
      parts[1] = *found.imaginary_part;
    } else if (parts.size() > 1) {
      parts[1].fill(T{});
    }
    for (const krait::Vector<T>& part : parts) complete(part, memory);
  });
}

krait_status krait_eigen_solver_description(krait_eigen_solver* solver, const char** text) {
  return with_eigen_solver(solver, [&](const auto& typed) {
    solver->description = typed.solver->description();
    required(text, "text's place") = solver->description.c_str();
  });
}

krait_status krait_eigen_solver_describe(krait_eigen_solver* solver, const char* path,
                                         const char** fact) {
  return with_eigen_solver(solver, [&](const auto& typed) {
    solver->description = typed.solver->describe().at(&required(path, "path"));
    required(fact, "fact's place") = solver->description.c_str();
  });
}

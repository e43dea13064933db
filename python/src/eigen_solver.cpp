#include "eigen_solver.hpp"

#include <complex>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "any_solver.hpp"

namespace krait::python {
namespace {

using Values = std::vector<std::complex<double>>;

/// The members of a krait.EigenResult but for the vectors, in order.
using Outcome = std::tuple<Values, std::vector<double>, std::string_view, int, std::string>;

/// The caller keeps the function alive for the solve.
template <class T>
EigenSolver<T>::Monitor monitor_calling(nb::handle function) {
  if (function.is_none()) return {};
  return [function](int iteration, int converged, std::span<const Complex<double>> values,
                    std::span<const double> errors) {
    const WithGil gil;
    call(function, nb::make_tuple(iteration, converged, Values(values.begin(), values.end()),
                                  std::vector(errors.begin(), errors.end())));
  };
}

class AnyEigenSolver : public AnySolver<EigenSolver> {
 public:
  /// `b` may be null.
  AnyEigenSolver(const AnyMatrix& a, const AnyMatrix* b, const std::string& options)
      : AnySolver(a,
                  [&]<class T>(const AnyMatrix::Of<T>& typed) {
                    return EigenSolver<T>(
                        typed.map,
                        b != nullptr ? std::get<AnyMatrix::Of<T>>(b->typed).map : nullptr, options);
                  }),
        layout_(std::visit([](const auto& typed) { return typed.map->shape().rows; }, a.typed)) {}

  void precondition_with(const AnyMatrix& matrix, bool is_inverse) {
    with_solver(0, [&](auto& solver) { precondition(solver.linear_solver(), matrix, is_inverse); });
  }

  /// The initial space, or else the deflation space.
  void set_space(const Input& vectors, bool is_initial, Stream stream) {
    with_solver(stream, [&]<class T>(EigenSolver<T>& solver) {
      const std::vector space = vectors_of<T>(context(), layout_, vectors);
      is_initial ? solver.set_initial_space(space) : solver.set_deflation_space(space);
    });
  }

  /// Keeps the vectors for take_vectors(), since only now is their number known.
  Outcome solve(nb::handle monitor, bool keeps_unconverged, Stream stream) {
    Outcome outcome;
    with_solver(stream, [&]<class T>(EigenSolver<T>& solver) {
      solver.set_monitor(monitor_calling<T>(monitor));
      auto& result = result_.emplace<EigenResult<T>>(solver.solve());
      if (keeps_unconverged) std::ranges::move(result.approximations, back_inserter(result.pairs));
      outcome = {{}, {}, to_string(result.reason), result.iterations, result.warning};
      for (const EigenPair<T>& pair : result.pairs) {
        std::get<0>(outcome).push_back(pair.value);
        std::get<1>(outcome).push_back(pair.error);
      }
    });
    return outcome;
  }

  /// Fills a row for each pair. A second array gets the imaginary parts of a real problem.
  void take_vectors(const std::vector<Output>& parts, Stream stream) {
    with_solver(stream, [&]<class T>(EigenSolver<T>& /*solver*/) {
      const std::vector pairs = std::exchange(std::get<EigenResult<T>>(result_), {}).pairs;
      for (std::size_t part = 0; part < parts.size(); ++part) {
        std::vector rows = vectors_of<T>(context(), layout_, parts[part]);
        for (std::size_t k = 0; k < rows.size(); ++k) {
          const EigenPair<T>& pair = pairs.at(k);
          rows[k].fill(T{});
          if (part == 0) rows[k].axpy(T{1}, pair.vector);
          if (part == 1 && pair.imaginary_part) rows[k].axpy(T{1}, *pair.imaginary_part);
          rows[k].read(side_of(context(), parts[part]));
        }
      }
    });
  }

 private:
  RowLayout layout_;
  ForAnyScalar<EigenResult> result_;
};

}  // namespace

void bind_eigen_solver(nb::module_& module) {
  nb::class_<AnyEigenSolver>(module, "EigenSolver")
      .def(nb::init<const AnyMatrix&, const AnyMatrix*, const std::string&>(), nb::arg(),
           nb::arg().none(), nb::arg())
      .def("precondition_with", &AnyEigenSolver::precondition_with)
      .def("set_space", &AnyEigenSolver::set_space)
      .def("description", &AnyEigenSolver::description)
      .def("solve", &AnyEigenSolver::solve, nb::arg().none(), nb::arg(), nb::arg())
      .def("take_vectors", &AnyEigenSolver::take_vectors, nb::arg().noconvert(), nb::arg());
}

}  // namespace krait::python

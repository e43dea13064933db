#pragma once

// Compile a file that includes this header with nvcc, and its point functions run on either back
// end. Compiled without nvcc they run on the CPU back end only.

#include <iterator>
#include <memory>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include <krait/context.hpp>
#include <krait/csr_matrix.hpp>
#include <krait/detail/point_kernels.hpp>
#include <krait/layout.hpp>
#include <krait/stencil.hpp>
#include <krait/vector.hpp>

namespace krait {

namespace detail {
struct GridState;
template <class T>
struct EquationsState;
}  // namespace detail

/// A structured grid in one to three dimensions, with the same fields at each point. Cheap to copy.
///
/// A vector holds the fields of a point together, and the points with x running fastest.
class KRAIT_API Grid {
 public:
  /// `size` has the points in each direction, which -da_grid_x, -da_grid_y, -da_grid_z and
  /// -da_refine override. Throws if the grid's Jacobian could not fit in memory.
  Grid(const Context& context, const std::vector<int>& size, int fields);

  /// The points along an axis: 0 is x. An axis that the grid lacks has 1.
  int size(int axis) const;

  int fields() const;
  const RowLayout& layout() const;

  /// The point whose fields are this rank's rows from `local_point * fields()` on.
  GridPoint point(Index local_point) const;

  /// The global row of a point's first field. On several ranks, rows run box by box.
  GlobalIndex first_row_of(int i, int j = 0, int k = 0) const;

 private:
  friend struct detail::Internals;
  explicit Grid(std::shared_ptr<const detail::GridState> state) : state_(std::move(state)) {}

  std::shared_ptr<const detail::GridState> state_;
};

/// Equations F(x) = 0 on a grid, made by discretize(). Cheap to copy.
template <class T>
class KRAIT_API GridEquations {
 public:
  /// Not public API: call discretize().
  GridEquations(const Grid& grid, detail::CompiledEquations<T> compiled);

  /// f = F(x)
  void residual(const Vector<T>& x, Vector<T>& f) const;

  /// A matrix of zeros with a full block for each point of each stencil.
  CsrMatrix<T> make_matrix() const;

  /// Sets a matrix from make_matrix() to F'(x).
  void jacobian(const Vector<T>& x, CsrMatrix<T>& matrix,
                Differentiation how = Differentiation::finite_differences) const;

 private:
  friend struct detail::Internals;
  std::shared_ptr<detail::EquationsState<T>> state_;
};

namespace detail {
template <class T>
KRAIT_API Vector<T> sample(const Grid& grid, int fields, const PointKernel<T>& kernel);
}

inline namespace KRAIT_COMPILER_NAMESPACE {

/// The vector whose fields at each point are `function(point)`, a std::array of scalars.
template <class Function>
auto sample(const Grid& grid, const Function& function) {
  using Values = std::invoke_result_t<Function, GridPoint>;
  using T = Values::value_type;
  return detail::sample(grid, std::tuple_size_v<Values>,
                        detail::compile<detail::SampleLoop, T>(function));
}

/// The equations whose residual at each point is `function(point, stencil)`:
///
///     struct Laplace {
///       static constexpr int fields = 1;
///       static constexpr int flops = 5;  // at a point, for the profile; optional
///       static constexpr std::array field_names{"pressure"};  // for files; optional
///
///       template <class Scalar>
///       KRAIT_HOST_DEVICE std::array<Scalar, 1> operator()(
///           const krait::GridPoint& point, const krait::Stencil<Scalar, 1>& x) const;
///     };
///
/// The function is copied to the device, so it must not point to host memory. A template is also
/// compiled for dual numbers, so call `exp(x)` after `using std::exp`, and not `std::exp(x)`.
template <class T = double, class Function>
GridEquations<T> discretize(const Grid& grid, const Function& function) {
  detail::CompiledEquations<T> compiled{
      .fields = Function::fields,
      .residual = detail::compile<detail::ResidualLoop, T>(function),
      .jacobian = detail::compile<detail::JacobianLoop, T>(function)};
  if constexpr (requires { Function::flops; }) compiled.flops_per_point = Function::flops;
  if constexpr (requires { Function::field_names; }) {
    static_assert(std::size(Function::field_names) == Function::fields, "give each field one name");
    compiled.field_names.assign(std::begin(Function::field_names), std::end(Function::field_names));
  }
  if constexpr (std::is_invocable_v<Function, GridPoint,
                                    Stencil<detail::Dual<T>, Function::fields>>) {
    compiled.exact_jacobian = detail::compile<detail::ExactJacobianLoop, T>(function);
  }
  return {grid, std::move(compiled)};
}

}  // namespace KRAIT_COMPILER_NAMESPACE

}  // namespace krait

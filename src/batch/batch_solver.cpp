#include <krait/batch_solver.hpp>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <utility>

#include "backend/event.hpp"
#include "batch/batch.hpp"
#include "core/errors.hpp"
#include "matrix/input.hpp"
#include "solver/settings.hpp"
#include "vector/vector.hpp"

namespace krait {
namespace detail {
namespace {

BatchSettings read_batch_settings(const Options& options, Index rows) {
  const std::string method =
      options.choice("-ksp_type", "bcgs", "A batch's method", {"cg", "bcgs", "gmres"});
  BatchSettings settings{
      .method = method == "cg" ? SmallMethod::cg : SmallMethod::bcgs,
      .restart = 0,
      .uses_jacobi = options.choice("-pc_type", "jacobi", "A batch's preconditioner",
                                    {"jacobi", "none"}) == "jacobi",
      .uses_guess = options.flag("-ksp_initial_guess_nonzero", false, "Start from x, not from 0"),
      .tolerances = read_tolerances(options)};
  if (method == "gmres") {
    settings.method = SmallMethod::gmres;
    settings.restart =
        std::min(rows, options.integer("-ksp_gmres_restart", 30,
                                       "Iterations between GMRES's restarts", {.least = 1}));
  }
  return settings;
}

Buffer<Index> narrow_copy(Device& device, IndexSpan given) {
  const Indices indices{given.data(), given.index_bytes() == sizeof(std::int64_t)};
  std::vector<Index> narrow(given.size());
  for (Index i = 0; i < std::ssize(narrow); ++i) narrow[i] = static_cast<Index>(indices[i]);
  return {device, std::span<const Index>(narrow)};
}

template <class T>
bool arrays_overlap(std::span<const T> one, std::span<const T> other) {
  const std::less<const T*> is_before;
  return is_before(one.data(), other.data() + other.size()) &&
         is_before(other.data(), one.data() + one.size());
}

}  // namespace
}  // namespace detail

template <class T>
BatchSolver<T>::BatchSolver(const Context& context, IndexSpan offsets, IndexSpan columns,
                            std::string_view defaults, std::string_view prefix) {
  if (offsets.size() < 2) detail::reject("the systems of a batch need at least one row");

  const auto rows = static_cast<Index>(offsets.size() - 1);
  const RowLayout layout = detail::layout_alone(RowLayout(context, 0), rows, {});
  detail::Coordinates::from_csr(layout, offsets, columns, Memory::host);  // for its checks
  detail::Device& device = detail::device_of(layout);
  state_ = std::make_shared<detail::BatchState>(
      layout,
      detail::read_batch_settings(context.options().with_prefix(prefix).with_defaults(defaults),
                                  rows),
      detail::narrow_copy(device, offsets), detail::narrow_copy(device, columns));
}

template <class T>
Index BatchSolver<T>::rows() const {
  return detail::state_of(*this).layout.local_size();
}

template <class T>
Index BatchSolver<T>::entries() const {
  return detail::state_of(*this).columns.count();
}

template <class T>
std::vector<BatchResult> BatchSolver<T>::solve(std::span<const T> values, std::span<const T> b,
                                               std::span<T> x, Memory side) const {
  const std::size_t count = b.size() / rows();
  if (b.size() != count * rows() || x.size() != b.size() || values.size() != count * entries()) {
    detail::reject(
        "each system of the batch has {} values, and {} entries of b and of x, but the arrays have "
        "{}, {} and {}",
        entries(), rows(), values.size(), b.size(), x.size());
  }
  if (count == 0) return {};
  if (std::cmp_greater(b.size(), detail::max_local_count)) {
    detail::reject("a batch may have {} rows in all, but has {}: split it", detail::max_local_count,
                   b.size());
  }
  if (detail::arrays_overlap<T>(x, b) || detail::arrays_overlap<T>(x, values))
    detail::reject("a batch's x must not overlap its b or its values");

  const detail::BatchState& state = detail::state_of(*this);
  detail::Device& device = detail::device_of(state.layout);
  const detail::Event event(device, "KSPBatchSolve", detail::Event::whole_scope);

  const RowLayout all = detail::layout_alone(state.layout, static_cast<Index>(b.size()), {});
  const detail::DeviceInput own_values(device, std::as_bytes(values), side, "values");
  const detail::DeviceInput own_b(device, std::as_bytes(b), side, "right-hand sides");
  device.require_side(x.data(), side, "solutions");
  Vector<T> own_x = Vector<T>::wrap(all, x, side);
  const detail::Buffer<BatchResult> results(device, count);
  detail::solve_batch<T>(
      state, {.count = results.count(),
              .values = static_cast<const T*>(own_values.data()),
              .b = static_cast<const T*>(own_b.data()),
              .x = state.settings.uses_guess ? detail::updating(own_x) : detail::writing(own_x),
              .results = results.data()});
  own_x.read(side);
  return results.to_host();
}

KRAIT_INSTANTIATE_CLASS(BatchSolver)

}  // namespace krait

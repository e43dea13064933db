#include "solver/policy/recycling_choice.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/option_layers.hpp"

namespace krait::detail {

template <class T>
std::unique_ptr<RecyclingChoice<T>> RecyclingChoice<T>::make(const PreparedSolver<T>& solver) {
  if (!solver.iteration().choice().can_recycle ||
      OptionLayers::peek(solver.settings().options, "-ksp_recycle"))
    return nullptr;
  return std::make_unique<RecyclingChoice>();
}

/// A matrix-free product's work is not known, and a solve with no test has no digits to show.
template <class T>
void RecyclingChoice<T>::measure_start(const PreparedSolver<T>& solver, const Request<T>& request) {
  const MatrixBase<T>& matrix = *solver.operators().system;
  first_residual_ = 0;
  if (size() == 0 && (!was_long_ || !account_.is_open() || matrix.storage() == Storage::none ||
                      !solver.iteration().criteria().tests_norm))
    return;
  Vector<T> residual = work_vector<T>(request.b.layout());
  if (!request.from_zero) matrix.apply_residual(request.b, request.x, residual);
  first_residual_ = (request.from_zero ? request.b : residual).norm();
  work_before_ = device_of(request.b.layout()).work;
}

template <class T>
void RecyclingChoice<T>::learn(const Vector<T>& x, const Outcome& outcome) {
  was_long_ = outcome.converged() && outcome.iterations >= fewest_iterations;
  account_.rest();
  if (!outcome.converged()) give_up();
  if (!(first_residual_ > 0) || !outcome.converged()) return;

  const Runtime& runtime = runtime_of(x.layout());
  const double work = runtime.communicator->largest(runtime.device->work - work_before_);
  const double left = std::max<double>(outcome.true_residual_norm, epsilon<T> * first_residual_);
  const double digits = std::max(std::log10(first_residual_ / left), 0.0);
  if (size() > 0) {
    account_.book((digits / plain_digits_) - (work / plain_work_));
    solves_left_ = account_.is_open() ? solves_left_ - 1 : 0;
    was_long_ = true;  // for all that is known of the plain method
  } else if (was_long_ && digits > 0 && has_room(x.layout())) {
    plain_work_ = work;
    plain_digits_ = digits;
    solves_left_ = next_stint_;
    next_stint_ = std::min(4 * next_stint_, 1 << 20);
  }
}

template <class T>
bool RecyclingChoice<T>::give_up() {
  if (size() == 0) return false;
  solves_left_ = 0;
  first_residual_ = 0;
  account_.close();
  return true;
}

/// Either method takes about 60 more vectors, which must leave most of the free memory free.
template <class T>
bool RecyclingChoice<T>::has_room(const RowLayout& layout) {
  const Runtime& runtime = runtime_of(layout);
  const Device& device = *runtime.device;
  const int sharing = std::min(device.sharing_ranks, runtime.communicator->place().ranks_on_node);
  const double wanted = bytes_of<T>(4.0 * 60 * layout.local_size() * sharing);
  return !runtime.communicator->any(wanted > static_cast<double>(device.free_bytes()));
}

KRAIT_INSTANTIATE_CLASS(RecyclingChoice)

}  // namespace krait::detail

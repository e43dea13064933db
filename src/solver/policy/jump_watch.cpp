#include "solver/policy/jump_watch.hpp"

#include <array>
#include <utility>

#include "backend/event.hpp"
#include "backend/indices.hpp"
#include "vector/layout.hpp"

namespace krait::detail {
namespace {

/// A jump changes one row in a thousand, and the sample then holds about eight such rows. Fewer
/// rows, such as those of a well, add only a few eigenvalues and so a few iterations.
constexpr double jumping_part = 1e-3;
constexpr Index most_samples = 8192;

/// A coefficient that changes by this factor may triple the iterations of a kept preconditioner.
constexpr double jump = 10;

template <class T>
struct SampleDiagonal {
  SparseRows<T> matrix;
  Index stride;
  const Real<T>* accepted;  // null for none
  Real<T>* latest;

  KRAIT_HOST_DEVICE double operator()(IndexRange samples) const {
    double jumped = 0;
    for (const Index k : samples) {
      // An even stride could fall in step with a grid's lines, or with a node's fields.
      const auto row = static_cast<Index>((k * stride) + (scramble(k) % stride));
      const double now = latest[k] = magnitude(diagonal_of(matrix, row));
      if (accepted != nullptr && (now > jump * accepted[k] || accepted[k] > jump * now)) ++jumped;
    }
    return jumped;
  }
};

struct PostCount {
  Mailbox<double, 1>::Address address;

  KRAIT_HOST_DEVICE void operator()(double count) const {
    if (address.first != nullptr) address.post(count);
  }
};

}  // namespace

template <class T>
JumpWatch<T>::JumpWatch(const RowLayout& layout)
    : layout_(layout),
      stride_((layout.local_size() / most_samples) + 1),
      accepted_(device_of(layout), layout.local_size() / stride_),
      latest_(device_of(layout), accepted_.size()),
      jumped_rows_(device_of(layout)) {}

template <class T>
void JumpWatch<T>::look_at(const SparseMatrix<T>& matrix) {
  Device& device = device_of(layout_);
  const Event event(device, "MatGetDiagonal", 0, bytes_of<T>(8.0 * latest_.size()));
  is_awaited_ = has_accepted_;
  has_latest_ = true;
  reduce_then<double>(
      device, latest_.count(),
      SampleDiagonal<T>{matrix.local_block(), stride_, has_accepted_ ? accepted_.data() : nullptr,
                        latest_.data()},
      PostCount{is_awaited_ ? jumped_rows_.open(0) : Mailbox<double, 1>::Address{}});
}

template <class T>
bool JumpWatch<T>::take_jump() {
  if (!std::exchange(is_awaited_, false)) return false;
  std::array rows{stride_ * jumped_rows_.take(0)};
  runtime_of(layout_).communicator->sum(std::as_writable_bytes(std::span(rows)),
                                        Communicator::Precision::full);
  return rows.front() >= jumping_part * static_cast<double>(layout_.size());
}

template <class T>
void JumpWatch<T>::accept() {
  if (!std::exchange(has_latest_, false)) return;
  std::swap(accepted_, latest_);
  has_accepted_ = true;
}

KRAIT_INSTANTIATE_CLASS(JumpWatch)

}  // namespace krait::detail

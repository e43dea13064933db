// A preconditioner in single precision, under a solver in double. What goes in is scaled by a power
// of two, which costs no digits, so that it fits the narrower range.

#include <algorithm>
#include <cmath>
#include <utility>

#include "precond/factory.hpp"
#include "vector/passes.hpp"
#include "vector/vector.hpp"

namespace krait::detail {
namespace {

/// The power of two that takes `size` to about 1.
KRAIT_HOST_DEVICE double scale_for(double size) {
  if (size == 0 || !std::isfinite(size)) return 1;
  return std::ldexp(1.0, std::min(-std::ilogb(size), 1000));
}

/// 1 unless the entries are extreme, since some options are in the matrix's own units.
template <class T>
double scale_for(const Runtime& runtime, const T* values, Index count) {
  const auto own = reduce<Largest>(*runtime.device, count, [=] KRAIT_HOST_DEVICE(IndexRange range) {
    Largest largest;
    for (const Index p : range) largest = largest + Largest{rough_magnitude(values[p])};
    return largest;
  });
  const double largest = std::ranges::max(runtime.communicator->gather_all(own.value));
  return largest > 0x1p-32 && largest < 0x1p32 ? 1 : scale_for(largest);
}

template <class T>
void round_array(Device& device, Index count, double scale, const T* from, Single<T>* to) {
  for_each(device, count, [=] KRAIT_HOST_DEVICE(IndexRange range) {
    for (const Index p : range) to[p] = static_cast<Single<T>>(scale * from[p]);
  });
}

/// Sets `scale` too, on the device.
template <class T>
void round_vector(const Vector<T>& wide, Vector<Single<T>>& narrow, double* scale) {
  norm_then(wide, [=]
            KRAIT_HOST_DEVICE(const Sums<T>& total) { *scale = scale_for(total.squares.root()); });
  const T* from = reading(wide);
  Single<T>* to = writing(narrow);
  pass(wide, {"VecConvert", 1, 1.5}, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    const double factor = *scale;
    for (const Index i : rows) to[i] = static_cast<Single<T>>(factor * from[i]);
  });
}

template <class T>
void widen_vector(const Vector<Single<T>>& narrow, Vector<T>& wide, double matrix_scale,
                  const double* vector_scale) {
  const Single<T>* from = reading(narrow);
  T* to = writing(wide);
  pass(wide, {"VecConvert", 1, 1.5}, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    const double factor = matrix_scale / *vector_scale;
    for (const Index i : rows) to[i] = factor * T(from[i]);
  });
}

template <class T>
class SinglePrecision final : public Preconditioner<T> {
 public:
  using Narrow = Single<T>;

  explicit SinglePrecision(std::unique_ptr<Preconditioner<Narrow>> inner)
      : inner_(std::move(inner)) {}

  void set_up(const SparseMatrix<T>& matrix) override {
    if (!sparse_) sparse_ = std::make_shared<SparseMatrix<Narrow>>(matrix.shared_pattern());
    round_values(matrix, *sparse_);
    if (modes_ != matrix.near_null_space()) round_modes(matrix);
    inner_->set_up(*sparse_);
  }

  void set_up_dense(const DenseStore<T>& matrix) override {
    if (!dense_) dense_ = std::make_shared<DenseStore<Narrow>>(matrix.shape());
    round_values(matrix, *dense_);
    inner_->set_up_dense(*dense_);
  }

  void apply(const Vector<T>& x, Vector<T>& y) const override {
    round_vector(x, space_->x, space_->scale.data());
    inner_->apply(space_->x, space_->y);
    widen_vector(space_->y, y, scale_, space_->scale.data());
  }

  bool rounds() const override { return true; }
  bool is_direct() const override { return inner_->is_direct(); }
  bool factors_densely() const override { return inner_->factors_densely(); }
  int matrix_copies() const override { return (inner_->matrix_copies() + 2) / 2; }
  bool only_queues() const override { return inner_->only_queues(); }
  std::string view() const override { return inner_->view() + "  precision: single\n"; }

 private:
  struct Workspace {
    Vector<Narrow> x;
    Vector<Narrow> y;
    Buffer<double> scale;  // of x
  };

  template <class Matrix, class Copy>
  void round_values(const Matrix& matrix, Copy& copy) {
    const RowLayout& layout = matrix.shape().rows;
    Device& device = device_of(layout);
    const auto count = static_cast<Index>(matrix.values().size());
    const Event event(device, "MatConvert", Event::whole_scope);
    scale_ = scale_for(runtime_of(layout), reading(matrix.values()), count);
    round_array(device, count, scale_, reading(matrix.values()), writing(copy.values()));
    if (space_) return;
    space_ = std::make_unique<Workspace>(work_vector<Narrow>(layout), work_vector<Narrow>(layout),
                                         Buffer<double>(device, 1));
  }

  void round_modes(const SparseMatrix<T>& matrix) {
    std::shared_ptr<NearNullSpace<Narrow>> rounded;
    if (const NearNullSpace<T>* modes = matrix.near_null_space().get()) {
      Device& device = device_of(matrix.shape().rows);
      const Buffer<T>& entries = modes->entries;
      rounded = std::make_shared<NearNullSpace<Narrow>>(modes->count,
                                                        Buffer<Narrow>(device, entries.size()));
      round_array(device, entries.count(), 1, entries.data(), rounded->entries.data());
    }
    sparse_->set_near_null_space(std::move(rounded));
    modes_ = matrix.near_null_space();
  }

  std::shared_ptr<SparseMatrix<Narrow>> sparse_;
  std::shared_ptr<DenseStore<Narrow>> dense_;
  std::shared_ptr<const NearNullSpace<T>> modes_;  // that the copy's were made from
  double scale_ = 1;                               // of the copy
  std::unique_ptr<Preconditioner<Narrow>> inner_;
  std::unique_ptr<Workspace> space_;
};

}  // namespace

template <class T>
std::unique_ptr<Preconditioner<T>> make_single_precision(
    std::unique_ptr<Preconditioner<Single<T>>> inner) {
  return std::make_unique<SinglePrecision<T>>(std::move(inner));
}

#define KRAIT_INSTANTIATE(T)                                            \
  template std::unique_ptr<Preconditioner<T>> make_single_precision<T>( \
      std::unique_ptr<Preconditioner<Single<T>>>);
KRAIT_FOR_EACH_DOUBLE(KRAIT_INSTANTIATE)

}  // namespace krait::detail

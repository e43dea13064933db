// A preconditioner in another precision than its solver. What goes in is scaled by a power of two,
// which costs no digits, so that it fits the narrower range.

#include "precond/precision.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "vector/passes.hpp"
#include "vector/vector.hpp"

namespace krait::detail {
namespace {

/// The type in which values are scaled.
template <class T>
using InDouble = std::conditional_t<is_single<T>, OtherPrecision<T>, T>;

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
  const double largest = runtime.communicator->largest(own.value);
  return largest > 0x1p-32 && largest < 0x1p32 ? 1 : scale_for(largest);
}

template <class T>
void convert_array(Device& device, Index count, double scale, const T* from,
                   OtherPrecision<T>* to) {
  for_each(device, count, [=] KRAIT_HOST_DEVICE(IndexRange range) {
    for (const Index p : range)
      to[p] = static_cast<OtherPrecision<T>>(scale * InDouble<T>(from[p]));
  });
}

/// Sets `scale` too, on the device.
template <class T>
void convert_input(const Vector<T>& outer, Vector<OtherPrecision<T>>& inner, double* scale) {
  norm_then(outer, [=]
            KRAIT_HOST_DEVICE(const Sums<T>& total) { *scale = scale_for(total.squares.root()); });
  const T* from = reading(outer);
  OtherPrecision<T>* to = writing(inner);
  pass(outer, {"VecConvert", 1, 1.5}, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    const double factor = *scale;
    for (const Index i : rows)
      to[i] = static_cast<OtherPrecision<T>>(factor * InDouble<T>(from[i]));
  });
}

template <class T>
void convert_output(const Vector<OtherPrecision<T>>& inner, Vector<T>& outer, double matrix_scale,
                    const double* vector_scale) {
  const OtherPrecision<T>* from = reading(inner);
  T* to = writing(outer);
  pass(outer, {"VecConvert", 1, 1.5}, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    const double factor = matrix_scale / *vector_scale;
    for (const Index i : rows) to[i] = static_cast<T>(factor * InDouble<T>(from[i]));
  });
}

template <class T>
class Converted final : public Preconditioner<T> {
 public:
  using Inner = OtherPrecision<T>;

  Converted(PreconditionerPointer<Inner> inner, std::shared_ptr<const Surroundings<T>> outer,
            std::shared_ptr<Surroundings<Inner>> own)
      : Preconditioner<T>(inner->shape()),
        outer_(std::move(outer)),
        own_(std::move(own)),
        inner_(std::move(inner)),
        x_(work_vector<Inner>(this->shape().rows)),
        y_(work_vector<Inner>(this->shape().rows)),
        x_scale_(device_of(this->shape().rows), 1) {}

  void set_up(const Matrix<T>& given) override {
    const MatrixBase<T>& matrix = base_of(given);
    if (!copy_) copy_ = matrix.in_other_precision();
    convert_values(matrix);
    if (near_null_space_ != matrix.near_null_space()) convert_near_null_space(matrix);
    if (outer_) convert_surroundings();
    inner_->set_up(*copy_);
  }

  void apply(const Vector<T>& x, Vector<T>& y) const override {
    convert_input(x, x_, x_scale_.data());
    inner_->apply(x_, y_);
    convert_output<T>(y_, y, scale_, x_scale_.data());
  }

  PreconditionerTraits traits() const override {
    PreconditionerTraits traits = inner_->traits();
    traits.has_lower_precision = !is_single<T>;
    traits.matrix_copies =
        is_single<T> ? 2 * (traits.matrix_copies + 1) : (traits.matrix_copies + 2) / 2;
    return traits;
  }

  void describe(Section& section) const override {
    inner_->describe(section);
    is_single<T>
        ? section.say("precision: {registered_precision}, the only one it is registered for\n",
                      "double")
        : section.say("precision: {precision}\n", "single");
  }

 private:
  void convert_values(const MatrixBase<T>& matrix) {
    const Runtime& runtime = runtime_of(this->shape().rows);
    const auto count = static_cast<Index>(matrix.values().size());
    const Event event(*runtime.device, "MatConvert", Event::whole_scope);
    scale_ = scale_for(runtime, reading(matrix.values()), count);
    convert_array(*runtime.device, count, scale_, reading(matrix.values()),
                  writing(copy_->values()));
  }

  void convert_surroundings() {
    Device& device = device_of(this->shape().rows);
    const MatrixBase<T>* system = outer_->system;
    if (system == nullptr || !is_whole(system->storage())) {
      system_copy_.reset();
    } else {
      if (system != system_.get()) system_copy_ = system->in_other_precision();
      convert_array(device, static_cast<Index>(system->values().size()), scale_,
                    reading(system->values()), writing(system_copy_->values()));
    }
    system_ = system != nullptr ? system->shared_from_this() : nullptr;
    own_->system = system_copy_.get();

    own_->null_space.reset();
    if (!outer_->null_space) return;
    std::vector<Vector<Inner>> vectors;
    for (const Vector<T>& vector : outer_->null_space->vectors()) {
      vectors.push_back(work_vector<Inner>(vector.layout()));
      convert_array(device, vector.layout().local_size(), 1, reading(vector),
                    writing(vectors.back()));
    }
    own_->null_space = std::make_shared<const NullSpace<Inner>>(this->shape().rows, vectors);
  }

  void convert_near_null_space(const MatrixBase<T>& matrix) {
    near_null_space_ = matrix.near_null_space();
    std::shared_ptr<NearNullSpace<Inner>> converted;
    if (near_null_space_) {
      Device& device = device_of(this->shape().rows);
      const auto& [count, entries] = *near_null_space_;
      converted =
          std::make_shared<NearNullSpace<Inner>>(count, Buffer<Inner>(device, entries.size()));
      convert_array(device, entries.count(), 1, entries.data(), converted->entries.data());
    }
    copy_->set_near_null_space(std::move(converted));
  }

  std::shared_ptr<const Surroundings<T>> outer_;
  std::shared_ptr<Surroundings<Inner>> own_;
  std::shared_ptr<const MatrixBase<T>> system_;  // if the matrix is only to precondition from
  std::shared_ptr<MatrixBase<Inner>> system_copy_;
  std::shared_ptr<MatrixBase<Inner>> copy_;
  std::shared_ptr<const NearNullSpace<T>> near_null_space_;  // that the copy's was made from
  double scale_ = 1;                                         // of the copy
  PreconditionerPointer<Inner> inner_;
  mutable Vector<Inner> x_;
  mutable Vector<Inner> y_;
  Buffer<double> x_scale_;
};

}  // namespace

template <class T>
PreconditionerPointer<T> in_other_precision(PreconditionerPointer<OtherPrecision<T>> inner,
                                            std::shared_ptr<const Surroundings<T>> outer,
                                            std::shared_ptr<Surroundings<OtherPrecision<T>>> own) {
  return std::make_unique<Converted<T>>(std::move(inner), std::move(outer), std::move(own));
}

KRAIT_INSTANTIATE_FUNCTION(in_other_precision)

}  // namespace krait::detail

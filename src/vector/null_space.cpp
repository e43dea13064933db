#include "vector/null_space.hpp"

#include <cmath>
#include <vector>

#include "core/errors.hpp"
#include "vector/vector.hpp"

namespace krait::detail {

template <class T>
NullSpace<T>::NullSpace(const RowLayout& layout, std::span<const Vector<T>> vectors)
    : count_(static_cast<int>(vectors.size())),
      basis_(layout, count_),
      parts_(device_of(layout), count_) {
  for (int j = 0; j < count_; ++j) {
    require_layout(vectors[j].layout(), layout, "a vector of the null space");
    basis_[j] = vectors[j];
    remove_first(j, basis_[j]);
    remove_first(j, basis_[j]);  // once is not enough for nearly parallel vectors
    const Real<T> rest = basis_[j].norm();
    if (!(rest > 100 * epsilon<T> * vectors[j].norm())) {
      reject("vector {} of the null space is zero, not finite, or a combination of those before it",
             j);
    }
    basis_[j].scale(1 / rest);
  }
}

template <class T>
void NullSpace<T>::remove_first(int count, Vector<T>& x) const {
  if (count == 0) return;
  basis_.dot({0, count}, x, parts_.data());
  basis_.subtract_from(x, {0, count}, parts_.data(), nullptr);
}

template <class T>
void NullSpace<T>::copy_the_rest(const Vector<T>& b, Vector<T>& rest) const {
  rest = b;
  remove_from(rest);
  remove_from(rest);  // the first time leaves the rounding of a large part
  if (rest.norm() < 10 * epsilon<T> * b.norm()) rest.fill(T{});
}

template <class T>
double NullSpace<T>::size_of_part(const Vector<T>& x) const {
  double size = 0;
  for (int j = 0; j < count_; ++j) size = std::hypot(size, magnitude(x.dot(basis_[j])));
  return size;
}

template <class T>
std::vector<Vector<T>> NullSpace<T>::vectors() const {
  std::vector<Vector<T>> copies;
  copies.reserve(count_);
  for (int j = 0; j < count_; ++j) copies.push_back(basis_[j]);
  return copies;
}

template <class T>
std::shared_ptr<const NullSpace<T>> NullSpace<T>::conjugated() const {
  std::vector<Vector<T>> conjugates = vectors();
  for (Vector<T>& vector : conjugates) take_conjugates(vector);
  return std::make_shared<const NullSpace>(layout(), conjugates);
}

KRAIT_INSTANTIATE_CLASS(NullSpace)

}  // namespace krait::detail

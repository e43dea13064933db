#include "matrix/picked_matrix.hpp"

#include "backend/for_each.hpp"
#include "vector/layout.hpp"

namespace krait::detail {

template <class T>
void PickedMatrix<T>::load(const T* values, Index count, const T* more) {
  const Index* sources = sources_.data();
  T* picked = writing(matrix_->values());
  for_each(device_of(matrix_->shape().rows), sources_.count(),
           [=] KRAIT_HOST_DEVICE(IndexRange entries) {
             for (const Index p : entries) {
               const Index source = sources[p];
               if (source == Picking::zero) {
                 picked[p] = T{};
               } else {
                 picked[p] = source < count ? values[source] : more[source - count];
               }
             }
           });
}

#define KRAIT_INSTANTIATE(T) template class PickedMatrix<T>;
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail

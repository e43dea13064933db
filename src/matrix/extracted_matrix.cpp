#include "matrix/extracted_matrix.hpp"

#include "backend/for_each.hpp"
#include "vector/layout.hpp"

namespace krait::detail {

template <class T>
void ExtractedMatrix<T>::load(const T* values, Index count, const T* more) {
  const Index* sources = sources_.data();
  T* picked = writing(matrix_->values());
  for_each(device_of(matrix_->shape().rows), sources_.count(),
           [=] KRAIT_HOST_DEVICE(IndexRange entries) {
             for (const Index p : entries) {
               const Index source = sources[p];
               if (source == Extraction::zero) {
                 picked[p] = T{};
               } else {
                 picked[p] = source < count ? values[source] : more[source - count];
               }
             }
           });
}

#define KRAIT_INSTANTIATE(T) template class ExtractedMatrix<T>;
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail

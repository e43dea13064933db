#include "precond/decoupling.hpp"

#include "backend/event.hpp"
#include "backend/team.hpp"
#include "precond/pbjacobi.hpp"

namespace krait::detail {

template <class T>
Decoupling<T>::Decoupling(const CellMatrix<T>& coupled)
    : coupled_(&coupled),
      matrix_(std::make_shared<SparseMatrix<T>>(coupled.whole().shared_pattern())),
      inversion_(matrix_->shape().rows, coupled.size()),
      inverses_(coupled.device(), std::size_t{1} * matrix_->pattern().rows() * coupled.size()) {}

template <class T>
void Decoupling<T>::update() {
  Device& device = coupled_->device();
  const int size = coupled_->size();
  const double entries = matrix_->pattern().entries();
  const Event event(device, "MatDecouple", flops_of<T>(2 * entries * size),
                    bytes_of<T>((2 * entries) + (3.0 * inverses_.count())));
  const CellRows<T, int> a = coupled_->rows(size);
  const SmallBlock<T> inverses{inverses_.data(), size};
  const CellInversion::OnDevice invert = inversion_.on_device();
  for_each(device, a.cells.rows, [=] KRAIT_HOST_DEVICE(IndexRange cells) {
    for (const Index cell : cells) {
      a.load_diagonal(cell, inverses[cell]);
      invert(cell, inverses[cell]);
    }
  });

  T* values = writing(matrix_->values());
  for_each_in_teams(device, a.cells.rows, matrix_->pattern().mean_length(),
                    [=] KRAIT_HOST_DEVICE(Index cell, Team team) {
                      const Index first = a.cells.begins[cell] * size * size;
                      const Index length = (a.cells.ends[cell] - a.cells.begins[cell]) * size;
                      for (Index p = first + team.member; p < first + length; p += team.size) {
                        for (int i = 0; i < size; ++i) {
                          values[p + (i * length)] =
                              inverses[cell].row_times(i, a.values + p, length);
                        }
                      }
                    });
}

template <class T>
void Decoupling<T>::apply(const Vector<T>& b, Vector<T>& decoupled) const {
  multiply_blocks(inverses_.data(), coupled_->size(), b, decoupled);
}

KRAIT_INSTANTIATE_CLASS(Decoupling)

}  // namespace krait::detail

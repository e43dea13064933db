// A ball grows around one row, by a layer of neighbours at a time. Its last layer separates it from
// the rest, and would become a dense block of the factors. In a plane that block has about as many
// entries as the ball, whatever the radius. In space it outgrows the ball.

#include "matrix/separators.hpp"

#include "backend/indices.hpp"
#include "vector/vector.hpp"

namespace krait::detail {
namespace {

/// The first row from the middle of the matrix on that is coupled to another, as a vector with a 1.
template <class T>
Vector<T> centre_of_ball(const SparseMatrix<T>& matrix) {
  const RowLayout& layout = matrix.shape().rows;
  const SparseRows<T> a = matrix.rows();
  const GlobalIndex middle = (layout.size() / 2) - layout.first_row();
  const First centre = find_first(device_of(layout), a.rows, [=] KRAIT_HOST_DEVICE(Index row) {
    return middle >= 0 && row >= middle && !stands_alone(a, row, 1);
  });
  const Index own = centre.found() ? centre.index : -1;
  Vector<T> ball = work_vector<T>(layout);
  T* mark = writing(ball);
  for_each(device_of(layout), a.rows, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    for (const Index row : rows) mark[row] = row == own ? T{1} : T{};
  });
  return ball;
}

/// Marks the rows that are coupled to the ball, and returns how many are new.
template <class T>
GlobalIndex add_layer(const SparseMatrix<T>& matrix, Vector<T>& ball, Vector<T>& work) {
  const RowLayout& layout = ball.layout();
  matrix.apply_magnitudes(&ball, work);
  const T* coupling = reading(work);
  T* mark = updating(ball);
  const auto own = reduce<GlobalIndex>(device_of(layout), layout.local_size(),
                                       [=] KRAIT_HOST_DEVICE(IndexRange rows) {
                                         GlobalIndex added = 0;
                                         for (const Index row : rows) {
                                           if (mark[row] != T{} || coupling[row] == T{}) continue;
                                           mark[row] = T{1};
                                           ++added;
                                         }
                                         return added;
                                       });
  return runtime_of(layout).communicator->total(own);
}

}  // namespace

template <class T>
bool has_small_separators(const SparseMatrix<T>& matrix) {
  constexpr int most_layers = 32;
  // The block had up to 3.5 times the ball's entries in eight plane problems, and from 7 times in
  // flows in space with ten cells a side.
  constexpr double most_ratio = 6;
  const auto rows = static_cast<double>(matrix.shape().rows.size());
  const double mean_length = static_cast<double>(matrix.pattern().total_entries) / rows;
  Vector<T> ball = centre_of_ball(matrix);
  Vector<T> work = work_vector<T>(ball.layout());
  double volume = 1;
  for (int radius = 1; radius <= most_layers && 2 * volume < rows; ++radius) {
    const auto layer = static_cast<double>(add_layer(matrix, ball, work));
    volume += layer;
    if (layer == 0 || layer * layer > most_ratio * mean_length * volume) return false;
  }
  return true;
}

KRAIT_INSTANTIATE_FUNCTION(has_small_separators)

}  // namespace krait::detail

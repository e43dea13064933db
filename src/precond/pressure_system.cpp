#include "precond/pressure_system.hpp"

#include <algorithm>
#include <cmath>

#include "backend/event.hpp"
#include "backend/team.hpp"
#include "vector/passes.hpp"

namespace krait::detail {
namespace {

/// A cell's weights are the pressure's row of a block's inverse, and so cancel the block's other
/// columns. The largest gets size 1, so that the rows keep their scale.
///
/// For quasi-IMPES the block is the diagonal one. True IMPES wants the derivatives of what the cell
/// stores. A flux leaves one cell and enters another, so those are what remains in the sum of the
/// cell's column of blocks (Scheichl, Masson and Wendebourg, 2003).
template <class T, class Size>
struct FindWeights {
  CellRows<T, Size> a;
  int pressure;
  bool are_ones;
  const T* column_sums;  // null for quasi-IMPES
  Real<T> noise;         // below this fraction of the diagonal block, a sum may be only rounding
  SmallBlock<T, Size> room;
  CellInversion::OnDevice invert;
  T* weights;

  KRAIT_HOST_DEVICE void operator()(IndexRange cells) const {
    for (const Index cell : cells) {
      const SmallBlock<T, Size> block = room[cell];
      T* weight = weights + (cell * a.size);
      for (int i = 0; i < a.size; ++i) weight[i] = T{1};
      if (are_ones) continue;
      a.load_diagonal(cell, block);
      if (column_sums != nullptr) take_storage(column_sums + (cell * a.size * a.size), block);
      if (!invert(cell, block)) continue;
      const Real<T> scale = 1 / largest(&block(pressure, 0), 1);
      for (int i = 0; i < a.size; ++i) weight[i] = block(pressure, i) * scale;
    }
  }

  /// The pressure's column stays, since an incompressible fluid stores nothing by its pressure.
  KRAIT_HOST_DEVICE void take_storage(const T* sums, SmallBlock<T, Size> block) const {
    for (int j = 0; j < a.size; ++j) {
      if (j == pressure || largest(sums + j, a.size) <= noise * largest(&block(0, j), a.size))
        continue;
      for (int i = 0; i < a.size; ++i) block(i, j) = sums[(i * a.size) + j];
    }
  }

  /// In a row or a column of a block.
  KRAIT_HOST_DEVICE Real<T> largest(const T* first, int stride) const {
    Real<T> most = 0;
    for (int k = 0; k < a.size; ++k) most = std::max(most, magnitude(first[k * stride]));
    return most;
  }
};

template <class T, class Size>
struct TakePressureColumns {
  CellRows<T, Size> a;
  int pressure;
  const T* weights;
  T* columns;
  T* combined;

  KRAIT_HOST_DEVICE void operator()(Index cell, Team team) const {
    for (Index q = a.cells.begins[cell] + team.member; q < a.cells.ends[cell]; q += team.size) {
      T sum{};
      for (int i = 0; i < a.size; ++i) {
        const T entry = a(cell, q, i, pressure);
        columns[(q * a.size) + i] = entry;
        sum += weights[(cell * a.size) + i] * entry;
      }
      combined[q] = sum;
    }
  }
};

template <class T, class Size>
struct SubtractPressureColumns {
  RowPattern cells;
  Size size;
  const T* columns;
  ByColumn<T> pressures;
  const T* b;
  T* r;

  KRAIT_HOST_DEVICE void operator()(IndexRange rows) const {
    for (const Index row : rows) {
      const Index cell = row / size;
      const T* entries = columns + (row % size);
      T rest = b[row];
      for (Index q = cells.begins[cell]; q < cells.ends[cell]; ++q)
        rest -= entries[q * size] * pressures[cells.columns[q]];
      r[row] = rest;
    }
  }
};

}  // namespace

template <class T>
PressureSystem<T>::PressureSystem(const CellMatrix<T>& whole, int pressure, Weighting weighting)
    : whole_(&whole),
      pressure_(pressure),
      weighting_(weighting),
      rows_(subset_of_fields(whole.whole().shape().rows, whole.size(), {pressure})),
      matrix_(std::make_shared<SparseMatrix<T>>(whole.pattern_of_cells(rows_.layout()))),
      lookup_(matrix_->pattern()),
      inversion_(whole.whole().shape().rows, whole.size()),
      room_(whole.device(), std::size_t{1} * whole.whole().pattern().rows() * whole.size()),
      weights_(whole.device(), whole.whole().pattern().rows()),
      columns_(whole.device(), std::size_t{1} * whole.blocks() * whole.size()) {
  if (weighting == Weighting::true_impes)
    column_sums_.emplace(matrix_->shared_pattern(), whole.size());
}

template <class T>
void PressureSystem<T>::set_weights() {
  const T* sums = column_sums_ ? column_sums_->of(*whole_) : nullptr;
  const double entries = room_.count();
  const Event event(whole_->device(), "PCCPRWeights", flops_of<T>(2 * entries * whole_->size()),
                    bytes_of<T>(4 * entries));
  with_block_size(whole_->size(), [&]<class Size>(Size size) {
    for_each(whole_->device(), whole_->cells().rows,
             FindWeights<T, Size>{whole_->rows(size),
                                  pressure_,
                                  weighting_ == Weighting::sum,
                                  sums,
                                  static_cast<Real<T>>(std::sqrt(epsilon<T>)),
                                  {room_.data(), size},
                                  inversion_.on_device(),
                                  weights_.data()});
  });
}

template <class T>
void PressureSystem<T>::update() {
  set_weights();
  const double entries = columns_.count();
  const Event event(whole_->device(), "PCCPRPressure", flops_of<T>(2 * entries),
                    bytes_of<T>((entries * (whole_->size() + 1)) + whole_->blocks()));
  with_block_size(whole_->size(), [&]<class Size>(Size size) {
    for_each_in_teams(whole_->device(), whole_->cells().rows, matrix_->pattern().mean_length(),
                      TakePressureColumns<T, Size>{whole_->rows(size), pressure_, weights_.data(),
                                                   columns_.data(), writing(matrix_->values())});
  });
}

template <class T>
void PressureSystem<T>::combine(const Vector<T>& b, Vector<T>& combined) const {
  const int size = whole_->size();
  const T* weights = weights_.data();
  const T* terms = reading(b);
  T* sums = writing(combined);
  pass(combined, {"PCCPRCombine", 2.0 * size, (2.0 * size) + 1},
       [=] KRAIT_HOST_DEVICE(IndexRange cells) {
         for (const Index cell : cells) {
           T sum{};
           for (Index row = cell * size; row < (cell + 1) * size; ++row)
             sum += weights[row] * terms[row];
           sums[cell] = sum;
         }
       });
}

template <class T>
void PressureSystem<T>::residual(const Vector<T>& b, const Vector<T>& pressures, Vector<T>& r) {
  const ByColumn<T> by_column = lookup_.of(reading(pressures));
  const double length = matrix_->pattern().mean_length();
  with_block_size(whole_->size(), [&]<class Size>(Size size) {
    pass(r, {"PCCPRResidual", 2 * length, length + 3},
         SubtractPressureColumns<T, Size>{whole_->cells(), size, columns_.data(), by_column,
                                          reading(b), writing(r)});
  });
}

template <class T>
void PressureSystem<T>::add_to(const Vector<T>& pressures, Vector<T>& x) const {
  const int size = whole_->size();
  const int pressure = pressure_;
  const T* terms = reading(pressures);
  T* sums = updating(x);
  pass(pressures, {"PCCPRAdd", 1, (2.0 * size) + 1}, [=] KRAIT_HOST_DEVICE(IndexRange cells) {
    for (const Index cell : cells) sums[(cell * size) + pressure] += terms[cell];
  });
}

KRAIT_INSTANTIATE_CLASS(PressureSystem)

}  // namespace krait::detail

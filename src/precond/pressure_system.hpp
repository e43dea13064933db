#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "matrix/column_sums.hpp"
#include "vector/index_set.hpp"

namespace krait::detail {

/// Which weights combine a cell's equations into one for its pressure.
enum class Weighting : std::uint8_t {
  true_impes,   ///< Those that cancel the other unknowns in what the cell stores
  quasi_impes,  ///< Those that cancel the other unknowns in the cell's diagonal block
  sum           ///< Ones
};

/// The first stage of cpr: an equation for each cell, in the pressures alone. Only the constructor
/// allocates, or waits for the device. All ranks must call each function together.
template <class T>
class PressureSystem {
 public:
  /// `whole` must outlive it.
  PressureSystem(const CellMatrix<T>& whole, int pressure, Weighting weighting);

  /// Takes the whole matrix's present values.
  void update();

  const IndexSet& rows() const { return rows_; }
  const SparseMatrix<T>& matrix() const { return *matrix_; }

  /// The weighted sums of b.
  void combine(const Vector<T>& b, Vector<T>& combined) const;

  /// r = b - A x, for an x that has only these pressures.
  void residual(const Vector<T>& b, const Vector<T>& pressures, Vector<T>& r);

  void add_to(const Vector<T>& pressures, Vector<T>& x) const;

 private:
  void set_weights();

  const CellMatrix<T>* whole_;
  int pressure_;
  Weighting weighting_;
  IndexSet rows_;
  std::shared_ptr<SparseMatrix<T>> matrix_;
  ColumnLookup<T> lookup_;
  std::optional<ColumnSums<T>> column_sums_;
  CellInversion inversion_;
  Buffer<T> room_;     // a block for each cell
  Buffer<T> weights_;  // of each row
  Buffer<T> columns_;  // the pressure's column of each block
};

}  // namespace krait::detail

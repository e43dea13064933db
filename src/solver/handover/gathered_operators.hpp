#pragma once

#include <list>
#include <map>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "solver/handover/gathered_matrix.hpp"
#include "solver/operators.hpp"

namespace krait::detail {

/// The owners' copies of a solver's layouts and operators. All ranks must call each function
/// together.
template <class T>
class GatheredOperators {
 public:
  explicit GatheredOperators(const Shape& shape);

  /// False if the operators call the program's code on each rank's own rows, or are too large.
  static bool is_possible(const Operators<T>& operators);

  const GatheredLayout& rows() const { return *rows_; }
  const GatheredLayout& columns() const { return *columns_; }

  /// Copies of `given`, for the owner. Those that were made for the same objects stay the same.
  Operators<T> copies_of(const Operators<T>& given);

  /// Lets go of the copies that `given` does not need.
  void keep_only(const Operators<T>& given);

  /// Gathers the values that have changed.
  void refresh();

  /// Vectors for the owner to gather into. Empty on other ranks.
  std::vector<Vector<T>> make_vectors(const GatheredLayout& layout, std::size_t count) const;

  /// `whole` is from make_vectors().
  void gather(const GatheredLayout& layout, std::span<const Vector<T>> own,
              std::span<Vector<T>> whole) const;
  void scatter(const GatheredLayout& layout, std::span<const Vector<T>> whole,
               std::span<Vector<T>> own) const;

 private:
  /// The owner's copy of each of the program's objects.
  template <class Object>
  using Copies = std::map<std::shared_ptr<const Object>, std::shared_ptr<const Object>>;

  const GatheredLayout& gathered(const RowLayout& spread);
  std::shared_ptr<const MatrixBase<T>> copy_of(const std::shared_ptr<const MatrixBase<T>>& matrix);
  std::shared_ptr<const Vector<T>> copy_of(const std::shared_ptr<const Vector<T>>& coordinates);
  std::shared_ptr<const NullSpace<T>> copy_of(const std::shared_ptr<const NullSpace<T>>& space,
                                              const GatheredLayout& layout);
  std::shared_ptr<const std::vector<Field>> copy_of(
      const std::shared_ptr<const std::vector<Field>>& fields);
  std::shared_ptr<const Linearization<T>> copy_of(
      const std::shared_ptr<const Linearization<T>>& linearization);

  Shape shape_;  // first, since it keeps the device alive
  RankGroup* group_;
  std::shared_ptr<Runtime> owners_;  // null on other ranks
  std::shared_ptr<GatheredLayout> rows_;
  std::shared_ptr<GatheredLayout> columns_;
  std::list<std::pair<RowLayout, GatheredLayout>> others_;  // of a mesh's edges and vertices

  std::list<GatheredMatrix<T>> matrices_;  // in the same order on all ranks
  Copies<NullSpace<T>> null_spaces_;
  Copies<std::vector<Field>> fields_;
  Copies<Vector<T>> coordinates_;
  std::shared_ptr<const Linearization<T>> linearization_;
  std::shared_ptr<Linearization<T>> owners_linearization_;
  std::vector<Vector<T>> linearized_at_;
};

}  // namespace krait::detail

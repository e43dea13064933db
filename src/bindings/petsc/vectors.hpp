#pragma once

// PETSc's vectors, as Krait takes them.

#include <petscmat.h>

#include <algorithm>
#include <span>
#include <type_traits>
#include <vector>

#include <krait/vector.hpp>

#include "errors.hpp"

namespace krait::petsc {

/// A vector's entries on the host, for a scope. With a const `Entry` they are only read.
template <class Entry>
class Entries {
 public:
  explicit Entries(Vec vector) : vector_(vector) {
    check(VecGetLocalSize(vector, &size_));
    if constexpr (std::is_const_v<Entry>) {
      check(VecGetArrayRead(vector, &data_));
    } else {
      check(VecGetArray(vector, &data_));
    }
  }
  Entries(const Entries&) = delete;
  Entries& operator=(const Entries&) = delete;

  ~Entries() {
    if constexpr (std::is_const_v<Entry>) {
      static_cast<void>(VecRestoreArrayRead(vector_, &data_));
    } else {
      static_cast<void>(VecRestoreArray(vector_, &data_));
    }
  }

  std::span<Entry> span() const { return {data_, static_cast<std::size_t>(size_)}; }

 private:
  Vec vector_;
  Entry* data_ = nullptr;
  PetscInt size_ = 0;
};

inline void copy(Vec from, Vector<PetscScalar>& to) {
  std::ranges::copy(Entries<const PetscScalar>(from).span(), to.write().data());
}

inline void copy(const Vector<PetscScalar>& from, Vec to) {
  std::ranges::copy(from.read(), Entries<PetscScalar>(to).span().data());
}

/// Follows the null space, of any kind, that a matrix has.
class WatchedSpace {
 public:
  /// Calls `set` with its vectors if it is not the one last seen.
  template <class Set>
  void update(MatNullSpace space, const RowLayout& layout, const Set& set) {
    PetscObjectId id = 0;
    if (space != nullptr) check(PetscObjectGetId(as_object(space), &id));
    if (id == id_) return;
    set(vectors_of(space, layout));
    id_ = id;
  }

 private:
  static std::vector<Vector<PetscScalar>> vectors_of(MatNullSpace space, const RowLayout& layout) {
    std::vector<Vector<PetscScalar>> vectors;
    if (space == nullptr) return vectors;
    PetscBool has_constant = PETSC_FALSE;
    PetscInt count = 0;
    const Vec* given = nullptr;
    check(MatNullSpaceGetVecs(space, &has_constant, &count, &given));
    if (has_constant == PETSC_TRUE) vectors.emplace_back(layout, 1);
    for (Vec vector : std::span(given, count)) copy(vector, vectors.emplace_back(layout));
    if (vectors.empty()) {
      throw Error(Error::Kind::bad_input,
                  "a null space must be given as vectors or as the constant");
    }
    return vectors;
  }

  PetscObjectId id_ = 0;
};

}  // namespace krait::petsc

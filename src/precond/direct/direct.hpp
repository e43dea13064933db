#pragma once

// The parts of -pc_type lu, cholesky and qr.

#include <cstdint>
#include <memory>
#include <string>

#include <krait/error.hpp>

#include "core/errors.hpp"
#include "core/partition.hpp"
#include "precond/arguments.hpp"

namespace krait::detail {

inline constexpr GlobalIndex most_dense_rows = 46'159;
static_assert(most_dense_rows * most_dense_rows <= max_local_count);

enum class DirectLibrary : std::uint8_t {
  cudss,
  mumps_across_ranks,
  klu_for_little_fill,
  mumps,
  klu,
  dense
};

inline bool is_klu(DirectLibrary library) {
  return library == DirectLibrary::klu_for_little_fill || library == DirectLibrary::klu;
}

inline const char* name_of(DirectLibrary library) {
  if (is_klu(library)) return "KLU";
  if (library == DirectLibrary::dense) return "dense";
  return library == DirectLibrary::cudss ? "cuDSS" : "MUMPS";
}

template <class T>
struct DirectSettings {
  /// Whether a zero pivot is replaced, which fixes one unknown of a consistent system.
  bool may_be_singular() const { return shifts || surroundings->null_space != nullptr; }

  /// Throws that error again, with what the user can do about it.
  [[noreturn]] void fail_at_pivot(const std::string& what) const {
    if (may_be_singular()) fail(Error::Kind::zero_pivot, "{}", what);
    fail(Error::Kind::zero_pivot,
         "{0}. If it is meant to be so, use -{1}pc_type lu -{1}pc_factor_shift_type nonzero, or "
         "give its null space",
         what, prefix);
  }

  std::string type;
  std::string prefix;
  bool shifts;
  bool inverts;
  bool is_repeatable;
  std::shared_ptr<const Surroundings<T>> surroundings;
};

/// What set-up throws if a library does not suit this matrix, as when its pivots are too poor, and
/// another may do.
class UnsuitedLibrary : public Error {
 public:
  explicit UnsuitedLibrary(const std::string& message) : Error(Kind::zero_pivot, message) {}
};

/// Each rank factors a dense copy of the whole matrix.
template <class T>
PreconditionerPointer<T> make_dense_direct(const Shape& shape, const DirectSettings<T>& settings);

/// The library must be available on all ranks.
template <class T>
PreconditionerPointer<T> make_sparse_direct(const Shape& shape, const DirectSettings<T>& settings,
                                            DirectLibrary library);

}  // namespace krait::detail

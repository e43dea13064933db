#pragma once

// Moves entries between dense blocks, which may be transposed or reversed. No arithmetic.

#include <limits>
#include <type_traits>

#include "backend/dense_kernels.hpp"

namespace krait::detail {

/// Which entries a copy takes, and how.
struct Taken {
  static constexpr Index all = std::numeric_limits<Index>::max();

  Index below = all;  // the diagonals under the main one
  Index above = all;
  bool conjugated = false;
  bool ones_on_diagonal = false;  // in place of the entries there
};

/// Sets all of `to`: to zero where `from` has no entry, or none that is taken.
template <class T>
void copy_block(Device& device, std::type_identity_t<DenseBlock<const T>> from, DenseBlock<T> to,
                Taken taken = {});

template <class T>
void set_to_zero(Device& device, DenseBlock<T> block) {
  copy_block(device, {}, block);
}

template <class T>
void set_to_identity(Device& device, DenseBlock<T> block) {
  copy_block(device, {}, block, {.ones_on_diagonal = true});
}

}  // namespace krait::detail

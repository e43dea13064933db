#pragma once

#include "precond/arguments.hpp"

namespace krait::detail {

/// `inner`, on a copy of the matrix that is made of whole blocks, if the matrix itself lacks only a
/// few zeros or the block size. `given_size` is that of -mat_block_size, or 0.
template <class T>
PreconditionerPointer<T> in_whole_blocks(PreconditionerPointer<T> inner, int given_size);

}  // namespace krait::detail

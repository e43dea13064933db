#pragma once

#include <krait/vector.hpp>

namespace krait::detail {

/// Multiplies by a block-diagonal matrix, whose `blocks` are on the device, each stored by rows.
template <class T>
void multiply_blocks(const T* blocks, int size, const Vector<T>& input, Vector<T>& output);

}  // namespace krait::detail

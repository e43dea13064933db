#pragma once

#include <krait/grid.hpp>

#include "grid/grid.hpp"
#include "vector/halo.hpp"

namespace krait::detail {

template <class T>
struct EquationsState {
  Grid grid;  // first, since it keeps the device alive
  CompiledEquations<T> compiled;
  Halo<T> halo;
};

}  // namespace krait::detail

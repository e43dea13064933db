#pragma once

#include "support/reference.hpp"

namespace krait::test {

/// The 7-point Laplacian. From a side of 21 on, MUMPS is given METIS's ordering for it.
inline Triplets cube(int side) {
  Triplets a{.height = side * side * side, .width = side * side * side};
  for (int row = 0; row < a.height; ++row) {
    a.add(row, row, 6);
    for (const int stride : {1, side, side * side}) {
      if (row / stride % side == 0) continue;
      a.add(row, row - stride, -1);
      a.add(row - stride, row, -1);
    }
  }
  return a;
}

}  // namespace krait::test

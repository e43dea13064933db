#pragma once

#include "arrays.hpp"

namespace krait::python {

/// A matrix in CSR, or a pair of Python functions.
struct AnyMatrix {
  template <class T>
  struct Of {
    std::shared_ptr<const Operator<T>> map;
    CsrMatrix<T>* stored = nullptr;  // `map`, if it is
  };

  std::shared_ptr<Session> session;  // first, since it must end last
  ForAnyScalar<Of> typed;
};

void bind_matrix(nb::module_& module);

}  // namespace krait::python

#pragma once

#include "session.hpp"

namespace krait::python {

void bind_eigen_solver(nb::module_& module);

}  // namespace krait::python

#pragma once

#include "session.hpp"

namespace krait::python {

void bind_solvers(nb::module_& module);

}  // namespace krait::python

#pragma once

#include <string_view>

#include "precond/arguments.hpp"

namespace krait::detail {

/// A preconditioner of the local block, on rows in the order that `option` names.
template <class T>
PreconditionerPointer<T> with_ordering(const PreconditionerArguments<T>& arguments,
                                       std::string_view option,
                                       const PreconditionerFactory<T>& make);

}  // namespace krait::detail

#pragma once

#include <string>
#include <string_view>

#include "precond/arguments.hpp"

namespace krait::detail {

struct Ordering {
  std::string name;
  bool matches = false;  // whether rows first move so as to put large entries on the diagonal
};

std::string read_ordering(const Options& options, std::string_view option);

/// A preconditioner of the local block, on its rows in that order.
template <class T>
PreconditionerPointer<T> with_ordering(const PreconditionerArguments<T>& arguments,
                                       const Ordering& ordering,
                                       const PreconditionerFactory<T>& make);

}  // namespace krait::detail

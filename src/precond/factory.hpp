#pragma once

#include <memory>
#include <string>

#include "precond/arguments.hpp"

namespace krait::detail {

template <class T>
struct PreconditionerChoice {
  std::string type;
  PreconditionerPointer<T> preconditioner;
};

/// What -pc_type and -pc_precision ask for. `shell` is the program's own, if it has given one.
template <class T>
PreconditionerChoice<T> choose_preconditioner(const PreconditionerArguments<T>& arguments,
                                              std::shared_ptr<Preconditioner<T>> shell);

}  // namespace krait::detail

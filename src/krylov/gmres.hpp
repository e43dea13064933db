#pragma once

#include <memory>

#include "krylov/method.hpp"

namespace krait::detail {

template <class T>
std::unique_ptr<Method<T>> make_gmres(const Options& options, const Tolerances& tolerances);

}  // namespace krait::detail

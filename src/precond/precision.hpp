#pragma once

#include "precond/arguments.hpp"

namespace krait::detail {

/// `inner`, on copies of the matrix and of each vector in its own precision. If it has
/// surroundings, they are kept as a copy of the outer ones.
template <class T>
PreconditionerPointer<T> in_other_precision(
    PreconditionerPointer<OtherPrecision<T>> inner,
    std::shared_ptr<const Surroundings<T>> outer = {},
    std::shared_ptr<Surroundings<OtherPrecision<T>>> own = {});

/// `single` is direct. Where refining its solves would not converge, `full` takes its place.
template <class T>
PreconditionerPointer<T> with_fallback(PreconditionerPointer<T> single,
                                       PreconditionerPointer<T> full);

}  // namespace krait::detail

#pragma once

// The methods that carry up to `size` vectors from each solve to the next.

#include <memory>

#include "krylov/method.hpp"

namespace krait::detail {

/// `cg` is the plain method, for a Hermitian matrix.
template <class T>
std::unique_ptr<Method<T>> make_deflated_cg(std::unique_ptr<Method<T>> cg, int size);

template <class T>
std::unique_ptr<Method<T>> make_gcro_dr(const Options& options, const MethodDefaults& defaults,
                                        Side side, int size);

inline void describe_recycling(Section& section, int count, int size) {
  section.say("recycling {recycle/vectors} of at most {recycle/size} vectors\n", count, size);
}

}  // namespace krait::detail

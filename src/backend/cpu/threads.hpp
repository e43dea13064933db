#pragma once

#include <functional>

namespace krait::detail {

/// Runs work(0) up to work(parts - 1) on a team of OpenMP's threads, and passes on an exception.
/// This also works in the child of a fork.
void run_on_threads(int threads, int parts, const std::function<void(int part)>& work);

}  // namespace krait::detail

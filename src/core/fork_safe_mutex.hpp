#pragma once

#include <pthread.h>

#include <mutex>

namespace krait::detail {

/// One mutex for each `Tag`, which fork() waits for. A plain mutex that another thread holds at a
/// fork stays locked in the child for ever. Hold only one of these at a time.
template <class Tag>
std::mutex& fork_safe_mutex() {
  static std::mutex mutex;
  [[maybe_unused]] static const int registered =
      pthread_atfork([] { mutex.lock(); }, [] { mutex.unlock(); }, [] { mutex.unlock(); });
  return mutex;
}

}  // namespace krait::detail

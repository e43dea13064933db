#pragma once

#include <array>
#include <csignal>
#include <cstdlib>

namespace krait::detail {

/// Keeps METIS's calls on this thread away from the state of the process, for a scope.
///
/// METIS seeds and draws from rand(), and reports its errors to itself by raising SIGABRT or
/// SIGTERM, for which it installs handlers. Saving and restoring would not hide that from the
/// program's other threads. So METIS is bound to stand-ins for those functions, which use the
/// thread's sandbox. Outside a sandbox they call the C library, so a program's own use of METIS is
/// unchanged.
class MetisSandbox {
 public:
  MetisSandbox();
  MetisSandbox(const MetisSandbox&) = delete;
  MetisSandbox& operator=(const MetisSandbox&) = delete;
  ~MetisSandbox();

 private:
  struct StandIns;

  random_data generator_{};
  alignas(int) std::array<char, 128> generator_state_{};  // as large as rand()'s, for its sequence
  std::array<sighandler_t, NSIG> handlers_{};
};

}  // namespace krait::detail

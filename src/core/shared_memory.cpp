#include "core/shared_memory.hpp"

#include <linux/futex.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <system_error>
#include <thread>
#include <utility>

#include "core/errors.hpp"

namespace krait::detail {

SharedMemory::SharedMemory(Communicator& ranks, std::size_t bytes) : size_(bytes) {
  const auto require = [&](bool has_worked) {
    if (has_worked) return;
    fail(Error::Kind::communication, "{} of shared memory can't be had: {}",
         readable_bytes(static_cast<double>(bytes)), std::generic_category().message(errno));
  };
  int id = -1;
  // A removed segment lasts until its last rank detaches or dies.
  const auto remove = [](const int* made) { shmctl(*made, IPC_RMID, nullptr); };
  const std::unique_ptr<int, decltype(remove)> at_exit(ranks.rank() == 0 ? &id : nullptr, remove);
  ranks.share_errors([&] {
    if (ranks.rank() == 0) {
      id = shmget(IPC_PRIVATE, bytes, 0600);
      require(id >= 0);
    }
    void* first = shmat(ranks.from_first(id), nullptr, 0);
    require(reinterpret_cast<std::intptr_t>(first) != -1);
    first_.reset(static_cast<std::byte*>(first));
  });
}

void SharedMemory::Detach::operator()(std::byte* first) const { shmdt(first); }

void SleepingBarrier::wait(int ranks, const std::function<void()>& stir) {
  const std::uint32_t round = round_;
  if (std::cmp_equal(++arrived_, ranks)) {
    arrived_ = 0;
    ++round_;
    if (sleepers_ > 0) syscall(SYS_futex, &round_, FUTEX_WAKE, ranks);
    return;
  }

  // Waking takes about as long as this, so a shorter wait is not worth a sleep.
  const auto drowsy = std::chrono::steady_clock::now() + std::chrono::microseconds(200);
  while (round_ == round && std::chrono::steady_clock::now() < drowsy) std::this_thread::yield();

  // std::atomic's own wait() is not woken from another process.
  constexpr timespec nap{.tv_sec = 0, .tv_nsec = 20'000'000};
  while (round_ == round) {
    ++sleepers_;
    syscall(SYS_futex, &round_, FUTEX_WAIT, round, &nap);
    --sleepers_;
    if (round_ == round) stir();
  }
}

}  // namespace krait::detail

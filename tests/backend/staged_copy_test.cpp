#include "backend/cuda/staged_copy.hpp"

#include <algorithm>
#include <cstring>
#include <deque>
#include <stdexcept>
#include <vector>

#include <gtest/gtest.h>

namespace krait::test {
namespace {

using detail::StagingRing;

/// Copies as early or as late as a real engine may, so that a slot used out of turn shows.
class MockEngine final : public detail::CopyEngine {
 public:
  explicit MockEngine(bool is_late) : is_late_(is_late) {}

  void start(int slot, Memory /*to*/, void* target, const void* source,
             std::size_t bytes) override {
    if (starts_left-- == 0) throw std::runtime_error("the engine has failed");
    queue_.push_back({slot, target, source, bytes});
    if (!is_late_) finish();
  }

  void wait(int slot) override {
    while (std::ranges::count(queue_, slot, &Job::slot) > 0) run_one();
  }

  void finish() {
    while (!queue_.empty()) run_one();
  }

  int starts_left = -1;

 private:
  struct Job {
    int slot;
    void* target;
    const void* source;
    std::size_t bytes;
  };

  void run_one() {
    std::memcpy(queue_.front().target, queue_.front().source, queue_.front().bytes);
    queue_.pop_front();
  }

  bool is_late_;
  std::deque<Job> queue_;
};

constexpr std::size_t chunk_bytes = 1024;

std::vector<unsigned char> numbered_bytes(std::size_t count) {
  std::vector<unsigned char> bytes(count);
  for (std::size_t i = 0; i < count; ++i) bytes[i] = static_cast<unsigned char>((count + i) % 251);
  return bytes;
}

void expect_round_trips(bool is_late, int threads) {
  std::vector<std::byte> pinned(StagingRing::slots * chunk_bytes);
  MockEngine engine(is_late);
  StagingRing ring(pinned, engine);
  const std::vector<std::size_t> sizes{0, 1, 64, 65, 1023, 1024, 1025, 4096, 8192, 8193, 30'001};
  std::vector<std::vector<unsigned char>> on_device;
  for (const std::size_t size : sizes) {
    std::vector source = numbered_bytes(size);
    ring.upload(on_device.emplace_back(size).data(), source.data(), size, threads);
    std::ranges::fill(source, 0);  // the array is free, though the engine may not have started
  }
  engine.finish();
  for (const std::vector<unsigned char>& uploaded : on_device) {
    EXPECT_EQ(uploaded, numbered_bytes(uploaded.size()));
    std::vector<unsigned char> back(uploaded.size());
    ring.download(back.data(), uploaded.data(), back.size(), threads);
    EXPECT_EQ(back, uploaded);
  }
}

TEST(StagedCopy, MovesEachByteWhateverThePaceOfTheEngine) {
  for (const int threads : {1, 3}) {
    expect_round_trips(true, threads);
    expect_round_trips(false, threads);
  }
}

TEST(StagedCopy, AFailureOfTheEngineEndsAllThreads) {
  std::vector<std::byte> pinned(StagingRing::slots * chunk_bytes);
  MockEngine engine(false);
  StagingRing ring(pinned, engine);
  const std::vector source = numbered_bytes(20 * chunk_bytes);
  std::vector<unsigned char> target(source.size());
  engine.starts_left = 5;
  EXPECT_THROW(ring.upload(target.data(), source.data(), source.size(), 3), std::runtime_error);
  ring.upload(target.data(), source.data(), source.size(), 3);
  EXPECT_EQ(target, source);
}

}  // namespace
}  // namespace krait::test

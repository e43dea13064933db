#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include <krait/detail/launch.hpp>

#include "core/profile.hpp"

namespace krait::detail {

/// Where a device's launches leave their times.
class Timeline {
 public:
  static constexpr int slots = 1 << 16;

  virtual ~Timeline() = default;

  /// Queues a launch that does nothing but take a slot, and that is never skipped.
  virtual void mark_time() = 0;

  /// Waits for the device, returns the first `count` slots, and clears them for reuse.
  virtual std::vector<Interval> collect_times(int count) = 0;
};

/// Adds up events in the device's time, without making the host wait for it.
///
/// The host keeps a journal of events and launches, and replays it once the times are in. An event
/// runs from the start of its first launch to the end of its last. One whose launches were all
/// skipped, because a solve had converged by then, did not happen and is not counted.
class Profiler {
 public:
  bool enabled() const { return timeline_ != nullptr; }

  /// Starts to profile, or starts again from nothing. No event may be open.
  void start(Timeline& timeline);

  /// The events that have ended so far. Throws if the device has failed.
  Profile so_far();

  void stop();

  void begin_event(std::string_view name);
  void end_event();

  /// Counts a call of another event that the open event's kernel makes on the way.
  void add_fused(std::string_view name, double flops);

  /// Counts the open event as several calls, whose work its kernels do together.
  void count_as(int calls);

  /// Adds to the open events and the stage.
  void add(const Tally& tally);

  /// Counts a call of an event that the host has timed, since the device's clock can't.
  void add_host_time(std::string_view name, double seconds);

  /// Adds the seconds that passed before the device's clock could be read, and starts that clock.
  void add_start_up(double seconds);

  void push_stage(std::string_view name);
  void pop_stage();

  /// The slot for the next launch. Only while enabled.
  int next_slot();

 private:
  enum class Step : std::uint8_t { begin, end, launch, add, calls, fused, host_time, enter_stage };

  struct Entry {
    Step step;
    int subject;        // an event, a stage, a slot, calls, or an index into tallies_
    double amount = 0;  // flops, or seconds
  };

  struct OpenEvent {
    int event = 0;
    int calls = 1;
    bool launched = false;
    Interval ran;
    Tally own;
    Tally nested;
    std::vector<Entry> fused;
  };

  int event_number(std::string_view name);
  void enter_stage(int stage);
  void replay();
  void replay_launch(Interval interval);
  void replay_end();
  void replay_host_time(const Entry& entry);

  Timeline* timeline_ = nullptr;
  std::map<std::string, int, std::less<>> event_numbers_;
  std::vector<std::string> event_names_;
  std::vector<int> stage_stack_;

  std::vector<Entry> journal_;
  std::vector<Tally> tallies_;
  int slots_taken_ = 0;

  // How far the replay has come.
  Profile profile_;
  std::vector<OpenEvent> open_;
  int stage_ = 0;
  unsigned long long now_ = 0;
};

}  // namespace krait::detail

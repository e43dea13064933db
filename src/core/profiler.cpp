#include "core/profiler.hpp"

#include <algorithm>
#include <utility>

namespace krait::detail {
namespace {

double seconds_between(unsigned long long start, unsigned long long end) {
  return end > start ? 1e-9 * static_cast<double>(end - start) : 0;
}

}  // namespace

void Profiler::start(Timeline& timeline) {
  stop();
  *this = Profiler();
  timeline_ = &timeline;
  push_stage("Main Stage");
}

Profile Profiler::so_far() {
  timeline_->mark_time();
  replay();
  replay();  // the first one logged its own copy of the times
  Profile profile = profile_;
  for (StageProfile& stage : profile) {
    stage.events["OutsideEvents"].totals = {
        .count = 1,
        .seconds = std::max(0.0, stage.totals.seconds - stage.seconds_in_events),
        .tally = {}};
  }
  return profile;
}

void Profiler::stop() {
  if (enabled()) replay();  // which clears the device's times
  timeline_ = nullptr;
}

int Profiler::event_number(std::string_view name) {
  if (const auto known = event_numbers_.find(name); known != event_numbers_.end()) {
    return known->second;
  }
  event_names_.emplace_back(name);
  return event_numbers_[std::string(name)] = static_cast<int>(event_names_.size()) - 1;
}

void Profiler::begin_event(std::string_view name) {
  if (enabled()) journal_.push_back({.step = Step::begin, .subject = event_number(name)});
}

void Profiler::end_event() {
  if (enabled()) journal_.push_back({.step = Step::end, .subject = 0});
}

void Profiler::add_fused(std::string_view name, double flops) {
  if (!enabled()) return;
  journal_.push_back({.step = Step::fused, .subject = event_number(name), .amount = flops});
}

void Profiler::count_as(int calls) {
  if (enabled()) journal_.push_back({.step = Step::calls, .subject = calls});
}

void Profiler::add(const Tally& tally) {
  if (!enabled()) return;
  journal_.push_back({.step = Step::add, .subject = static_cast<int>(tallies_.size())});
  tallies_.push_back(tally);
}

void Profiler::add_host_time(std::string_view name, double seconds) {
  if (!enabled()) return;
  journal_.push_back({.step = Step::host_time, .subject = event_number(name), .amount = seconds});
}

void Profiler::add_start_up(double seconds) {
  if (!enabled()) return;
  replay();
  profile_.front().totals.seconds = seconds;
  now_ = 0;
  timeline_->mark_time();
}

void Profiler::push_stage(std::string_view name) {
  if (!enabled()) return;
  auto stage = std::ranges::find(profile_, name, &StageProfile::name);
  if (stage == profile_.end()) {
    stage = profile_.insert(stage, {.name = std::string(name), .totals = {}, .events = {}});
  }
  stage_stack_.push_back(static_cast<int>(stage - profile_.begin()));
  enter_stage(stage_stack_.back());
}

void Profiler::pop_stage() {
  if (!enabled()) return;
  stage_stack_.pop_back();
  enter_stage(stage_stack_.back());
}

void Profiler::enter_stage(int stage) {
  timeline_->mark_time();
  journal_.push_back({.step = Step::enter_stage, .subject = stage});
}

int Profiler::next_slot() {
  if (slots_taken_ == Timeline::slots) replay();
  journal_.push_back({.step = Step::launch, .subject = slots_taken_});
  return slots_taken_++;
}

void Profiler::replay() {
  const std::vector<Entry> journal = std::exchange(journal_, {});
  const std::vector<Tally> tallies = std::exchange(tallies_, {});
  const std::vector<Interval> times = timeline_->collect_times(std::exchange(slots_taken_, 0));

  for (const Entry& entry : journal) {
    switch (entry.step) {
      case Step::begin:
        open_.emplace_back().event = entry.subject;
        break;
      case Step::end:
        replay_end();
        break;
      case Step::launch:
        replay_launch(times[entry.subject]);
        break;
      case Step::add:
        (open_.empty() ? profile_[stage_].totals.tally : open_.back().own) +=
            tallies[entry.subject];
        break;
      case Step::calls:
        open_.back().calls = entry.subject;
        break;
      case Step::fused:
        open_.back().fused.push_back(entry);
        break;
      case Step::host_time:
        replay_host_time(entry);
        break;
      case Step::enter_stage:
        stage_ = entry.subject;
        break;
    }
  }
}

void Profiler::replay_launch(Interval interval) {
  for (OpenEvent& event : open_) event.launched = true;
  if (interval.end == 0) return;

  for (OpenEvent& event : open_) {
    if (event.ran.start == 0) event.ran.start = interval.start;
    event.ran.end = interval.end;
  }
  if (now_ != 0) profile_[stage_].totals.seconds += seconds_between(now_, interval.end);
  now_ = interval.end;
}

void Profiler::replay_host_time(const Entry& entry) {
  StageProfile& stage = profile_[stage_];
  Totals& totals = stage.events[event_names_[entry.subject]].totals;
  totals.count += 1;
  totals.seconds += entry.amount;
  if (open_.empty()) stage.seconds_in_events += entry.amount;
}

void Profiler::replay_end() {
  const OpenEvent event = std::move(open_.back());
  open_.pop_back();
  if (event.launched && event.ran.end == 0) return;

  StageProfile& stage = profile_[stage_];
  const std::string& name = event_names_[event.event];
  Tally whole = event.own;
  whole += event.nested;
  stage.totals.tally += event.own;

  // An event inside itself counts once, at the outermost call.
  if (std::ranges::count(open_, event.event, &OpenEvent::event) == 0) {
    Totals& totals = stage.events[name].totals;
    totals.count += event.calls;
    totals.seconds += seconds_between(event.ran.start, event.ran.end);
    totals.tally += whole;
  }
  for (const Entry& fused : event.fused) {
    EventProfile& guest = stage.events[event_names_[fused.subject]];
    guest.fused_into[name] += 1;
    guest.totals.count += 1;
    guest.totals.fused_flops += fused.amount;
    guest.totals.tally.flops += fused.amount;
    stage.totals.tally.flops += fused.amount;
    whole.flops += fused.amount;
  }
  if (open_.empty()) {
    stage.seconds_in_events += seconds_between(event.ran.start, event.ran.end);
  } else {
    open_.back().nested += whole;
  }
}

}  // namespace krait::detail

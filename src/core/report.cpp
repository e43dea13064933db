#include "core/report.hpp"

#include <algorithm>
#include <array>
#include <span>
#include <string_view>
#include <utility>

#include "core/communicator.hpp"

namespace krait::detail {
namespace {

Figures figures_of(const Totals& own) {
  return {.ranks = 1,
          .count = {own.count, own.count, own.count},
          .seconds = {own.seconds, own.seconds, own.seconds},
          .flops = {own.tally.flops, own.tally.flops, own.tally.flops},
          .sum = own.tally,
          .reductions = own.tally.reductions,
          .timed_flops = own.tally.flops - own.fused_flops};
}

void add(Figures& figures, const Figures& other) {
  for (const auto figure : {&Figures::count, &Figures::seconds, &Figures::flops}) {
    const Spread& theirs = other.*figure;
    Spread& ours = figures.*figure;
    ours = {std::max(ours.max, theirs.max), std::min(ours.min, theirs.min), ours.sum + theirs.sum};
  }
  figures.ranks += other.ranks;
  figures.sum += other.sum;
  figures.reductions = std::max(figures.reductions, other.reductions);
  figures.timed_flops += other.timed_flops;
}

/// A stage (with no event name) or one of its events. With no names, it is the whole run.
struct Record {
  std::string stage;
  std::string event;
  Figures figures;
};

/// What comes before a record's two names in a message.
struct Head {
  Figures figures;
  std::size_t stage_bytes;
  std::size_t event_bytes;
};

std::string pack(const std::vector<Record>& records) {
  std::string bytes;
  for (const auto& [stage, event, figures] : records) {
    const Head head{figures, stage.size(), event.size()};
    bytes.append(reinterpret_cast<const char*>(&head), sizeof(head)).append(stage).append(event);
  }
  return bytes;
}

std::vector<Record> unpack(std::string_view bytes) {
  const auto take = [&](std::size_t count) {
    return std::string(std::exchange(bytes, bytes.substr(count)).substr(0, count));
  };
  std::vector<Record> records;
  while (!bytes.empty()) {
    Head head{};
    take(sizeof(head)).copy(reinterpret_cast<char*>(&head), sizeof(head));
    records.push_back({take(head.stage_bytes), take(head.event_bytes), head.figures});
  }
  return records;
}

/// The whole run comes first.
std::vector<Record> records_of(const Profile& profile) {
  std::vector<Record> records(1);
  Totals whole_run;
  for (const StageProfile& stage : profile) {
    whole_run.seconds += stage.totals.seconds;
    whole_run.tally += stage.totals.tally;
    records.push_back({stage.name, "", figures_of(stage.totals)});
    for (const auto& [name, event] : stage.events)
      records.push_back({stage.name, name, figures_of(event.totals)});
  }
  records.front().figures = figures_of(whole_run);
  return records;
}

/// Ranks need not have logged the same events.
std::string join_records(std::string_view first, std::string_view later) {
  std::vector<Record> records = unpack(first);
  const std::vector<Record> others = unpack(later);
  add(records.front().figures, others.front().figures);
  for (const Record& other : std::span(others).subspan(1)) {
    const auto same = std::find_if(records.begin() + 1, records.end(), [&](const Record& record) {
      return record.stage == other.stage && record.event == other.event;
    });
    same != records.end() ? add(same->figures, other.figures) : records.push_back(other);
  }
  return pack(records);
}

ReportRow as_row(std::string name, Figures figures, int ranks) {
  if (figures.ranks < ranks) add(figures, figures_of({}));
  return {figures, std::move(name), {}};
}

/// Rows are grouped by PETSc's classes, with users' events last.
std::ptrdiff_t group_of(const ReportRow& row) {
  constexpr std::array<std::string_view, 5> classes{"SNES", "KSP", "PC", "Mat", "Vec"};
  return std::ranges::find_if(classes, [&](auto name) { return row.name.starts_with(name); }) -
         classes.begin();
}

}  // namespace

void merge_profiles(Communicator& communicator, const Profile& profile, Report& report) {
  const std::vector<Record> records =
      unpack(communicator.fold(pack(records_of(profile)), join_records));
  report.ranks = communicator.size();
  if (records.empty()) return;
  report.total = as_row("Total", records.front().figures, report.ranks);

  std::vector<std::string> stage_names;
  std::map<std::string, std::map<std::string, Figures>> by_stage_and_event;
  for (const auto& [stage, event, figures] : std::span(records).subspan(1)) {
    if (!by_stage_and_event.contains(stage)) stage_names.push_back(stage);
    by_stage_and_event[stage][event] = figures;
  }
  for (const std::string& stage_name : stage_names) {
    ReportStage& stage = report.stages.emplace_back();
    const auto own = std::ranges::find(profile, stage_name, &StageProfile::name);
    for (const auto& [name, figures] : by_stage_and_event[stage_name]) {
      if (name.empty()) {
        stage.total = as_row(stage_name, figures, report.ranks);
        continue;
      }
      ReportRow& row = stage.events.emplace_back(as_row(name, figures, report.ranks));
      if (own != profile.end() && own->events.contains(name)) {
        row.fused_into = own->events.at(name).fused_into;
      }
    }
    std::ranges::stable_sort(stage.events, {}, group_of);
  }
}

}  // namespace krait::detail

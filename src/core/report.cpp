#include "core/report.hpp"

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "core/communicator.hpp"

namespace krait::detail {
namespace {

/// A rank's totals for a stage (with no event name) or for one of its events.
struct Record {
  std::string stage;
  std::string event;
  Totals totals;
};

/// All ranks' records, on the first rank. Ranks need not have logged the same events.
std::vector<std::vector<Record>> gather_records(Communicator& communicator,
                                                const Profile& profile) {
  std::vector<char> names;
  std::vector<Totals> totals;
  const auto pack = [&](const std::string& stage, const std::string& event, const Totals& values) {
    for (const std::string* name : {&stage, &event}) {
      names.insert(names.end(), name->c_str(), name->c_str() + name->size() + 1);
    }
    totals.push_back(values);
  };
  for (const StageProfile& stage : profile) {
    pack(stage.name, "", stage.totals);
    for (const auto& [name, event] : stage.events) pack(stage.name, name, event.totals);
  }

  const auto all_names = communicator.gather(std::move(names));
  const auto all_totals = communicator.gather(std::move(totals));
  std::vector<std::vector<Record>> records(communicator.size());
  for (int rank = 0; rank < communicator.size(); ++rank) {
    const char* next = all_names[rank].data();
    const auto next_name = [&] {
      std::string name = next;
      next += name.size() + 1;
      return name;
    };
    for (const Totals& values : all_totals[rank]) {
      records[rank].push_back({.stage = next_name(), .event = next_name(), .totals = values});
    }
  }
  return records;
}

ReportRow merge(std::string name, const std::vector<Totals>& by_rank) {
  const auto spread = [&](auto figure) {
    Spread result{.max = figure(by_rank.front()), .min = figure(by_rank.front())};
    for (const Totals& totals : by_rank) {
      result.max = std::max(result.max, figure(totals));
      result.min = std::min(result.min, figure(totals));
      result.sum += figure(totals);
    }
    return result;
  };
  ReportRow row;
  row.name = std::move(name);
  row.count = spread([](const Totals& t) { return t.count; });
  row.seconds = spread([](const Totals& t) { return t.seconds; });
  row.flops = spread([](const Totals& t) { return t.tally.flops; });
  row.reductions = spread([](const Totals& t) { return t.tally.reductions; }).max;
  row.timed_flops = spread([](const Totals& t) { return t.tally.flops - t.fused_flops; }).sum;
  for (const Totals& totals : by_rank) row.sum += totals.tally;
  return row;
}

/// Rows are grouped by PETSc's classes, with users' events last.
std::ptrdiff_t group_of(const ReportRow& row) {
  constexpr std::array<std::string_view, 5> classes{"SNES", "KSP", "PC", "Mat", "Vec"};
  return std::ranges::find_if(classes, [&](auto name) { return row.name.starts_with(name); }) -
         classes.begin();
}

}  // namespace

void merge_profiles(Communicator& communicator, const Profile& profile, Report& report) {
  const auto records = gather_records(communicator, profile);
  const std::size_t ranks = records.size();

  std::vector<std::string> stage_names;
  std::map<std::string, std::map<std::string, std::vector<Totals>>> by_stage_and_event;
  std::vector<Totals> whole_run(ranks);
  for (std::size_t rank = 0; rank < ranks; ++rank) {
    for (const Record& record : records[rank]) {
      if (!by_stage_and_event.contains(record.stage)) stage_names.push_back(record.stage);
      by_stage_and_event[record.stage].try_emplace(record.event, ranks).first->second[rank] =
          record.totals;
      if (!record.event.empty()) continue;
      whole_run[rank].seconds += record.totals.seconds;
      whole_run[rank].tally += record.totals.tally;
    }
  }

  report.ranks = communicator.size();
  report.total = merge("Total", whole_run);
  for (const std::string& stage_name : stage_names) {
    ReportStage& stage = report.stages.emplace_back();
    const auto own = std::ranges::find(profile, stage_name, &StageProfile::name);
    for (const auto& [name, by_rank] : by_stage_and_event[stage_name]) {
      if (name.empty()) {
        stage.total = merge(stage_name, by_rank);
        continue;
      }
      ReportRow& row = stage.events.emplace_back(merge(name, by_rank));
      if (own != profile.end() && own->events.contains(name)) {
        row.fused_into = own->events.at(name).fused_into;
      }
    }
    std::ranges::stable_sort(stage.events, {}, group_of);
  }
}

}  // namespace krait::detail

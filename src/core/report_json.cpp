#include <string>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/report.hpp"
#include "core/text.hpp"

namespace krait::detail {
namespace {

constexpr int format_version = 1;

std::string spread(const Spread& figure) {
  return fmt::format(R"({{"max": {}, "min": {}, "sum": {}}})", figure.max, figure.min, figure.sum);
}

/// The members that the run, a stage and an event all have.
std::string figures(const ReportRow& row) {
  return fmt::format(
      R"("name": {}, "seconds": {}, "flops": {}, "mflops_per_second": {}, "bytes": {}, )"
      R"("gigabytes_per_second": {}, "messages": {}, "message_bytes": {}, "reductions": {}, )"
      R"("to_device": {{"count": {}, "bytes": {}}}, "to_host": {{"count": {}, "bytes": {}}})",
      json_string(row.name), spread(row.seconds), spread(row.flops), row.mflops_rate(),
      row.sum.bytes, row.gigabytes_rate(), row.sum.messages, row.sum.message_bytes, row.reductions,
      row.sum.uploads, row.sum.upload_bytes, row.sum.downloads, row.sum.download_bytes);
}

std::string event(const ReportRow& row) {
  std::vector<std::string> hosts;
  hosts.reserve(row.fused_into.size());
  for (const auto& [host, calls] : row.fused_into) {
    hosts.push_back(fmt::format("{}: {}", json_string(host), calls));
  }
  return fmt::format(R"({{{}, "count": {}, "fused_into": {{{}}}}})", figures(row),
                     spread(row.count), fmt::join(hosts, ", "));
}

std::string stage(const ReportStage& section) {
  std::vector<std::string> events;
  events.reserve(section.events.size());
  for (const ReportRow& row : section.events) events.push_back("\n      " + event(row));
  return fmt::format("\n    {{{}, \"events\": [{}]}}", figures(section.total),
                     fmt::join(events, ","));
}

}  // namespace

std::string as_json(const Report& report) {
  std::vector<std::string> stages;
  stages.reserve(report.stages.size());
  for (const ReportStage& section : report.stages) stages.push_back(stage(section));
  return fmt::format(R"({{
  "format": "krait-profile",
  "version": {},
  "command": {},
  "device": {},
  "bandwidth_bytes_per_second": {},
  "bandwidth_basis": {},
  "ranks": {},
  "peak_device_bytes": {},
  "peak_host_bytes": {},
  "total": {{{}}},
  "stages": [{}]
}}
)",
                     format_version, json_string(report.command), json_string(report.device),
                     report.bandwidth, json_string(report.bandwidth_basis), report.ranks,
                     report.peak_device_bytes, report.peak_host_bytes, figures(report.total),
                     fmt::join(stages, ","));
}

}  // namespace krait::detail

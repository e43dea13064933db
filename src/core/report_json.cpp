#include <cmath>
#include <cstdint>
#include <string>

#include <nlohmann/json.hpp>

#include "core/report.hpp"

namespace krait::detail {
namespace {

using Json = nlohmann::ordered_json;

constexpr int format_version = 1;

/// Counts are kept in doubles, but must read back as integers.
Json number(double value) {
  const bool is_whole = value == std::trunc(value) && std::abs(value) < 0x1p53;
  return is_whole ? Json(static_cast<std::int64_t>(value)) : Json(value);
}

Json spread(const Spread& figure) {
  return {{"max", number(figure.max)}, {"min", number(figure.min)}, {"sum", number(figure.sum)}};
}

Json copies(double count, double bytes) {
  return {{"count", number(count)}, {"bytes", number(bytes)}};
}

/// The members that the run, a stage and an event all have.
Json figures(const ReportRow& row) {
  return {{"name", row.name},
          {"seconds", spread(row.seconds)},
          {"flops", spread(row.flops)},
          {"mflops_per_second", number(row.mflops_rate())},
          {"bytes", number(row.sum.bytes)},
          {"gigabytes_per_second", number(row.gigabytes_rate())},
          {"messages", number(row.sum.messages)},
          {"message_bytes", number(row.sum.message_bytes)},
          {"reductions", number(row.reductions)},
          {"to_device", copies(row.sum.uploads, row.sum.upload_bytes)},
          {"to_host", copies(row.sum.downloads, row.sum.download_bytes)}};
}

Json event(const ReportRow& row) {
  Json json = figures(row);
  json["count"] = spread(row.count);
  json["fused_into"] = Json::object();
  for (const auto& [host, calls] : row.fused_into) json["fused_into"][host] = number(calls);
  return json;
}

Json stage(const ReportStage& section) {
  Json json = figures(section.total);
  json["events"] = Json::array();
  for (const ReportRow& row : section.events) json["events"].push_back(event(row));
  return json;
}

}  // namespace

std::string as_json(const Report& report) {
  Json json{{"format", "krait-profile"},
            {"version", format_version},
            {"command", report.command},
            {"device", report.device},
            {"bandwidth_bytes_per_second", number(report.bandwidth)},
            {"bandwidth_basis", report.bandwidth_basis},
            {"ranks", report.ranks},
            {"peak_device_bytes", number(report.peak_device_bytes)},
            {"peak_host_bytes", number(report.peak_host_bytes)},
            {"total", figures(report.total)},
            {"stages", Json::array()}};
  for (const ReportStage& section : report.stages) json["stages"].push_back(stage(section));
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace krait::detail

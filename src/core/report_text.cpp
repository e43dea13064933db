#include <algorithm>
#include <cctype>
#include <string>

#include "core/errors.hpp"
#include "core/report.hpp"

namespace krait::detail {
namespace {

constexpr int width = 166;

double percent(double part, double whole) { return whole > 0 ? 100 * part / whole : 0; }

double mean_length(const Tally& tally) {
  return tally.messages > 0 ? tally.message_bytes / tally.messages : 0;
}

/// Scripts read a row's fields by position, so a name must be one word.
std::string one_word(std::string name) {
  std::ranges::replace_if(name, [](unsigned char c) { return std::isspace(c) != 0; }, '_');
  return name;
}

std::string head(const Report& report) {
  const ReportRow& total = report.total;
  std::string text = fmt::format("{:-^{}}\n\n", " Krait Performance Summary ", width);
  text += fmt::format("{}\n", report.command);
  text += fmt::format("Device:      {}, {} rank{}\n", report.device, report.ranks,
                      report.ranks == 1 ? "" : "s");
  text += fmt::format("Bandwidth:   {:.0f} GB/s ({})\n", 1e-9 * report.bandwidth,
                      report.bandwidth_basis);
  text +=
      fmt::format("Peak memory: {} on the device, {} on the host (Krait's arrays, a rank)\n",
                  readable_bytes(report.peak_device_bytes), readable_bytes(report.peak_host_bytes));
  text += fmt::format("Copies:      {:.0f} to the device ({}), {:.0f} back ({})\n\n",
                      total.sum.uploads, readable_bytes(total.sum.upload_bytes),
                      total.sum.downloads, readable_bytes(total.sum.download_bytes));

  text += "                         Max       Max/Min     Avg       Total\n";
  text += fmt::format("Time (sec):           {:.3e}   {:7.3f}   {:.3e}\n", total.seconds.max,
                      total.seconds.ratio(), total.seconds.sum / report.ranks);
  text += fmt::format("Flops:                {:.3e}   {:7.3f}   {:.3e}  {:.3e}\n", total.flops.max,
                      total.flops.ratio(), total.flops.sum / report.ranks, total.flops.sum);
  const auto total_only = [](std::string_view label, double value) {
    return fmt::format("{:<55}{:.3e}\n", label, value);
  };
  text += total_only("Flops/sec:", total.per_second(total.flops.sum));
  text += total_only("MPI Msg Count:", total.sum.messages);
  text += total_only("MPI Msg Len (bytes):", total.sum.message_bytes);
  return text + total_only("MPI Reductions:", total.reductions);
}

std::string stage_summary(const Report& report) {
  const ReportRow& all = report.total;
  std::string text =
      "\nSummary of Stages:   ----- Time ------  ----- Flop ------  --- Messages ---"
      "  -- Message Lengths --  -- Reductions --\n"
      "                        Avg     %Total     Avg     %Total    Count   %Total"
      "     Avg         %Total    Count   %Total\n";
  for (int number = 0; const ReportStage& stage : report.stages) {
    const ReportRow& row = stage.total;
    text += fmt::format(
        "{:2}: {:>15}: {:.4e} {:5.1f}%  {:.4e} {:5.1f}%  {:.3e} {:5.1f}%  {:.3e}      {:5.1f}%"
        "  {:.3e} {:5.1f}%\n",
        number++, row.name, row.seconds.sum / report.ranks,
        percent(row.seconds.sum, all.seconds.sum), row.flops.sum / report.ranks,
        percent(row.flops.sum, all.flops.sum), row.sum.messages,
        percent(row.sum.messages, all.sum.messages), mean_length(row.sum),
        percent(row.sum.message_bytes, all.sum.message_bytes), row.reductions,
        percent(row.reductions, all.reductions));
  }
  return text;
}

std::string shares(const ReportRow& row, const ReportRow& whole) {
  return fmt::format(
      "{:3.0f} {:3.0f} {:3.0f} {:3.0f} {:3.0f}", percent(row.seconds.sum, whole.seconds.sum),
      percent(row.flops.sum, whole.flops.sum), percent(row.sum.messages, whole.sum.messages),
      percent(row.sum.message_bytes, whole.sum.message_bytes),
      percent(row.reductions, whole.reductions));
}

std::string event_row(const ReportRow& row, const ReportRow& stage, const ReportRow& run) {
  return fmt::format(
      "{:<17} {:7.0f} {:3.1f} {:.4e} {:3.1f} {:.2e} {:3.1f} {:.1e} {:.1e} {:.1e} {} {} {:8.0f} "
      "{:6.1f} {:6.0f} {:.2e} {:6.0f} {:.2e}\n",
      one_word(row.name), row.count.max, row.count.ratio(), row.seconds.max, row.seconds.ratio(),
      row.flops.max, row.flops.ratio(), row.sum.messages, mean_length(row.sum), row.reductions,
      shares(row, run), shares(row, stage), row.mflops_rate(), row.gigabytes_rate(),
      row.sum.uploads, row.sum.upload_bytes, row.sum.downloads, row.sum.download_bytes);
}

/// No line here starts with an event's name, which scripts would take for its row.
std::string fusion_notes(const ReportStage& stage) {
  std::string text;
  for (const ReportRow& row : stage.events) {
    for (const auto& [host, calls] : row.fused_into) {
      text +=
          fmt::format("  Fused: {:.0f} of the calls of {} share the kernel and the time of {}\n",
                      calls, row.name, host);
    }
  }
  return text.empty() ? text : '\n' + text;
}

}  // namespace

std::string as_text(const Report& report) {
  const std::string rule = std::string(width, '-') + '\n';
  std::string text = head(report) + stage_summary(report) + '\n' + rule;
  text +=
      "Times are the device's. A row includes the events inside it. Ratio is max/min over ranks.\n"
      "%T time, %F flops, %M messages, %L message lengths, %R reductions, of the run and of the "
      "stage.\n"
      "GB/s counts the bytes that the kernels must move, whether from memory or from cache.\n";
  text += rule;
  text +=
      "Event                 Count     Time (sec)         Flop                         "
      " ----- Global ------ ------ Stage ------    Total         -- CpuToGpu --  -- GpuToCpu --\n"
      "                    Max Ratio    Max    Ratio  Max  Ratio  Mess  AvgLen  Reduct "
      "  %T  %F  %M  %L  %R  %T  %F  %M  %L  %R  Mflop/s   GB/s  Count    Bytes  Count    Bytes\n";
  text += rule;
  for (int number = 0; const ReportStage& stage : report.stages) {
    text += fmt::format("\n--- Event Stage {}: {}\n\n", number++, stage.total.name);
    for (const ReportRow& row : stage.events) text += event_row(row, stage.total, report.total);
    text += fusion_notes(stage);
  }
  return text + rule;
}

}  // namespace krait::detail

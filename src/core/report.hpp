#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/profile.hpp"

namespace krait::detail {

class Communicator;

/// A figure over all ranks.
struct Spread {
  double max = 0;
  double min = 0;
  double sum = 0;

  double ratio() const {
    if (max == min) return 1;
    return min > 0 ? max / min : 0;  // PETSc too prints 0 for an infinite ratio
  }
};

/// What some ranks have logged for a row.
struct Figures {
  int ranks = 0;
  Spread count;
  Spread seconds;
  Spread flops;
  Tally sum;
  double reductions = 0;   // each is one operation of all ranks
  double timed_flops = 0;  // those done in this row's own time
};

/// An event, a stage or the whole run, over all ranks.
struct ReportRow : Figures {
  std::string name;
  std::map<std::string, double> fused_into;

  double per_second(double amount) const { return seconds.max > 0 ? amount / seconds.max : 0; }
  double mflops_rate() const { return 1e-6 * per_second(timed_flops); }
  double gigabytes_rate() const { return 1e-9 * per_second(sum.bytes); }
};

struct ReportStage {
  ReportRow total;
  std::vector<ReportRow> events;
};

/// What -log_view says, before it is laid out.
struct Report {
  std::string command;
  std::string device;
  double bandwidth = 0;  // bytes a second
  std::string bandwidth_basis;
  int ranks = 1;
  double peak_device_bytes = 0;  // on the rank with the most
  double peak_host_bytes = 0;
  ReportRow total;
  std::vector<ReportStage> stages;
};

/// Fills in the rows from each rank's profile. Only the first rank gets them.
void merge_profiles(Communicator& communicator, const Profile& profile, Report& report);

std::string as_text(const Report& report);
std::string as_json(const Report& report);

}  // namespace krait::detail

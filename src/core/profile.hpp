#pragma once

#include <map>
#include <string>
#include <vector>

namespace krait::detail {

/// What is counted beside time. Doubles hold any count exactly that a run can reach.
struct Tally {
  double flops = 0;
  double bytes = 0;  // to and from the device's memory, as the algorithm needs them
  double messages = 0;
  double message_bytes = 0;
  double reductions = 0;
  double uploads = 0;
  double upload_bytes = 0;
  double downloads = 0;
  double download_bytes = 0;

  Tally& operator+=(const Tally& other) {
    flops += other.flops;
    bytes += other.bytes;
    messages += other.messages;
    message_bytes += other.message_bytes;
    reductions += other.reductions;
    uploads += other.uploads;
    upload_bytes += other.upload_bytes;
    downloads += other.downloads;
    download_bytes += other.download_bytes;
    return *this;
  }
};

/// What one rank spent on an event, with the events inside it, or on a stage.
struct Totals {
  double count = 0;
  double seconds = 0;
  double fused_flops = 0;  // the part of tally.flops that ran on another event's time
  Tally tally;
};

struct EventProfile {
  Totals totals;
  std::map<std::string, double> fused_into;  // calls, by the event whose kernel made them
};

struct StageProfile {
  std::string name;
  Totals totals;
  std::map<std::string, EventProfile> events;
  double seconds_in_events = 0;
};

/// One rank's stages, in the order first entered.
using Profile = std::vector<StageProfile>;

}  // namespace krait::detail

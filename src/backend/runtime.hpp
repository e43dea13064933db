#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <krait/options.hpp>

#include "backend/device.hpp"
#include "backend/link.hpp"
#include "core/communicator.hpp"
#include "core/destination.hpp"
#include "core/partition.hpp"
#include "core/progress.hpp"
#include "core/text_output.hpp"

namespace krait::detail {

class RankGroup;
class Registry;

/// What a Context holds, and each of its objects keeps alive.
struct Runtime {
  Runtime(Options given, std::shared_ptr<Communicator> ranks)
      : options(std::move(given)), communicator(std::move(ranks)) {}

  Options options;
  std::shared_ptr<Communicator> communicator;
  std::shared_ptr<Device> device;
  std::shared_ptr<Link> link;        // null on one rank, and where devices talk through MPI
  std::shared_ptr<RankGroup> group;  // null unless some ranks hand their rows to others
  std::shared_ptr<Registry> preconditioners;
  std::shared_ptr<Registry> methods;

  std::shared_ptr<TextOutput> output = std::make_shared<TextOutput>();
  std::shared_ptr<std::FILE> standard_input;  // a copy, once it has been read
  std::shared_ptr<ProgressLine> progress;     // null unless a program runs on a terminal
  std::string command;
  std::optional<Destination> profile_destination;
  Index most_narrow_entries = max_local_count;  // on a rank; a matrix with more is wide
  bool gpu_aware_mpi = false;
  bool wants_help = false;
  bool warns_of_unused_options = false;
  bool finished = false;

  /// A copy for this rank alone.
  std::shared_ptr<Runtime> alone() const;

  /// A copy for the owners of the groups. Null on other ranks.
  std::shared_ptr<Runtime> among_owners() const;

  /// A copy for the same ranks on the CPU back end.
  std::shared_ptr<Runtime> on_host() const;

  /// Writes to standard output, or to a viewer's file, on the first rank only.
  void print(std::string_view text, const std::filesystem::path& file = {}) const;

  /// Writes a line to standard error, on the first rank only.
  void warn(std::string_view line) const;
};

}  // namespace krait::detail

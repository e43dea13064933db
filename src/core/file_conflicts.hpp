#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include <krait/options.hpp>

#include "core/communicator.hpp"

namespace krait::detail {

/// What a run does with the file that an option names.
struct FileUse {
  enum class Kind : std::uint8_t { read, replaced, logged_to };

  std::string option;
  std::filesystem::path path;
  Kind kind;
};

/// Throws if one use of a file would destroy another, however the paths are spelled. Besides
/// `uses`, it counts the options files, and the files of options such as -log_view and
/// -ksp_monitor.
void require_no_conflict(const Options& options, std::vector<FileUse> uses = {});

/// Has the first rank check for conflicts and then `open` the output of `option`, whose name starts
/// any error. All ranks must call it.
void open_output(const Options& options, Communicator& ranks, const std::string& option,
                 const std::function<void()>& open);

}  // namespace krait::detail

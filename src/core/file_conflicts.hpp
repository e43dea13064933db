#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include <krait/options.hpp>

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

}  // namespace krait::detail

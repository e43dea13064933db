#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <krait/options.hpp>

namespace krait::detail {

class Communicator;

/// Where an option such as `-log_view json:run.json` sends its output.
struct Destination {
  std::string format;
  std::filesystem::path file;  // empty for standard output
};

/// Reads an option whose value is FORMAT, FORMAT:FILE, :FILE or nothing. The first of `formats` is
/// the default. Throws now if the file could not be written, so that no long run is lost to that.
std::optional<Destination> read_destination(const Options& options, Communicator& communicator,
                                            std::string_view name, std::string_view help,
                                            const std::vector<std::string_view>& formats);

}  // namespace krait::detail

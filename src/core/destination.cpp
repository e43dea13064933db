#include "core/destination.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/communicator.hpp"
#include "core/errors.hpp"
#include "core/file_conflicts.hpp"
#include "core/internals.hpp"
#include "core/option_database.hpp"
#include "core/output_file.hpp"
#include "core/text.hpp"

namespace krait::detail {

std::optional<Destination> read_destination(const Options& options, Communicator& communicator,
                                            std::string_view name, std::string_view help,
                                            const std::vector<std::string_view>& formats) {
  const GivenOption* given = Internals::look_up(options, name, "off", std::string(help));
  if (given == nullptr) return std::nullopt;

  const std::string value = given->value.value_or("");
  const std::size_t colon = value.find(':');
  Destination destination{.format = lower_case(value.substr(0, colon)),
                          .file = colon == std::string::npos ? "" : value.substr(colon + 1)};
  if (destination.format.empty()) destination.format = formats.front();
  if (std::ranges::count(formats, destination.format) == 0) {
    reject("{}: '{}' names no known format. Write FORMAT:FILE, where the formats are: {}",
           given->name, value, fmt::join(formats, ", "));
  }
  if (destination.file.empty()) return destination;

  open_output(options, communicator, given->name,
              [&] { OutputFile::require_writable(destination.file); });
  return destination;
}

}  // namespace krait::detail

#include "io/viewer.hpp"

#include <algorithm>
#include <ranges>
#include <string>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/errors.hpp"
#include "core/file_conflicts.hpp"
#include "core/internals.hpp"
#include "core/option_database.hpp"
#include "core/text.hpp"

namespace krait::detail {

Viewer::Viewer(const Runtime& runtime, const Options& options, std::string_view name,
               std::string_view help) {
  const GivenOption* given = Internals::look_up(options, name, "false", std::string(help));
  if (given == nullptr) return;
  const std::string value = given->value.value_or("");
  const std::optional<bool> flag = truth_of(value);
  is_on_ = flag.value_or(true);
  if (flag) return;

  std::vector<std::string> parts;
  for (const auto part : std::views::split(value, ':'))
    parts.emplace_back(part.begin(), part.end());
  const bool has_too_many = parts.size() > 4;
  parts.resize(4);
  const std::string type = lower_case(parts[0]);
  const std::string format = lower_case(parts[2]);
  const std::string mode = lower_case(parts[3]);
  if (has_too_many || (!type.empty() && type != "ascii" && type != "stdout") ||
      (!mode.empty() && mode != "write" && mode != "append")) {
    reject(
        "{}: '{}' is neither true nor false, nor a viewer. Write :FILE, or in full "
        "ascii:FILE:FORMAT:append",
        given->name, value);
  }
  std::vector<std::string_view> formats{"default", "ascii_info", "ascii_info_detail"};
  if (name.ends_with("reason")) formats.emplace_back("failed");
  if (!format.empty() && std::ranges::count(formats, format) == 0) {
    reject("{}: the format '{}' is unknown. The formats are: {}", given->name, parts[2],
           fmt::join(formats, ", "));
  }
  only_failures_ = format == "failed";

  const std::string& file = parts[1];
  if (file.empty() || file == "stdout" || file == "/dev/stdout" || file == "-") return;
  const bool is_stderr = file == "stderr" || file == "/dev/stderr";
  file_ = is_stderr ? "/dev/stderr" : std::filesystem::absolute(file).lexically_normal();
  open_output(options, *runtime.communicator, given->name,
              [&] { runtime.output->begin(file_, !is_stderr && mode != "append"); });
}

}  // namespace krait::detail

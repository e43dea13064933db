#include "core/file_conflicts.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <string_view>
#include <system_error>
#include <utility>

#include "core/errors.hpp"
#include "core/internals.hpp"
#include "core/option_database.hpp"
#include "core/output_file.hpp"
#include "core/petsc_spellings.hpp"

namespace krait::detail {
namespace {

namespace fs = std::filesystem;

/// The file of an option whose value is FORMAT:FILE, or a viewer, under any prefix.
std::optional<FileUse> output_of(const std::string& option, const std::string& value) {
  const auto is_one_of = [&](const std::vector<std::string_view>& names) {
    return std::ranges::any_of(names, [&](auto name) { return option.ends_with(name); });
  };
  const std::size_t colon = value.find(':');
  if (colon == std::string::npos) return std::nullopt;
  std::string file = value.substr(colon + 1);
  if (is_one_of(names_of("-log_view")) || option.ends_with("snes_view_solution"))
    return FileUse{.option = option, .path = file, .kind = FileUse::Kind::replaced};

  file.resize(std::min(file.find(':'), file.size()));
  if (file == "stdout" || file == "stderr" ||
      !is_one_of({"ksp_monitor", "ksp_monitor_true_residual", "ksp_converged_reason", "ksp_view",
                  "snes_monitor", "snes_converged_reason", "snes_view", "eps_monitor",
                  "eps_converged_reason", "eps_view"}))
    return std::nullopt;
  return FileUse{.option = option,
                 .path = fs::path(file).lexically_normal(),
                 .kind = FileUse::Kind::logged_to};
}

void add_files_of(const OptionDatabase& database, std::vector<FileUse>& uses) {
  std::map<std::string, std::string> last_values;
  const auto take = [&](const OptionSource& source) {
    for (const GivenOption& option : source.options()) {
      const std::string value = option.value.value_or("");
      last_values[option.name] = value;
      if (option.name == "-options_file")
        uses.push_back({.option = option.name, .path = value, .kind = FileUse::Kind::read});
    }
  };
  for (const auto& [signature, source] : database.defaults) take(*source);
  take(*database.user);
  for (const auto& [option, value] : last_values) {
    if (std::optional<FileUse> use = output_of(option, value)) uses.push_back(std::move(*use));
  }
}

/// Where a file is or will be. A link may point to a file that another output is yet to make.
fs::path place_of(fs::path path) {
  constexpr int most_links = 40;  // as Linux follows
  std::error_code missing;
  for (int link = 0; link < most_links && fs::is_symlink(path, missing); ++link)
    path = path.parent_path() / fs::read_symlink(path, missing);
  return fs::weakly_canonical(fs::absolute(path, missing), missing);
}

bool are_one_file(const fs::path& first, const fs::path& second) {
  std::error_code missing;
  if (fs::equivalent(first, second, missing)) return true;
  const fs::path place = place_of(first);
  return !place.empty() && place == place_of(second);
}

}  // namespace

void require_no_conflict(const Options& options, std::vector<FileUse> uses) {
  using enum FileUse::Kind;
  add_files_of(state_of(options), uses);
  std::erase_if(uses, [](const FileUse& use) {
    return use.path.empty() || (use.kind != read && OutputFile::is_stream(use.path));
  });
  for (const FileUse& output : uses) {
    if (output.kind == read) continue;
    for (const FileUse& other : uses) {
      const bool may_share = output.kind == logged_to && other.kind == logged_to;
      if (&other == &output || may_share || !are_one_file(output.path, other.path)) continue;
      reject("{} would overwrite '{}', which {} {}. Give it another file", output.option,
             output.path.string(), other.option, other.kind == read ? "reads" : "also writes");
    }
  }
}

void open_output(const Options& options, Communicator& ranks, const std::string& option,
                 const std::function<void()>& open) {
  ranks.share_errors([&] {
    if (ranks.rank() != 0) return;
    require_no_conflict(options);
    try {
      open();
    } catch (const Error& error) {
      fail(error.kind(), "{}: {}", option, error.what());
    }
  });
}

}  // namespace krait::detail

#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace krait::detail {

struct GivenOption {
  std::string name;  // with its dash; without one, a word that follows no option
  std::optional<std::string> value;
  bool used = false;
};

/// Options from one place, in the order given. A later one overrides an earlier one.
class OptionSource {
 public:
  /// Each name that is added gets the prefix after its dash.
  explicit OptionSource(std::string prefix = {}) : prefix_(std::move(prefix)) {}

  /// Adds command-line words, and the contents of each -options_file in its place.
  void add_words(std::span<const std::string> words, int file_depth = 0);

  /// Adds words separated by white space. Quotes keep a word whole; # starts a comment.
  void add_text(std::string_view text, int file_depth = 0);

  /// The last option of that name, if any. Marks all of them as used.
  const GivenOption* use(std::string_view name);

  const std::vector<GivenOption>& options() const { return options_; }

  /// The same for two sources only if they have the same options.
  std::string signature() const;

 private:
  std::string prefix_;
  std::vector<GivenOption> options_;
  std::map<std::string, std::vector<std::size_t>, std::less<>> places_;  // by name
  int files_read_ = 0;
};

/// All that was given to a context, and all that has been asked of it.
struct OptionDatabase {
  struct Known {
    std::string name;
    std::string fallback;
    std::string help;
  };

  std::shared_ptr<OptionSource> user = std::make_shared<OptionSource>();
  std::map<std::string, std::shared_ptr<OptionSource>> defaults;  // a program's, by signature
  std::vector<Known> known;                                       // in the order first read
  std::set<std::string> known_names;

  std::vector<std::string> unused() const;

  /// Marks each option as used but those `names`.
  void use_all_but(const std::vector<std::string>& names) const;

  /// A line for each unused option, with the nearest known name.
  std::vector<std::string> warnings() const;

  std::string help() const;
};

}  // namespace krait::detail

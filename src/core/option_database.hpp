#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace krait::detail {

struct GivenOption {
  std::string name;  // with its dash; without one, a word that follows no option
  std::optional<std::string> value;
  bool used = false;
};

/// Options from one place, in the order given. A later one overrides an earlier one.
struct OptionSource {
  std::vector<GivenOption> options;

  /// Adds command-line words, and the contents of each -options_file in its place.
  void add_words(std::span<const std::string> words, int file_depth = 0);

  /// Adds words separated by white space. Quotes keep a word whole; # starts a comment.
  void add_text(std::string_view text, int file_depth = 0);

  /// The last option of that name, if any. Marks all of them as used.
  const GivenOption* use(std::string_view name);
};

/// All that was given to a context, and all that has been asked of it.
struct OptionDatabase {
  struct Known {
    std::string name;
    std::string fallback;
    std::string help;
  };

  std::shared_ptr<OptionSource> user = std::make_shared<OptionSource>();
  std::vector<std::shared_ptr<OptionSource>> defaults;  // each distinct set that a program named
  std::vector<Known> known;                             // in the order first read

  std::vector<std::string> unused() const;

  /// A line for each unused option, with the nearest known name.
  std::vector<std::string> warnings() const;

  std::string help() const;
};

}  // namespace krait::detail

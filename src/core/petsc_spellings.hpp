#pragma once

// PETSc's other spellings of Krait's options. Options applies them, under any prefix, whenever an
// option is read. So other code knows only Krait's name and Krait's values.

#include <cstdint>
#include <ranges>
#include <span>
#include <string_view>
#include <vector>

#include <krait/options.hpp>

namespace krait::detail {

struct Spelling {
  enum class Kind : std::uint8_t {
    values,            // `name` is the option itself, which takes other words
    synonym,           // the option outranks `name`
    stronger_synonym,  // `name` outranks the option, and the rows above
    agreeing,          // `name` is read beside the option, and must not contradict it
    ignored_flag,      // `name` is accepted wherever the option is read, and has no effect
    ignored_number,
    ignored_word,  // one of the first list of `words`, if there is a list
  };

  std::string_view option;  // Krait's
  Kind kind;
  std::string_view name;                             // PETSc's
  std::vector<std::vector<std::string_view>> words;  // each list: Krait's word, then PETSc's
  std::string_view note;                             // for -help

  bool is_synonym() const { return kind == Kind::synonym || kind == Kind::stronger_synonym; }
  bool is_ignored() const { return kind >= Kind::ignored_flag; }
};

std::span<const Spelling> petsc_spellings();

/// The rows for one of Krait's options.
inline auto spellings_of(std::string_view option) {
  return petsc_spellings() |
         std::views::filter([option](const Spelling& row) { return row.option == option; });
}

/// An option's name and its synonyms, the strongest last.
std::vector<std::string_view> names_of(std::string_view option);

/// Krait's word for a value of the option `name`; `word` itself if the table has no other.
std::string_view meaning_of(std::string_view name, std::string_view word);

/// `choices`, and then PETSc's words for them.
std::vector<std::string_view> with_petsc_words(std::string_view name,
                                               const std::vector<std::string_view>& choices);

/// The older name of -pc_mg_levels is more than a spelling: it asks for geometric multigrid too,
/// and never has a prefix.
int read_dmmg_levels(const Options& options);

}  // namespace krait::detail

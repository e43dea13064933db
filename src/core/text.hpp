#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace krait::detail {

std::string lower_case(std::string_view text);

/// Of true, on, yes or 1, and of false, off, no or 0, in any case. Nothing for another word.
std::optional<bool> truth_of(std::string_view word);

/// The candidate that `word` is most likely a misspelling of, if any is close.
std::optional<std::string_view> nearest_word(std::string_view word,
                                             const std::vector<std::string_view>& candidates);

/// Whether it has only letters, digits and underscores.
bool can_name_options(std::string_view name);

/// `lines`, each moved right by two spaces, and ending in a line break.
std::string indented(std::string_view lines);

/// Two warnings as one line. Either may be empty.
std::string joined_warnings(std::string_view first, std::string_view second);

/// A number as PETSc's views print it: "%g", with a point after a whole number.
std::string petsc_number(double value);

/// 3 if the text starts with UTF-8's byte-order mark, as files from Windows may, and otherwise 0.
std::size_t byte_order_mark_size(std::string_view text);

}  // namespace krait::detail

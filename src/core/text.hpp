#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace krait::detail {

std::string lower_case(std::string_view text);

/// The candidate that `word` is most likely a misspelling of, if any is close.
std::optional<std::string_view> nearest_word(std::string_view word,
                                             const std::vector<std::string_view>& candidates);

/// `lines`, each moved right by two spaces, and ending in a line break.
std::string indented(std::string_view lines);

/// Two warnings as one line. Either may be empty.
std::string joined_warnings(const std::string& first, const std::string& second);

/// A number as PETSc's views print it: "%g", with a point after a whole number.
std::string petsc_number(double value);

/// `text` as a JSON string, quotes included.
std::string json_string(std::string_view text);

}  // namespace krait::detail

#include "core/text.hpp"

#include <algorithm>
#include <cctype>
#include <locale>
#include <numeric>

#include <fmt/core.h>

namespace krait::detail {
namespace {

/// The fewest insertions, deletions and replacements that turn a into b.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const std::size_t replaced = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = std::tolower(c, std::locale::classic());
  return lower;
}

std::optional<bool> truth_of(std::string_view word) {
  const std::string lower = lower_case(word);
  if (lower == "true" || lower == "on" || lower == "yes" || lower == "1") return true;
  if (lower == "false" || lower == "off" || lower == "no" || lower == "0") return false;
  return std::nullopt;
}

std::optional<std::string_view> nearest_word(std::string_view word,
                                             const std::vector<std::string_view>& candidates) {
  const std::string lower = lower_case(word);
  std::optional<std::string_view> nearest;
  std::size_t least = std::clamp<std::size_t>((word.size() + 2) / 3, 1, 3) + 1;
  for (const std::string_view candidate : candidates) {
    if (std::max(word.size(), candidate.size()) - std::min(word.size(), candidate.size()) >= least)
      continue;
    const std::size_t distance = edit_distance(lower, candidate);
    if (distance < least) {
      least = distance;
      nearest = candidate;
    }
  }
  return nearest;
}

bool can_name_options(std::string_view name) {
  return std::ranges::all_of(
      name, [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; });
}

std::string indented(std::string_view lines) {
  std::string text;
  for (const char c : lines) {
    if (text.empty() || text.back() == '\n') text += "  ";
    text += c;
  }
  if (!text.empty() && text.back() != '\n') text += '\n';
  return text;
}

std::string joined_warnings(std::string_view first, std::string_view second) {
  if (first.find(second) != std::string_view::npos) return std::string(first);
  return fmt::format("{}{}{}", first, first.empty() ? "" : "; ", second);
}

std::string petsc_number(double value) {
  const std::string text = fmt::format("{:g}", value);
  return text.find_first_not_of("-0123456789") == std::string::npos ? text + '.' : text;
}

std::size_t byte_order_mark_size(std::string_view text) {
  constexpr std::string_view mark = "\uFEFF";
  return text.starts_with(mark) ? mark.size() : 0;
}

}  // namespace krait::detail

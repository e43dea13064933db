#pragma once

// The words and numbers of a text file.

#include <algorithm>
#include <cctype>
#include <charconv>
#include <initializer_list>
#include <string>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <krait/types.hpp>

#include "core/text.hpp"
#include "io/input_file.hpp"

namespace krait::detail {

inline bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\r'; }

/// A word of the file, fit for a message.
inline std::string in_quotes(std::string_view word) {
  std::string text(word.substr(0, 40));
  std::ranges::replace_if(text, [](unsigned char c) { return std::isprint(c) == 0; }, '?');
  return '\'' + text + '\'';
}

inline void require_line_feeds(const InputFile& file, std::string_view line) {
  if (line.find('\r') < line.find_last_not_of(" \t\r"))
    file.fail("lines end in a carriage return alone; save the file with LF or CRLF");
}

/// The words of one line, taken in turn.
class Words {
 public:
  Words(const InputFile& file, std::string_view line) : file_(&file), rest_(line) { skip_blanks(); }

  bool holds_data() const { return !rest_.empty() && rest_.front() != '%'; }

  /// How many are left before a comment.
  int count() const {
    int words = 0;
    for (Words rest = *this; rest.holds_data(); rest.next("")) ++words;
    return words;
  }

  std::string_view next(const char* what) {
    if (rest_.empty()) file_->fail("{} is missing", what);
    const std::string_view word(rest_.begin(), std::ranges::find_if(rest_, is_blank));
    rest_.remove_prefix(word.size());
    skip_blanks();
    return word;
  }

  std::string one_of(const char* what, std::initializer_list<std::string_view> choices) {
    const std::string_view word = next(what);
    std::string lower = lower_case(word);
    if (std::ranges::count(choices, lower) > 0) return lower;
    file_->fail("{} is {}, and must be one of: {}", what, in_quotes(word),
                fmt::join(choices, ", "));
  }

  GlobalIndex whole(const char* what) {
    GlobalIndex number = 0;
    if (!rest_.starts_with('-') && take_plain(number)) return number;
    const std::string_view word = next(what);
    const std::errc status = parse(word, number);
    if (status == std::errc::result_out_of_range)
      file_->fail("{} {} is too large", what, in_quotes(word));
    if (status != std::errc{} || number < 0) {
      file_->fail("{} is {}, which is not a whole number", what, in_quotes(word));
    }
    return number;
  }

  double value(const char* what) {
    double number = 0;
    return take_plain(number) ? number : unusual_value(next(what));
  }

  void require_end() const {
    if (holds_data()) file_->fail("the line should have ended before {}", in_quotes(rest_));
  }

 private:
  /// The usual case, which looks at each character once.
  template <class Number>
  bool take_plain(Number& number) {
    const char* const last = std::to_address(rest_.end());
    const auto [end, status] = std::from_chars(std::to_address(rest_.begin()), last, number);
    if (status != std::errc{} || (end != last && !is_blank(*end))) return false;
    rest_ = {end, last};
    skip_blanks();
    return true;
  }

  template <class Number>
  static std::errc parse(std::string_view word, Number& number) {
    if (word.starts_with('+') && !word.starts_with("+-")) word.remove_prefix(1);
    const char* const last = std::to_address(word.end());
    const auto [end, status] = std::from_chars(std::to_address(word.begin()), last, number);
    return end == last ? status : std::errc::invalid_argument;
  }

  /// +1.5, Fortran's 1.5D+02 and 0.25-104, or a number too small for a double.
  double unusual_value(std::string_view word) const {
    std::string plain = lower_case(word);
    std::ranges::replace(plain, 'd', 'e');
    const std::size_t sign = plain.find_last_of("+-");
    if (plain.find('.') < sign && sign != std::string::npos && sign + 4 == plain.size() &&
        plain[sign - 1] != 'e')
      plain.insert(sign, "e");
    double number = 0;
    const std::errc status = parse(plain, number);
    if (status == std::errc{}) return number;
    if (status == std::errc::result_out_of_range) {
      if (plain.find("e-") != std::string::npos) return 0;
      file_->fail("the value {} is outside the range of a double", in_quotes(word));
    }
    file_->fail(
        "the value {} is not a number{}", in_quotes(word),
        word.find(',') != std::string_view::npos ? "; write a decimal point, not a comma" : "");
  }

  void skip_blanks() {
    while (!rest_.empty() && is_blank(rest_.front())) rest_.remove_prefix(1);
  }

  const InputFile* file_;
  std::string_view rest_;
};

}  // namespace krait::detail

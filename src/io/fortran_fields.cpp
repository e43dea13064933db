#include "io/fortran_fields.hpp"

#include <algorithm>
#include <cmath>

#include "io/words.hpp"

namespace krait::detail {
namespace {

/// Takes a number from the start of `text`, if there is one.
int take_number(std::string_view& text, int otherwise) {
  const char* const last = std::to_address(text.end());
  const auto [end, status] = std::from_chars(std::to_address(text.begin()), last, otherwise);
  text = {end, last};
  return otherwise;
}

bool take_one_of(std::string_view& text, std::string_view letters) {
  if (text.empty() || letters.find(text.front()) == std::string_view::npos) return false;
  text.remove_prefix(1);
  return true;
}

}  // namespace

FortranFields::FortranFields(InputFile& file, std::string_view format, GlobalIndex count,
                             const char* what)
    : file_(&file), what_(what), unread_(count) {
  std::string plain = lower_case(format);
  std::erase_if(plain, [](char c) { return is_blank(c) || c == ')'; });
  std::string_view rest = plain;
  int repeats = 1;
  int gap = 0;
  while (take_one_of(rest, "(,") || rest.find_first_of("0123456789-") == 0) {
    const std::size_t before = rest.size();
    const int number = take_number(rest, 1);
    if (take_one_of(rest, "p")) {
      scale_ = number;
    } else if (take_one_of(rest, "x")) {
      gap = std::clamp(number, 0, 1000);
    } else if (rest.size() < before) {
      repeats = number;
    } else if (rest.starts_with('-')) {
      break;
    }
  }
  const bool has_letter = take_one_of(rest, "iedfg");
  take_one_of(rest, "s");
  const int width = take_number(rest, 0);
  if (take_one_of(rest, ".")) decimals_ = take_number(rest, 0);
  if (take_one_of(rest, "e")) take_number(rest, 0);
  if (!has_letter || !rest.empty() || repeats < 1 || width < 1) {
    file.fail("the format of the {} is {}, and must be like (16I5) or (1P,4E20.12)", what,
              in_quotes(format));
  }
  per_line_ = repeats;
  width_ = static_cast<std::size_t>(width) + gap;
}

void FortranFields::read_line() {
  const std::optional<std::string_view> line = file_->next_line();
  if (!line) file_->fail("the file ends with {} of the {} still to come", unread_, what_);
  const auto count = std::min<std::size_t>(unread_, per_line_);
  unread_ -= static_cast<GlobalIndex>(count);

  // Other languages write such files with blanks between the numbers, and don't keep to the widths.
  Words words(*file_, *line);
  const bool are_apart = std::cmp_equal(words.count(), count);
  // SciPy writes some reals one column narrower than it declares.
  const std::size_t length = line->find_last_not_of(" \r") + 1;
  const std::size_t width = decimals_ > 0 && length == count * (width_ - 1) ? width_ - 1 : width_;
  if (!are_apart && (count - 1) * width >= line->size())
    file_->fail("this line should have {} of the {}, each {} wide", count, what_, width_);
  if (file_->may_be_cut() && length < count * width_) file_->fail_as_cut();
  for (std::size_t k = 0; k < count; ++k)
    fields_.push_back(are_apart ? words.next("") : line->substr(k * width, width));
  std::ranges::reverse(fields_);
}

std::string_view FortranFields::next() {
  if (fields_.empty()) read_line();
  const std::string_view field = fields_.back();
  fields_.pop_back();
  return field;
}

GlobalIndex FortranFields::whole() {
  Words words(*file_, next());
  const GlobalIndex number = words.whole("an index");
  words.require_end();
  return number;
}

double FortranFields::real() {
  std::string field(next());
  for (const char* gap : {"E ", "D "}) {  // old compilers leave out the exponent's plus
    const std::size_t at = field.find(gap);
    if (at != std::string::npos) field[at + 1] = '+';
  }
  Words words(*file_, field);
  const double value = words.value("a value");
  words.require_end();
  if (decimals_ > 0 && value != 0 && std::isfinite(value) && field.find('.') == std::string::npos) {
    file_->fail(
        "the value {} has no decimal point, so Fortran would take its last {} digits for decimals. "
        "Write the point",
        in_quotes(field), decimals_);
  }
  const bool has_exponent =
      field.find_first_of("EeDd+-", field.find_first_of("0123456789.")) != std::string::npos;
  return has_exponent ? value : value / std::pow(10, scale_);
}

}  // namespace krait::detail

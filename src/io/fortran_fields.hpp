#pragma once

#include <string_view>
#include <vector>

#include <krait/types.hpp>

#include "io/input_file.hpp"

namespace krait::detail {

/// A list of numbers that Fortran has written in a format such as (16I5) or (1P,4E20.12). It starts
/// on a new line.
class FortranFields {
 public:
  FortranFields(InputFile& file, std::string_view format, GlobalIndex count, const char* what);

  GlobalIndex whole();
  double real();

 private:
  std::string_view next();
  void read_line();

  InputFile* file_;
  const char* what_;
  GlobalIndex unread_;  // on the lines to come
  std::size_t per_line_ = 1;
  std::size_t width_ = 0;
  int decimals_ = 0;
  int scale_ = 0;
  std::vector<std::string_view> fields_;  // the rest of this line, from its end
};

}  // namespace krait::detail

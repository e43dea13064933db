#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "names.hpp"

/// What each file holds, as far as that can be seen before it is read. A pipe can't be looked at.
class Survey {
 public:
  /// `files` are the program's others that hold scalars of the matrix's type.
  Survey(const krait::Context& context, const MatrixRequest& request,
         std::vector<std::string> files)
      : precision_(request.precision) {
    files.insert(files.begin(), {request.matrix, request.to_precondition, request.near_null_space});
    bool is_complex = false;
    for (const std::string& file : files) {
      if (contents_.contains(file)) continue;
      const bool can_look = file == "-" || std::filesystem::is_regular_file(file);
      contents_[file] = can_look ? krait::inspect_file(context, file) : krait::FileContents();
      is_complex = is_complex || contents_[file].is_complex;
    }
    if (precision_ == "auto") precision_ = is_complex ? "z" : "d";
  }

  /// The letter of the scalar to read the files into.
  const std::string& precision() const { return precision_; }

  const krait::FileContents& of(const std::string& file) const { return contents_.at(file); }

 private:
  std::string precision_;
  std::map<std::string, krait::FileContents> contents_;
};

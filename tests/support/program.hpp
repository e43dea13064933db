#pragma once

// Running the built programs as a user would, and reading what they leave.

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace krait::test {

/// A new folder that goes away with this object.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  std::string path(std::string_view name) const { return folder_ / name; }

  /// Makes a file, and returns its path.
  std::string file(std::string_view name, std::string_view contents) const;

 private:
  std::filesystem::path folder_;
};

std::string contents_of(const std::filesystem::path& path);

struct Outcome {
  int status;
  std::string out;
  std::string err;
};

/// The path of a program in the build tree, such as "examples/ex19".
std::string built(std::string_view program);

/// Runs a command of words separated by spaces, without a shell. "env A=1 ..." sets a variable.
Outcome run_command(const std::string& command, const std::string& krait_options = "");

/// Runs a line of the shell, for its pipes and redirections.
Outcome run_in_shell(const std::string& line);

/// A Matrix Market file of that `kind`, such as "coordinate real general".
inline std::string market(const std::string& kind, const std::string& rest) {
  return "%%MatrixMarket matrix " + kind + '\n' + rest;
}

/// Integers of that many bytes, or doubles, as a PETSc binary file has them.
std::string big_endian(int bytes, const std::vector<std::int64_t>& integers);
std::string big_endian(const std::vector<double>& reals);

/// The values of a vector in PETSc's binary format.
std::vector<double> read_petsc_vector(const std::filesystem::path& path);

/// The number that follows each `label` in `text`.
std::vector<double> numbers_after(const std::string& text, std::string_view label);

/// A row of -log_view, read by position.
struct EventRow {
  double count = 0;
  double seconds = 0;
  double flops = 0;
  double messages = 0;
  double message_bytes = 0;  // the mean
  double reductions = 0;
  double uploads = 0;
  double upload_bytes = 0;
  double downloads = 0;
  double download_bytes = 0;
};

/// The rows of one stage of -log_view, by name.
std::map<std::string, EventRow> events_in(const std::string& report, std::string_view stage);

}  // namespace krait::test

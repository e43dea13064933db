#include "support/program.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <bit>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <sstream>
#include <stdexcept>

namespace krait::test {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> words_of(const std::string& text) {
  std::istringstream stream(text);
  return {std::istream_iterator<std::string>(stream), {}};
}

}  // namespace

Scratch::Scratch() {
  std::string name = fs::temp_directory_path() / "krait-test-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw std::runtime_error("can't make " + name);
  folder_ = name;
}

Scratch::~Scratch() {
  std::error_code ignored;
  fs::remove_all(folder_, ignored);
}

std::string Scratch::file(std::string_view name, std::string_view contents) const {
  std::ofstream(path(name), std::ios::binary) << contents;
  return path(name);
}

std::string contents_of(const fs::path& path) {
  std::ostringstream contents;
  contents << std::ifstream(path, std::ios::binary).rdbuf();
  return contents.str();
}

std::string built(std::string_view program) {
  return fs::relative(fs::canonical("/proc/self/exe").parent_path().parent_path()) / program;
}

Outcome run_command(const std::string& command, const std::string& krait_options) {
  std::vector<std::string> words = words_of(command);
  if (!krait_options.empty())
    words.insert(words.begin(), {"env", "KRAIT_OPTIONS=" + krait_options});
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);

  const Scratch scratch;
  const std::string out = scratch.file("out", "");
  const std::string err = scratch.file("err", "");
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, out.c_str(), O_WRONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, err.c_str(), O_WRONLY, 0);
  pid_t child = 0;
  const int failure =
      posix_spawnp(&child, words.front().c_str(), &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (failure != 0) throw std::runtime_error("can't run " + command);

  int status = 0;
  waitpid(child, &status, 0);
  return {.status = WIFEXITED(status) ? WEXITSTATUS(status) : -1,
          .out = contents_of(out),
          .err = contents_of(err)};
}

Outcome run_in_shell(const std::string& line) {
  const Scratch scratch;
  return run_command("sh " + scratch.file("line", line));
}

std::string big_endian(int bytes, const std::vector<std::int64_t>& integers) {
  std::string data;
  for (const std::int64_t integer : integers) {
    for (int byte = bytes - 1; byte >= 0; --byte) data += static_cast<char>(integer >> (8 * byte));
  }
  return data;
}

std::string big_endian(const std::vector<double>& reals) {
  std::string data;
  for (const double real : reals) data += big_endian(8, {std::bit_cast<std::int64_t>(real)});
  return data;
}

std::vector<double> read_petsc_vector(const fs::path& path) {
  const std::string bytes = contents_of(path);
  std::size_t at = 0;
  const auto next = [&](int width) {
    std::uint64_t value = 0;
    for (int i = 0; i < width; ++i)
      value = (value << 8U) | static_cast<std::uint8_t>(bytes.at(at++));
    return value;
  };
  if (next(4) != 1211214) throw std::runtime_error("not a PETSc vector");
  std::vector<double> values(next(4));
  for (double& value : values) value = std::bit_cast<double>(next(8));
  if (at != bytes.size()) throw std::runtime_error("bytes follow the vector");
  return values;
}

std::vector<double> numbers_after(const std::string& text, std::string_view label) {
  std::vector<double> numbers;
  for (auto at = text.find(label); at != std::string::npos; at = text.find(label, at + 1)) {
    numbers.push_back(std::strtod(&text[at + label.size()], nullptr));
  }
  return numbers;
}

std::map<std::string, EventRow> events_in(const std::string& report, std::string_view stage) {
  std::map<std::string, EventRow> rows;
  std::istringstream lines(report);
  bool inside = false;
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("--- Event Stage")) inside = line.ends_with(": " + std::string(stage));
    const std::vector<std::string> fields = words_of(line);
    if (!inside || fields.size() != 26) continue;
    const auto field = [&](int place) { return std::stod(fields[place]); };
    rows[fields.front()] = {.count = field(1),
                            .seconds = field(3),
                            .flops = field(5),
                            .messages = field(7),
                            .message_bytes = field(8),
                            .reductions = field(9),
                            .uploads = field(22),
                            .upload_bytes = field(23),
                            .downloads = field(24),
                            .download_bytes = field(25)};
  }
  return rows;
}

}  // namespace krait::test

#include "core/option_database.hpp"

#include <cctype>
#include <cerrno>
#include <charconv>
#include <fstream>
#include <system_error>

#include "core/errors.hpp"
#include "core/text.hpp"

namespace krait::detail {
namespace {

constexpr std::string_view white_space = " \t\r\n\v\f";
constexpr int deepest_options_file = 16;
constexpr int most_options_files =
    1000;  // or files that each include the next twice would never end
constexpr std::size_t most_suggestions = 20;  // each is a search of all known names

/// "-ksp_rtol" and "--help" are names; "-1e-5" is a value.
bool is_name(std::string_view word) {
  const std::size_t letter = word.find_first_not_of('-');
  return (letter == 1 || letter == 2) &&
         std::isalpha(static_cast<unsigned char>(word[letter])) != 0;
}

/// A word ends at a # that follows a number or ends the word. Another may be part of a file's name.
std::string_view before_comment(std::string_view word) {
  const std::string_view start = word.substr(0, word.find('#'));
  double number = 0;
  const char* const last = std::to_address(start.end());
  const bool is_number = std::from_chars(std::to_address(start.begin()), last, number).ptr == last;
  return is_number || word.find_first_not_of('#', start.size()) == std::string_view::npos ? start
                                                                                          : word;
}

std::vector<std::string> split_words(std::string_view text) {
  std::vector<std::string> words;
  for (std::size_t at = text.find_first_not_of(white_space); at < text.size();
       at = text.find_first_not_of(white_space, at)) {
    const std::size_t start = at;
    if (text[start] == '#') {
      at = text.find_first_of("\r\n", start);
    } else if (text[start] == '"' || text[start] == '\'') {
      at = text.find(text[start], start + 1);
      if (at == std::string_view::npos) {
        reject("the options have a quote that is never closed: {}",
               text.substr(start, text.find('\n', start) - start));
      }
      words.emplace_back(text.substr(start + 1, at - start - 1));
      ++at;
    } else {
      at = start + words
                       .emplace_back(before_comment(
                           text.substr(start, text.find_first_of(white_space, start) - start)))
                       .size();
    }
  }
  return words;
}

std::string read_options_file(const std::string& path) {
  std::ifstream file(path);
  std::string text;
  for (std::string line; std::getline(file, line);) text += line + '\n';
  if (!file.eof()) {
    fail(Error::Kind::file, "-options_file: can't read '{}': {}", path,
         std::generic_category().message(errno));
  }
  if (text.find('\0') != std::string::npos) {
    fail(Error::Kind::file, "-options_file: '{}' is not plain text; save it as UTF-8", path);
  }
  return text.substr(byte_order_mark_size(text));
}

}  // namespace

// NOLINTBEGIN(misc-no-recursion): an options file may name another, to a bounded depth
void OptionSource::add_words(std::span<const std::string> words, int file_depth) {
  for (std::size_t i = 0; i < words.size(); ++i) {
    GivenOption option{.name = words[i], .value = std::nullopt};
    if (is_name(option.name)) {
      if (option.name.starts_with("--")) option.name.erase(0, 1);
      if (i + 1 < words.size() && !is_name(words[i + 1])) option.value = words[++i];
    }
    if (option.name != "-options_file") {
      if (option.name.starts_with('-')) option.name.insert(1, prefix_);
      places_[option.name].push_back(options_.size());
      options_.push_back(std::move(option));
      continue;
    }
    if (!option.value) reject("-options_file needs the name of a file");
    if (file_depth == deepest_options_file) {
      reject("-options_file: '{}' includes itself, or lies more than {} files deep", *option.value,
             deepest_options_file);
    }
    if (++files_read_ > most_options_files) {
      reject("-options_file: at '{}', files have been included more than {} times", *option.value,
             most_options_files);
    }
    option.used = true;
    options_.push_back(option);  // so that no output replaces the file
    add_text(read_options_file(*option.value), file_depth + 1);
  }
}

void OptionSource::add_text(std::string_view text, int file_depth) {
  add_words(split_words(text), file_depth);
}
// NOLINTEND(misc-no-recursion)

const GivenOption* OptionSource::use(std::string_view name) {
  const auto found = places_.find(name);
  if (found == places_.end()) return nullptr;
  const GivenOption& last = options_[found->second.back()];
  if (!last.used) {
    for (const std::size_t place : found->second) options_[place].used = true;
  }
  return &last;
}

std::string OptionSource::signature() const {
  std::string text;
  for (const GivenOption& option : options_) {
    text += option.name + '\0' + (option.value ? '=' + *option.value : "") + '\0';
  }
  return text;
}

std::vector<std::string> OptionDatabase::unused() const {
  std::vector<std::string> names;
  std::set<std::string> passed;
  const auto collect = [&](const OptionSource& source) {
    for (const GivenOption& option : source.options()) {
      if (!option.used && passed.insert(option.name).second) names.push_back(option.name);
    }
  };
  collect(*user);
  for (const auto& [signature, source] : defaults) collect(*source);
  return names;
}

void OptionDatabase::use_all_but(const std::vector<std::string>& names) const {
  for (const std::string& name : unused()) {
    if (std::ranges::count(names, name) > 0) continue;
    user->use(name);
    for (const auto& [signature, source] : defaults) source->use(name);
  }
}

std::vector<std::string> OptionDatabase::warnings() const {
  std::vector<std::string_view> names;
  names.reserve(known.size());
  for (const Known& option : known) names.emplace_back(option.name);

  std::vector<std::string> lines;
  for (const std::string& name : unused()) {
    std::string line = is_name(name) ? fmt::format("option {} was not used", name)
                                     : fmt::format("'{}' follows no option and was not used", name);
    if (lines.size() == most_suggestions) names.clear();
    const auto nearest = nearest_word(name.substr(0, name.find('=')), names);
    if (nearest && *nearest != name) {
      line += fmt::format("; did you mean {}?", *nearest);
    }
    lines.push_back(std::move(line));
  }
  return lines;
}

std::string OptionDatabase::help() const {
  std::string text = "Options, each with its default:\n";
  for (const Known& option : known) {
    text += fmt::format("  {:<46} {}\n", fmt::format("{} <{}>", option.name, option.fallback),
                        option.help);
  }
  return text;
}

}  // namespace krait::detail

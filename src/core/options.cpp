#include <krait/options.hpp>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <iterator>
#include <ranges>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/errors.hpp"
#include "core/internals.hpp"
#include "core/option_database.hpp"
#include "core/option_layers.hpp"
#include "core/petsc_spellings.hpp"
#include "core/text.hpp"

namespace krait {

using detail::GivenOption;
using detail::reject;
using detail::Spelling;

namespace {

const std::string& value_of(const GivenOption& option) {
  if (!option.value) reject("{} needs a value", option.name);
  return *option.value;
}

template <class Number>
Number parse_number(const GivenOption& option, Bounds<Number> bounds, std::string_view kind) {
  const std::string& text = value_of(option);
  const char* const last = text.data() + text.size();
  Number number{};
  const auto [end, status] =
      std::from_chars(text.data() + (text.starts_with('+') ? 1 : 0), last, number);
  if (status == std::errc::result_out_of_range) {
    reject("{} {}: the value is out of range", option.name, text);
  }
  if (status != std::errc{} || end != last || !std::isfinite(static_cast<double>(number))) {
    reject("{}: '{}' is not {}", option.name, text, kind);
  }
  if (number < bounds.least) reject("{} {}: must be at least {}", option.name, text, bounds.least);
  if (number > bounds.most) reject("{} {}: must be at most {}", option.name, text, bounds.most);
  return number;
}

bool parse_flag(const GivenOption& option, std::string_view name) {
  const std::string word = detail::lower_case(option.value.value_or("true"));
  if (const std::optional<bool> truth = detail::truth_of(detail::meaning_of(name, word)))
    return *truth;
  reject("{}: '{}' is neither true nor false", option.name, value_of(option));
}

/// In lower case.
std::string parse_word(const GivenOption& option, const std::vector<std::string_view>& words) {
  const std::string list = fmt::to_string(fmt::join(words, ", "));
  if (!option.value) reject("{} needs a value, one of: {}", option.name, list);
  std::string word = detail::lower_case(*option.value);
  if (std::ranges::count(words, word) > 0) return word;
  const auto nearest = detail::nearest_word(word, words);
  reject("{}: '{}' is unknown{} The choices are: {}", option.name, *option.value,
         nearest ? fmt::format("; did you mean {}?", *nearest) : ".", list);
}

/// A bad value is an error even for an option that has no effect.
void check_ignored(const GivenOption& option, const Spelling& spelling) {
  if (spelling.kind == Spelling::Kind::ignored_flag) {
    parse_flag(option, spelling.name);
  } else if (spelling.kind == Spelling::Kind::ignored_number) {
    parse_number<double>(option, {.least = 0}, "a finite number");
  } else if (!spelling.words.empty()) {
    parse_word(option, spelling.words.front());
  }
}

std::string help_of_ignored(const Spelling& spelling) {
  std::string help = "Accepted for PETSc's sake";
  if (!spelling.note.empty()) help += fmt::format("; {}", spelling.note);
  if (!spelling.words.empty()) help += fmt::format(": {}", fmt::join(spelling.words.front(), ", "));
  return help;
}

std::string under(std::string_view prefix, std::string_view name) {
  return fmt::format("-{}{}", prefix, name.substr(1));
}

}  // namespace

Options::Options(std::shared_ptr<detail::OptionDatabase> state)
    : state_(std::move(state)), sources_{state_->user} {}

const GivenOption* Options::find(std::string_view name, std::string* fallback) const {
  const std::vector<std::string_view> names = detail::names_of(name);
  const GivenOption* strongest = nullptr;
  for (const auto& source : sources_) {
    const GivenOption* given = nullptr;
    const auto try_prefix = [&](const std::string& prefix) {
      for (const std::string_view spelled : names) {
        if (const GivenOption* found = source->use(under(prefix, spelled))) given = found;
      }
    };
    try_prefix(prefix_);
    std::ranges::for_each(aliases_, try_prefix);
    if (given == nullptr) continue;
    strongest = given;
    if (source != state_->user && fallback != nullptr) *fallback = given->value.value_or("true");
  }
  return strongest;
}

const GivenOption* Options::look_up(std::string_view name, std::string fallback,
                                    std::string help) const {
  if (!name.starts_with('-')) reject("the name of option '{}' must start with a dash", name);
  const GivenOption* strongest = find(name, &fallback);
  const auto list = [&](std::string_view spelled, std::string_view shown, std::string text) {
    const std::string full_name = under(prefix_, spelled);
    if (!state_->known_names.insert(full_name).second) return;
    state_->known.push_back(
        {.name = full_name, .fallback = std::string(shown), .help = std::move(text)});
  };
  list(name, fallback, std::move(help));
  for (const Spelling& other : detail::spellings_of(name)) {
    if (other.is_synonym()) list(other.name, fallback, "The same as " + under(prefix_, name));
    if (!other.is_ignored()) continue;
    list(other.name, other.words.empty() ? "" : other.words.front().front(),
         help_of_ignored(other));
    if (const GivenOption* given = find(other.name, nullptr)) check_ignored(*given, other);
  }
  return strongest;
}

bool Options::flag(std::string_view name, bool fallback, std::string_view help) const {
  const GivenOption* given = look_up(name, fmt::to_string(fallback), std::string(help));
  return given != nullptr ? parse_flag(*given, name) : fallback;
}

int Options::integer(std::string_view name, int fallback, std::string_view help,
                     Bounds<int> bounds) const {
  const GivenOption* given = look_up(name, fmt::to_string(fallback), std::string(help));
  return given != nullptr ? parse_number(*given, bounds, "an integer") : fallback;
}

double Options::real(std::string_view name, double fallback, std::string_view help,
                     Bounds<double> bounds) const {
  const GivenOption* given = look_up(name, fmt::format("{:g}", fallback), std::string(help));
  return given != nullptr ? parse_number(*given, bounds, "a finite number") : fallback;
}

std::string Options::text(std::string_view name, std::string_view fallback,
                          std::string_view help) const {
  const GivenOption* given = look_up(name, std::string(fallback), std::string(help));
  return given != nullptr ? value_of(*given) : std::string(fallback);
}

std::string Options::choice(std::string_view name, std::string_view fallback, std::string_view help,
                            const std::vector<std::string_view>& choices) const {
  const std::vector<std::string_view> words = detail::with_petsc_words(name, choices);
  const GivenOption* given =
      look_up(name, std::string(fallback), fmt::format("{}: {}", help, fmt::join(words, ", ")));
  if (given == nullptr) return std::string(fallback);
  const std::string word = parse_word(*given, words);
  return std::ranges::count(choices, word) > 0 ? word : std::string(detail::meaning_of(name, word));
}

std::optional<std::vector<double>> detail::read_reals(const Options& options, std::string_view name,
                                                      std::size_t count,
                                                      std::string_view shown_default,
                                                      std::string_view help) {
  const GivenOption* given =
      Internals::look_up(options, name, std::string(shown_default), std::string(help));
  if (given == nullptr || !given->value) return std::nullopt;
  std::vector<double> numbers;
  for (const auto part : std::views::split(*given->value, ',')) {
    const GivenOption one{.name = given->name, .value = std::string(part.begin(), part.end())};
    numbers.push_back(parse_number<double>(one, {}, "a finite number"));
  }
  if (count != any_count && numbers.size() != count)
    reject("{} needs {} numbers, separated by commas", given->name, count);
  if (numbers.empty()) reject("{} needs a number", given->name);
  return numbers;
}

template <class Number>
Number detail::read_limit(const Options& options, std::string_view name, Number fallback,
                          std::string_view help, Number least) {
  const GivenOption* given =
      Internals::look_up(options, name, fmt::format("{:g}", static_cast<double>(fallback)),
                         fmt::format("{}; or unlimited", help));
  if (given == nullptr) return fallback;
  if (lower_case(value_of(*given)) == "unlimited") return std::numeric_limits<Number>::max();
  return parse_number<Number>(*given, {.least = least},
                              std::is_integral_v<Number> ? "an integer" : "a finite number");
}

template int detail::read_limit(const Options&, std::string_view, int, std::string_view, int);
template double detail::read_limit(const Options&, std::string_view, double, std::string_view,
                                   double);

Options Options::with_prefix(std::string_view prefix) const {
  if (prefix.starts_with('-')) reject("the options prefix '{}' must not have a dash", prefix);
  Options nested = *this;
  nested.prefix_ += prefix;
  for (std::string& alias : nested.aliases_) alias += prefix;
  return nested;
}

Options Options::with_defaults(std::string_view defaults) const {
  const auto source = std::make_shared<detail::OptionSource>(prefix_);
  source->add_text(defaults);

  // A program that makes a solver at each time step must not grow the database.
  const auto same = state_->defaults.try_emplace(source->signature(), source).first;

  Options layered = *this;
  layered.sources_.insert(layered.sources_.begin(), same->second);
  return layered;
}

Options detail::OptionLayers::with_overrides(const Options& options, std::string_view overrides) {
  constexpr int contexts_sources = 2;  // its defaults, and the user's options
  Options layered = options.with_defaults(overrides);
  auto& sources = layered.sources_;
  std::rotate(sources.begin(), sources.begin() + 1, sources.end() - contexts_sources);
  return layered;
}

Options detail::OptionLayers::with_prefix_and_alias(const Options& options, std::string_view prefix,
                                                    std::string_view alias) {
  Options nested = options.with_prefix(prefix);
  const Options specific = options.with_prefix(alias);
  nested.aliases_.push_back(specific.prefix_);
  std::ranges::copy(specific.aliases_, std::back_inserter(nested.aliases_));
  return nested;
}

Options detail::OptionLayers::with_prefix_over(const Options& options, std::string_view prefix,
                                               const std::vector<std::string>& weaker) {
  Options nested = options.with_prefix(prefix);
  nested.aliases_.clear();
  const auto add = [&](std::string_view alias) {
    const Options other = options.with_prefix(alias);
    nested.aliases_.push_back(other.prefix_);
    std::ranges::copy(other.aliases_, std::back_inserter(nested.aliases_));
  };
  std::ranges::for_each(weaker, add);
  add(prefix);
  return nested;
}

std::optional<std::string> detail::OptionLayers::peek(const Options& options,
                                                      std::string_view name) {
  const GivenOption* given = options.find(name, nullptr);
  return given != nullptr ? std::optional(lower_case(given->value.value_or(""))) : std::nullopt;
}

bool detail::OptionLayers::is_from_user(const Options& options, std::string_view name) {
  const auto is_given = [&](const std::string& prefix) {
    return options.state_->user->use(under(prefix, name)) != nullptr;
  };
  return is_given(options.prefix_) || std::ranges::any_of(options.aliases_, is_given);
}

std::vector<std::string> Options::unused() const { return state_->unused(); }

}  // namespace krait

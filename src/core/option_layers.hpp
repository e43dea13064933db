#pragma once

// What Krait's own solvers can do with Options, beyond the public class.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <krait/options.hpp>

namespace krait::detail {

inline constexpr std::size_t any_count = 0;

/// An option's `count` numbers, separated by commas. Nothing if it is not given, or is given bare.
std::optional<std::vector<double>> read_reals(const Options& options, std::string_view name,
                                              std::size_t count, std::string_view shown_default,
                                              std::string_view help);

/// A number, or `unlimited` for the largest there is.
template <class Number>
Number read_limit(const Options& options, std::string_view name, Number fallback,
                  std::string_view help, Number least);

struct OptionLayers {
  /// As with_defaults(), but they outrank all other defaults but the context's.
  static Options with_overrides(const Options& options, std::string_view overrides);

  /// As with_prefix(). An option may also be given under `alias`, which then outranks `prefix`.
  static Options with_prefix_and_alias(const Options& options, std::string_view prefix,
                                       std::string_view alias);

  /// The same, but here `prefix` outranks the others, of which the last is the stronger.
  static Options with_prefix_over(const Options& options, std::string_view prefix,
                                  const std::vector<std::string>& weaker);

  /// The value of an option in lower case, or nothing. It is not listed for -help.
  static std::optional<std::string> peek(const Options& options, std::string_view name);

  /// Whether the user has given that option, and not just the program.
  static bool is_from_user(const Options& options, std::string_view name);
};

}  // namespace krait::detail

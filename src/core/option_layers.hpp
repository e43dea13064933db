#pragma once

// What Krait's own solvers can do with Options, beyond the public class.

#include <optional>
#include <string_view>
#include <vector>

#include <krait/options.hpp>

namespace krait::detail {

/// An option's `count` numbers, separated by commas. Nothing if it is not given, or is given bare.
std::optional<std::vector<double>> read_reals(const Options& options, std::string_view name,
                                              std::size_t count, std::string_view shown_default,
                                              std::string_view help);

/// A number, or `unlimited` for the largest there is.
template <class Number>
Number read_limit(const Options& options, std::string_view name, Number fallback,
                  std::string_view help, Number least);

struct OptionLayers {
  /// As with_defaults(), for an option that may well go unread, and then gets no warning.
  static Options with_optional_default(const Options& options, std::string_view name,
                                       std::string_view value);

  /// As with_defaults(), but they outrank all other defaults but the context's.
  static Options with_overrides(const Options& options, std::string_view overrides);

  /// As with_prefix(). An option may also be given under `alias`, which then outranks `prefix`.
  static Options with_prefix_and_alias(const Options& options, std::string_view prefix,
                                       std::string_view alias);

  /// Whether the user has given that option, and not just the program.
  static bool is_from_user(const Options& options, std::string_view name);
};

}  // namespace krait::detail

#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include <krait/options.hpp>

namespace krait::detail {

/// An option's `count` numbers, separated by commas. Nothing if it is not given, or is given bare.
std::optional<std::vector<double>> read_reals(const Options& options, std::string_view name,
                                              std::size_t count, std::string_view shown_default,
                                              std::string_view help);

/// As with_defaults(), for an option that may well go unread, and then gets no warning.
Options with_optional_default(const Options& options, std::string_view name,
                              std::string_view value);

}  // namespace krait::detail

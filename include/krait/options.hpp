#pragma once

#include <limits>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <krait/types.hpp>

namespace krait {

namespace detail {
struct GivenOption;
class OptionSource;
struct OptionDatabase;
struct OptionLayers;
}  // namespace detail

/// The values that a numeric option may take, both ends included.
template <class T>
struct Bounds {
  T least = std::numeric_limits<T>::lowest();
  T most = std::numeric_limits<T>::max();
};

/// Reads PETSc-style options. Get one from Context::options().
///
/// A name has its dash: "-ksp_rtol". Each read lists the option for -help, and throws an Error that
/// names the option if its value is bad.
class KRAIT_API Options {
 public:
  /// On when given bare, or as true, on, yes or 1.
  bool flag(std::string_view name, bool fallback, std::string_view help) const;

  int integer(std::string_view name, int fallback, std::string_view help,
              Bounds<int> bounds = {}) const;

  double real(std::string_view name, double fallback, std::string_view help,
              Bounds<double> bounds = {}) const;

  std::string text(std::string_view name, std::string_view fallback, std::string_view help) const;

  /// One of `choices`, which are in lower case. The user's value may be in any case.
  std::string choice(std::string_view name, std::string_view fallback, std::string_view help,
                     const std::vector<std::string_view>& choices) const;

  /// Options that look for -sub_pc_type when asked for -pc_type, if `prefix` is "sub_".
  Options with_prefix(std::string_view prefix) const;

  /// Options that fall back on `defaults`, such as "-pc_type jacobi", written without the prefix.
  Options with_defaults(std::string_view defaults) const;

  const std::string& prefix() const noexcept { return prefix_; }

  /// The options that were given and that nothing has read so far.
  std::vector<std::string> unused() const;

 private:
  friend struct detail::Internals;
  friend struct detail::OptionLayers;
  explicit Options(std::shared_ptr<detail::OptionDatabase> state);

  const detail::GivenOption* find(std::string_view name, std::string* fallback) const;
  const detail::GivenOption* look_up(std::string_view name, std::string fallback,
                                     std::string help) const;

  std::shared_ptr<detail::OptionDatabase> state_;
  std::vector<std::shared_ptr<detail::OptionSource>> sources_;  // the strongest last
  std::string prefix_;
  std::vector<std::string> aliases_;  // prefixes that outrank it, the strongest last
};

}  // namespace krait

#pragma once

#include <memory>
#include <string>
#include <string_view>

#include <krait/types.hpp>

namespace krait {

namespace detail {
class Section;
}

/// What a solver is, as a tree of facts: see docs/library.md.
///
/// A path names a fact or a part of the tree, as "ksp/type", "pc/levels" and "pc/level/0/rows" do.
/// Asking for a path that is not there throws.
class KRAIT_API Description {
 public:
  bool has(std::string_view path) const;

  /// A word without quotes. Any other fact or part, such as the whole tree at "", is given as JSON.
  std::string at(std::string_view path) const;

  /// A fact that is a number, or true or false.
  double number(std::string_view path) const;

  /// What -ksp_view or -snes_view prints.
  std::string text() const;

 private:
  friend struct detail::Internals;
  explicit Description(detail::Section root);

  std::shared_ptr<const detail::Section> root_;
};

}  // namespace krait

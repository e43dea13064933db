#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <variant>
#include <vector>

namespace krait::detail {

/// A part of a solver's description: named facts, and the words that -ksp_view prints around them.
class Section {
 public:
  using Part = std::shared_ptr<const Section>;
  using Value = std::variant<std::monostate, bool, std::int64_t, double, std::string, Part>;

  /// Words, and then a fact unless its value is empty.
  struct Piece {
    std::string words;
    std::string path = {};
    std::string style = {};
    Value value = {};
  };

  Section() = default;

  template <class... Values>
  explicit Section(std::string_view layout, const Values&... values) {
    say(layout, values...);
  }

  /// Adds `layout`, in which each {path} or {path:style} makes the next value a fact. A Section
  /// becomes a part at that path, or with no path adds its facts to this one. The styles are
  /// `indent`, `quiet` for a fact that is not printed, `upper` for capitals, and those of {fmt}.
  template <class... Values>
  Section& say(std::string_view layout, const Values&... values) {
    return add(layout, {value_of(values)...});
  }

  /// A fact that is true or false, and the words to print if it is true.
  Section& say_if(bool holds, std::string_view path, std::string_view words);

  const std::vector<Piece>& pieces() const { return pieces_; }

  std::string text() const;

  /// As bytes for another rank, and back again.
  std::string packed() const;
  static Section unpacked(std::string_view bytes);

 private:
  template <class Given>
  static Value value_of(const Given& given) {
    if constexpr (std::is_same_v<Given, Section>) {
      return std::make_shared<const Section>(given);
    } else if constexpr (std::is_same_v<Given, bool>) {
      return given;
    } else if constexpr (std::is_integral_v<Given>) {
      return static_cast<std::int64_t>(given);
    } else if constexpr (std::is_floating_point_v<Given>) {
      return static_cast<double>(given);
    } else {
      return std::string(given);
    }
  }

  Section& add(std::string_view layout, const std::vector<Value>& values);

  std::vector<Piece> pieces_;
};

/// What an object's describe() says.
template <class Object>
Section section_of(const Object& object) {
  Section section;
  object.describe(section);
  return section;
}

/// `body` under PETSc's heading for a `kind` of object, such as "KSP".
Section object_section(std::string_view kind, std::string_view prefix, int ranks,
                       const Section& body);

}  // namespace krait::detail

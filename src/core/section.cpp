#include "core/section.hpp"

#include <locale>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "core/text.hpp"

// NOLINTBEGIN(misc-no-recursion): sections nest as solvers do

namespace krait::detail {
namespace {

struct Printer {
  const std::string& style;

  std::string operator()(std::monostate /*nothing*/) const { return {}; }
  std::string operator()(const Section::Part& part) const { return (*this)(part->text()); }

  std::string operator()(std::string words) const {
    if (style == "upper") {
      for (char& letter : words) letter = std::toupper(letter, std::locale::classic());
    }
    return style == "indent" ? indented(words) : words;
  }

  template <class Number>
    requires std::is_arithmetic_v<Number>
  std::string operator()(Number number) const {
    if (style.empty() && std::is_floating_point_v<Number>)
      return petsc_number(static_cast<double>(number));
    return fmt::format(fmt::runtime("{:" + style + '}'), number);
  }
};

using Tree = nlohmann::json;

struct Packer {
  Tree operator()(std::monostate /*nothing*/) const { return nullptr; }
  Tree operator()(const Section::Part& part) const { return Tree::array({part->packed()}); }
  Tree operator()(const auto& plain) const { return plain; }
};

Section::Value unpacked_value(const Tree& value) {
  if (value.is_array())
    return std::make_shared<Section>(Section::unpacked(value[0].get<std::string>()));
  if (value.is_boolean()) return value.get<bool>();
  if (value.is_number_integer()) return value.get<std::int64_t>();
  if (value.is_number()) return value.get<double>();
  if (value.is_string()) return value.get<std::string>();
  return {};
}

}  // namespace

std::string Section::packed() const {
  Tree pieces = Tree::array();
  for (const auto& [words, path, style, value] : pieces_)
    pieces.push_back(Tree::array({words, path, style, std::visit(Packer(), value)}));
  std::string bytes;
  Tree::to_cbor(pieces, bytes);
  return bytes;
}

Section Section::unpacked(std::string_view bytes) {
  Section section;
  for (const Tree& piece : Tree::from_cbor(bytes))
    section.pieces_.push_back({piece[0], piece[1], piece[2], unpacked_value(piece[3])});
  return section;
}

Section& Section::add(std::string_view layout, const std::vector<Value>& values) {
  for (const Value& value : values) {
    const std::size_t open = layout.find('{');
    const std::size_t close = layout.find('}');
    const std::string_view field = layout.substr(open + 1, close - open - 1);
    const std::size_t colon = field.find(':');
    pieces_.push_back({.words = std::string(layout.substr(0, open)),
                       .path = std::string(field.substr(0, colon)),
                       .style = std::string(colon < field.size() ? field.substr(colon + 1) : ""),
                       .value = value});
    layout.remove_prefix(close + 1);
  }
  pieces_.push_back({std::string(layout)});
  return *this;
}

Section& Section::say_if(bool holds, std::string_view path, std::string_view words) {
  pieces_.push_back({std::string(holds ? words : ""), std::string(path), "quiet", holds});
  return *this;
}

std::string Section::text() const {
  std::string text;
  for (const auto& [words, path, style, value] : pieces_)
    text += style == "quiet" ? words : words + std::visit(Printer{style}, value);
  return text;
}

Section object_section(std::string_view kind, std::string_view prefix, int ranks,
                       const Section& body) {
  return Section(fmt::format("{} Object: {} MPI process{}\n{{:indent}}", kind,
                             prefix.empty() ? "{prefix:quiet}{ranks}" : "({prefix}) {ranks}",
                             ranks == 1 ? "" : "es"),
                 prefix, ranks, body);
}

}  // namespace krait::detail

// NOLINTEND(misc-no-recursion)

#include <krait/description.hpp>

#include <utility>

#include <nlohmann/json.hpp>

#include "core/errors.hpp"
#include "core/section.hpp"

// NOLINTBEGIN(misc-no-recursion): sections nest as solvers do

namespace krait {
namespace {

using detail::Section;
using Tree = nlohmann::ordered_json;

Tree::json_pointer pointer_to(std::string_view path) {
  return Tree::json_pointer(path.empty() ? "" : '/' + std::string(path));
}

void add_facts(const Section& section, Tree& tree) {
  for (const Section::Piece& piece : section.pieces()) {
    const auto add = [&]<class Value>(const Value& value) {
      if constexpr (std::is_same_v<Value, Section::Part>) {
        add_facts(*value, tree[pointer_to(piece.path)]);
      } else if constexpr (!std::is_same_v<Value, std::monostate>) {
        tree[pointer_to(piece.path)] = value;
      }
    };
    std::visit(add, piece.value);
  }
}

/// Null if there is nothing at `path`.
Tree find(const Section& root, std::string_view path) {
  Tree tree;
  add_facts(root, tree);
  try {
    return tree.at(pointer_to(path));
  } catch (const Tree::exception&) {
    return {};
  }
}

Tree require(const Section& root, std::string_view path) {
  Tree found = find(root, path);
  if (found.is_null()) detail::reject("the solver's description has nothing at '{}'", path);
  return found;
}

}  // namespace

Description::Description(Section root) : root_(std::make_shared<Section>(std::move(root))) {}

bool Description::has(std::string_view path) const { return !find(*root_, path).is_null(); }

std::string Description::at(std::string_view path) const {
  const Tree found = require(*root_, path);
  return found.is_string() ? found.get<std::string>()
                           : found.dump(-1, ' ', false, Tree::error_handler_t::replace);
}

double Description::number(std::string_view path) const {
  const Tree found = require(*root_, path);
  if (found.is_boolean()) return found.get<bool>() ? 1 : 0;
  if (!found.is_number()) detail::reject("the solver's description has no number at '{}'", path);
  return found.get<double>();
}

std::string Description::text() const { return root_->text(); }

}  // namespace krait

// NOLINTEND(misc-no-recursion)

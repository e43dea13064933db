#pragma once

#include <algorithm>
#include <any>
#include <map>
#include <string>
#include <string_view>
#include <typeindex>
#include <utility>
#include <vector>

namespace krait::detail {

/// The types that a program has added to one option, such as -pc_type. A name has a factory for
/// each scalar that it was registered for. They outrank Krait's own, so that a type which a later
/// release adds can't break a program that has used its name.
class Registry {
 public:
  template <class Factory>
  void add(const std::string& name, Factory make) {
    types_[name][typeid(Factory)] = std::move(make);
  }

  bool empty() const { return types_.empty(); }

  /// Null if there is none.
  template <class Factory>
  const Factory* find(const std::string& name) const {
    const auto type = types_.find(name);
    if (type == types_.end() || !type->second.contains(typeid(Factory))) return nullptr;
    return std::any_cast<Factory>(&type->second.at(typeid(Factory)));
  }

  /// `built_in`, and then the registered names.
  std::vector<std::string_view> names_after(std::vector<std::string_view> built_in) const {
    for (const auto& [name, factories] : types_) {
      if (std::ranges::count(built_in, name) == 0) built_in.emplace_back(name);
    }
    return built_in;
  }

 private:
  std::map<std::string, std::map<std::type_index, std::any>> types_;
};

}  // namespace krait::detail

#include "given_options.hpp"

#include <array>
#include <charconv>
#include <locale>
#include <sstream>
#include <utility>

#include "objects.hpp"

namespace krait::petsc {

void GivenOptions::refresh() {
  char* all = nullptr;
  check(PetscOptionsGetAll(get(PetscObjectGetOptions, owner_), &all));
  std::string text = all != nullptr ? all : "";
  check(PetscFree(all));

  if (text != last_read_) {
    std::istringstream words(text);
    std::string* value = nullptr;
    for (std::string word; words >> word;) {
      if (get(PetscOptionsValidKey, word.c_str()) == PETSC_TRUE) {
        value = &all_.insert_or_assign(word.substr(1), "").first->second;
      } else if (value != nullptr) {
        *value += (value->empty() ? "" : " ") + word;
      }
    }
    last_read_ = std::move(text);
  }
  for_krait_ = take(prefix_of(owner_) + "krait_");
}

Settings GivenOptions::take(const std::string& prefix, std::string_view start) const {
  const std::string first = prefix + std::string(start);
  Settings taken;
  for (auto given = all_.lower_bound(first); given != all_.end() && given->first.starts_with(first);
       ++given) {
    PetscBool is_still_there = PETSC_FALSE;
    check(PetscOptionsHasName(get(PetscObjectGetOptions, owner_), nullptr,
                              ('-' + given->first).c_str(), &is_still_there));
    taken[given->first.substr(prefix.size())] = given->second;
  }
  return taken;
}

std::string as_text(PetscReal number) {
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), number).ptr};
}

std::string lower_case(std::string text) {
  for (char& letter : text) letter = std::tolower(letter, std::locale::classic());
  return text;
}

}  // namespace krait::petsc

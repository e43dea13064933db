#pragma once

#include <utility>

#include <krait/error.hpp>
#include <krait/types.hpp>

namespace krait::detail {

struct Internals {
  /// The smart pointer behind a public object.
  template <class Public>
  static const auto& pointer(const Public& object) {
    if (!object.state_) throw Error(Error::Kind::bad_input, "an object was used after a move");
    return object.state_;
  }

  template <class Public, class... Args>
  static Public make(Args&&... args) {
    return Public(std::forward<Args>(args)...);
  }

  template <class Map>
  static auto matrix_base(const Map& map) {
    return map.matrix_base();
  }

  template <class Map>
  static auto nested_solver_warning(const Map& map) {
    return map.nested_solver_warning();
  }

  template <class Public, class... Args>
  static auto look_up(const Public& options, Args&&... args) {
    return options.look_up(std::forward<Args>(args)...);
  }
};

template <class Public>
auto& state_of(const Public& object) {
  return *Internals::pointer(object);
}

}  // namespace krait::detail

#pragma once

#include <cstddef>
#include <string>

#include <krait/error.hpp>

namespace krait::detail {

/// A library that is loaded at run time, or the loader's message of why it could not be. It is
/// never closed, since it may have threads, or kernels that the GPU's driver knows of.
class SharedLibrary {
 public:
  /// Does not throw if loading fails. The errors of address() are of that `kind`.
  SharedLibrary(std::string file, Error::Kind kind);

  /// Whether loading failed.
  bool operator==(std::nullptr_t) const { return handle_ == nullptr; }

  /// The loader's message. Empty if the library is loaded.
  const std::string& failure() const { return failure_; }

  /// Whether the loader found no such file, as opposed to one that it can't use.
  bool is_absent() const;

  /// A symbol of the library or of one that it needs; null if there is none.
  void* find(const char* name) const;

  /// The same, but throws the loader's message where find() gives null.
  void* address(const char* name) const;

  template <class Function>
  Function* function(const char* name) const {
    return reinterpret_cast<Function*>(address(name));
  }

 private:
  std::string file_;
  Error::Kind kind_;
  void* handle_;
  std::string failure_;
};

}  // namespace krait::detail

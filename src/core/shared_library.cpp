#include "core/shared_library.hpp"

#include <dlfcn.h>

#include <utility>

#include "core/errors.hpp"

namespace krait::detail {

SharedLibrary::SharedLibrary(std::string file, Error::Kind kind)
    : file_(std::move(file)),
      kind_(kind),
      handle_(dlopen(file_.c_str(), RTLD_LAZY)),
      failure_(handle_ == nullptr ? dlerror() : "") {}

/// The message starts with the name as given only if the search failed. Otherwise it starts with
/// the path that was found, or with the name of a missing dependency.
bool SharedLibrary::is_absent() const { return failure_.starts_with(file_ + ':'); }

void* SharedLibrary::find(const char* name) const {
  return handle_ == nullptr ? nullptr : dlsym(handle_, name);
}

void* SharedLibrary::address(const char* name) const {
  if (handle_ == nullptr) fail(kind_, "{} can't be loaded: {}", file_, failure_);
  void* const found = dlsym(handle_, name);
  if (found == nullptr) fail(kind_, "{} is of no use: {}", file_, dlerror());
  return found;
}

}  // namespace krait::detail

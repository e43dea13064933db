#pragma once

// cuBLAS and cuSOLVER are loaded when they are first needed, so that a program starts at once, and
// without CUDA.

#include <dlfcn.h>

#include <cstdint>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>

#include "backend/cuda/cuda_device.hpp"
#include "core/errors.hpp"

namespace krait::detail {

/// One of the two, with its handle.
class DenseLibrary {
 public:
  struct Names {
    std::string file;
    std::string prefix;   // of all its functions
    std::string version;  // at the end of those that manage a handle
    int out_of_memory;    // the status for that
  };

  explicit DenseLibrary(Names names)
      : names_(std::move(names)), library_(dlopen(names_.file.c_str(), RTLD_LAZY)) {
    if (library_ == nullptr) {
      fail(Error::Kind::device,
           "dense matrices and direct solves on the GPU need the CUDA toolkit: {}", dlerror());
    }
    void* handle = nullptr;
    check(find<void**>("Create" + names_.version)(&handle), "Create");
    handle_ = Handle(handle, find<void*>("Destroy" + names_.version));
  }

  /// Calls a function on `stream`, with the handle and arguments of exactly its parameters' types.
  template <class... Arguments>
  void call(CUstream_st* stream, const std::string& name, Arguments... arguments) const {
    if ((is_misaligned(arguments) || ...)) {
      reject("{}{} needs each array aligned to the size of its scalar", names_.prefix, name);
    }
    check(find<void*, CUstream_st*>("SetStream" + names_.version)(handle_.get(), stream), name);
    check(find<void*, Arguments...>(name)(handle_.get(), arguments...), name);
  }

 private:
  template <class... Parameters>
  using Function = int (*)(Parameters...);
  using Handle = std::unique_ptr<void, Function<void*>>;

  /// A complex array may be, and would end the context with a fault.
  template <class Argument>
  static bool is_misaligned([[maybe_unused]] Argument argument) {
    if constexpr (std::is_pointer_v<Argument>) {
      // NOLINTNEXTLINE(bugprone-sizeof-expression): some are arrays of pointers
      return reinterpret_cast<std::uintptr_t>(argument) % sizeof(*argument) != 0;
    } else {
      return false;
    }
  }

  template <class... Parameters>
  Function<Parameters...> find(const std::string& name) const {
    void* address = dlsym(library_, (names_.prefix + name).c_str());
    if (address == nullptr)
      fail(Error::Kind::device, "{} is of no use: {}", names_.file, dlerror());
    return reinterpret_cast<Function<Parameters...>>(address);
  }

  void check(int status, const std::string& name) const {
    if (status == 0) return;
    if (status == names_.out_of_memory) {
      fail(Error::Kind::out_of_memory, "out of device memory: {}{} found no room for its own use",
           names_.prefix, name);
    }
    fail(Error::Kind::device, "{}{} failed with status {}", names_.prefix, name, status);
  }

  Names names_;
  void* library_;  // never closed: it has registered kernels with the driver
  Handle handle_{nullptr, nullptr};
};

}  // namespace krait::detail

#pragma once

// Python's global interpreter lock, in threads that the interpreter may end at any time.
//
// At exit, Python up to 3.13 unwinds the stack of a daemon thread that asks for the GIL, which
// aborts the process at the first destructor. Here such a thread sleeps for ever, as in 3.14.

#include <nanobind/nanobind.h>

namespace krait::python {

namespace nb = nanobind;

/// Lets go of the GIL for a scope, in which the library works.
class WithoutGil {
 public:
  WithoutGil();
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil();
};

/// Takes the GIL back for a scope, if this thread has let go of it.
class WithGil {
 public:
  WithGil();
  WithGil(const WithGil&) = delete;
  WithGil& operator=(const WithGil&) = delete;
  ~WithGil();

 private:
  bool was_released_;
};

/// Calls a Python function, which may itself give up the GIL. The caller holds the GIL.
nb::object call(nb::handle function, const nb::tuple& arguments);

/// Has the process wait at exit until no thread works in the library, since BLAS and CUDA free
/// their memory then. A solve stops when it next looks for signals.
void wait_for_threads_at_exit();

}  // namespace krait::python

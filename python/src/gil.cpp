#include "gil.hpp"

#include <atomic>
#include <utility>

#include <pthread.h>
#include <unistd.h>

namespace krait::python {
namespace {

std::atomic<int> working_threads = 0;
thread_local PyThreadState* released_state = nullptr;  // null while this thread holds the GIL

/// Python's C functions throw nothing, so whatever unwinds through `step` is the thread's end.
template <class Step>
auto sleep_if_ended(const Step& step) {
  try {
    return step();
  } catch (...) {
    for (;;) pause();
  }
}

void release() {
  ++working_threads;
  released_state = PyEval_SaveThread();
}

void acquire() {
  --working_threads;
  working_threads.notify_all();
  sleep_if_ended([] { PyEval_RestoreThread(std::exchange(released_state, nullptr)); });
}

}  // namespace

WithoutGil::WithoutGil() { release(); }
WithoutGil::~WithoutGil() { acquire(); }

WithGil::WithGil() : was_released_(released_state != nullptr) {
  if (was_released_) acquire();
}

WithGil::~WithGil() {
  if (was_released_) release();
}

nb::object call(nb::handle function, const nb::tuple& arguments) {
  nb::object returned = nb::steal(
      sleep_if_ended([&] { return PyObject_CallObject(function.ptr(), arguments.ptr()); }));
  if (!returned.is_valid()) throw nb::python_error();
  return returned;
}

void wait_for_threads_at_exit() {
  pthread_atfork(nullptr, nullptr, [] { working_threads = 0; });  // a child has none of them
  Py_AtExit([] {
    for (int count = working_threads; count > 0; count = working_threads)
      working_threads.wait(count);
  });
}

}  // namespace krait::python

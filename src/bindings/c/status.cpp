#include <array>
#include <exception>
#include <new>
#include <stdexcept>

#include <krait/detail/fortran.h>

#include "bindings/c/handles.hpp"
#include "vector/layout.hpp"

namespace krait::detail::c {
namespace {

struct CallbackFailure : std::runtime_error {
  using std::runtime_error::runtime_error;
};

thread_local std::array<char, 2048> last_message{};  // fixed, so that keeping one can't fail

krait_status keep(krait_status status, std::string_view message) {
  last_message[message.copy(last_message.data(), last_message.size() - 1)] = '\0';
  return status;
}

krait_status status_of(Error::Kind kind) {
  switch (kind) {
    case Error::Kind::bad_input:
      return KRAIT_BAD_INPUT;
    case Error::Kind::out_of_memory:
      return KRAIT_OUT_OF_MEMORY;
    case Error::Kind::device:
      return KRAIT_DEVICE_FAILED;
    case Error::Kind::file:
      return KRAIT_FILE_FAILED;
    case Error::Kind::communication:
      return KRAIT_MPI_FAILED;
    case Error::Kind::zero_pivot:
      return KRAIT_ZERO_PIVOT;
    case Error::Kind::not_converged:
      return KRAIT_NOT_CONVERGED;
  }
  return KRAIT_INTERNAL_ERROR;
}

}  // namespace

krait_status status_of_exception() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return keep(status_of(error.kind()), error.what());
  } catch (const CallbackFailure& failure) {
    return keep(KRAIT_CALLBACK_FAILED, failure.what());
  } catch (const std::bad_alloc&) {
    return keep(KRAIT_OUT_OF_MEMORY, "out of host memory");
  } catch (const std::exception& error) {
    return keep(KRAIT_INTERNAL_ERROR, error.what());
  } catch (...) {
    return keep(KRAIT_INTERNAL_ERROR, "something was thrown that is not a std::exception");
  }
}

void check_callback(const RowLayout& layout, int status, std::string_view which) {
  if (!runtime_of(layout).communicator->any(status != 0)) return;
  throw CallbackFailure(status != 0
                            ? fmt::format("the program's {} returned {}", which, status)
                            : fmt::format("the program's {} failed on another rank", which));
}

Memory side_of(krait_memory memory) {
  if (memory != KRAIT_HOST && memory != KRAIT_DEVICE) {
    reject("{} is no krait_memory", static_cast<int>(memory));
  }
  return memory == KRAIT_DEVICE ? Memory::device : Memory::host;
}

}  // namespace krait::detail::c

const char* krait_error_message() { return krait::detail::c::last_message.data(); }

krait_status krait_fail_on_all_ranks(const krait_context* context, const krait_matrix* matrix,
                                     const krait_solver* solver, const char* message) {
  using namespace krait::detail;
  return c::run([&] {
    const auto refuse = [&] { reject("{}", message); };
    const auto refuse_with = [&](const auto& map) -> void {
      c::share_errors(map->shape().rows, refuse);
    };
    if (context != nullptr) c::share_errors(krait::RowLayout(context->context, 0), refuse);
    if (matrix != nullptr)
      std::visit([&](const auto& a) -> void { refuse_with(a.map); }, matrix->typed);
    if (solver != nullptr) std::visit(refuse_with, solver->typed);
    refuse();
  });
}

#include <krait/context.hpp>

#include <unistd.h>

#include <cstdio>
#include <exception>
#include <new>

#include "context/start.hpp"
#include "core/errors.hpp"
#include "core/internals.hpp"
#include "core/world.hpp"

namespace krait {
namespace {

constexpr int failure_status = 2;

int run_in(Context& context, const std::function<int(Context&)>& program) {
  const bool preload = context.options().flag("-preload", false,
                                              "Run once first, and leave that out of the profile");
  const bool progress = context.options().flag("-progress", true,
                                               "On a terminal, show how a long solve or read goes");
  if (progress && context.rank() == 0 && isatty(STDERR_FILENO) != 0) {
    detail::state_of(context).progress = std::make_shared<detail::ProgressLine>();
  }
  if (preload && !context.wants_help()) {
    program(context);
    detail::Device& device = *detail::state_of(context).device;
    if (device.profiler().enabled()) device.profiler().start(device);
  }
  const int status = program(context);
  context.finish();
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {  // what the program printed by itself
    detail::fail(Error::Kind::file, "can't write to standard output");
  }
  return status;
}

void report_failure(const char* message) {
  static_cast<void>(std::fprintf(stderr, "error: %s\n", message));
}

}  // namespace

int run_program(int argc, const char* const* argv,
                const std::function<int(Context&)>& program) noexcept {
  std::shared_ptr<detail::Communicator> world;
  const auto fail = [&](const char* message, int status = failure_status) {
    if (world) {
      world->fail_all([&] { report_failure(message); }, status);
    } else {
      report_failure(message);
    }
    return status;
  };
  try {
    world = detail::join_world();
    auto context =
        detail::Internals::make<Context>(detail::start_runtime(world, {argv, argv + argc}, {}));
    return run_in(context, program);
  } catch (const std::bad_alloc&) {
    return fail("out of host memory");
  } catch (const Error& error) {
    return fail(error.what(), error.kind() == Error::Kind::not_converged ? 1 : failure_status);
  } catch (const std::exception& error) {
    return fail(error.what());
  } catch (...) {
    return fail("the program threw something that is not a std::exception");
  }
}

}  // namespace krait

#include "support/backend.hpp"

#include <cstdlib>

#include "vector/layout.hpp"

namespace krait::test {

const std::string& why_no_cuda() {
  static const std::string why = [] {
    const Context context;
    return context.uses_cuda() ? "" : error_of([] { const Context cuda("-device cuda"); });
  }();
  return why;
}

void BackendTest::SetUp() {
  if (on_cuda() && !why_no_cuda().empty()) GTEST_SKIP() << why_no_cuda();
  context_ = std::make_unique<Context>(with_device(""));
}

std::string BackendTest::with_device(std::string_view options) {
  const char* more = on_cuda() ? std::getenv("KRAIT_TEST_CUDA_OPTIONS") : nullptr;
  // Ranks keep their rows unless a test says otherwise, so that a GPU runs the distributed code
  // too.
  return "-comm_group_size 1 -device " + GetParam() + ' ' + (more != nullptr ? more : "") + ' ' +
         std::string(options);
}

int number_in_environment(const char* name, int otherwise) {
  const char* given = std::getenv(name);
  return given != nullptr ? std::stoi(given) : otherwise;
}

std::string error_of(const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    return error.what();
  }
  return "nothing was thrown";
}

std::string from_first_rank(const Context& context, const std::string& text) {
  return detail::state_of(context).communicator->broadcast(text, 0);
}

std::string output_of(const Context& context, const std::function<void()>& work) {
  testing::internal::CaptureStdout();
  const std::string error = error_of(work);
  const std::string output = testing::internal::GetCapturedStdout();
  EXPECT_EQ(error, "nothing was thrown");
  return from_first_rank(context, output);
}

std::vector<double> joined(const RowLayout& layout, const std::vector<double>& own) {
  detail::Communicator& communicator = *detail::runtime_of(layout).communicator;
  detail::ByRank<double> to_all;
  for (int rank = 0; rank < communicator.size(); ++rank) to_all[rank] = own;
  return detail::concatenated(communicator.deliver(std::move(to_all)));
}

}  // namespace krait::test

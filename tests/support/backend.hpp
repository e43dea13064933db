#pragma once

// The fixture that runs a test on each back end. Such a test holds on any number of ranks.

#include <cmath>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <krait/krait.hpp>

namespace krait::test {

/// Why there is no CUDA back end to test; empty if there is one.
const std::string& why_no_cuda();

/// Its parameter is the value of -device.
class BackendTest : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override;

  Context& context() { return *context_; }
  static bool on_cuda() { return GetParam() == "cuda"; }

  /// Options for another context on this back end.
  static std::string with_device(std::string_view options);

 private:
  std::unique_ptr<Context> context_;
};

/// Has a second context, in which all ranks form one group. It needs several ranks.
class GroupTest : public BackendTest {
 protected:
  void SetUp() override {
    BackendTest::SetUp();
    if (IsSkipped()) return;
    if (context().ranks() == 1) GTEST_SKIP() << "this needs several ranks";
    shared = std::make_unique<Context>(with_device("-comm_group_size 64"));
  }

  std::unique_ptr<Context> shared;
};

/// For a fixture that derives from BackendTest.
#define KRAIT_RUN_ON_EACH_BACKEND(Suite)                                \
  INSTANTIATE_TEST_SUITE_P(On, Suite, ::testing::Values("cpu", "cuda"), \
                           [](const auto& test) { return test.param; })

#define KRAIT_ON_EACH_BACKEND(Suite)        \
  using Suite = ::krait::test::BackendTest; \
  KRAIT_RUN_ON_EACH_BACKEND(Suite)

/// For the length of a randomised test.
int number_in_environment(const char* name, int otherwise);

/// The message of the Error that `work` throws; "nothing was thrown" if it does not.
std::string error_of(const std::function<void()>& work);

/// What `work` writes to standard output on the first rank, on every rank.
std::string output_of(const Context& context, const std::function<void()>& work);

/// The first rank's `text`, on every rank.
std::string from_first_rank(const Context& context, const std::string& text);

/// A vector with these entries over all ranks.
template <class T = double>
Vector<T> vector_of(const RowLayout& layout, const std::vector<double>& entries) {
  Vector<T> vector(layout);
  for (GlobalIndex row = layout.first_row(); T& entry : vector.write()) {
    entry = static_cast<T>(entries.at(row++));
  }
  return vector;
}

/// All ranks' values in turn, on every rank.
std::vector<double> joined(const RowLayout& layout, const std::vector<double>& own);

template <class T>
std::vector<double> entries_of(const Vector<T>& vector) {
  const View<const T> own = vector.read();
  return joined(vector.layout(), {own.begin(), own.end()});
}

inline auto all_finite() {
  return testing::Each(testing::Truly([](double x) { return std::isfinite(x); }));
}

inline auto near(const std::vector<double>& expected, double tolerance) {
  return testing::Pointwise(testing::DoubleNear(tolerance), expected);
}

}  // namespace krait::test

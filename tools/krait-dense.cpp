// Tests and times a dense routine at several sizes: see docs/dense.md.

#include <algorithm>
#include <charconv>
#include <iostream>
#include <limits>
#include <optional>
#include <ranges>
#include <string>
#include <vector>

#include <fmt/core.h>

#include <krait/krait.hpp>

#include "krait_dense/routines.hpp"
#include "precision.hpp"

namespace {

constexpr const char* usage =
    "usage: krait-dense ROUTINE [-precision s|d|c|z] [-n SIZES] [OPTIONS]";

std::string list_routines() {
  std::string list = "The routines are:";
  for (const auto& routine : tester::routines<double>()) {
    list += fmt::format(" {}", routine.name);
    if (routine.lapack_name != routine.name) list += fmt::format(" ({})", routine.lapack_name);
  }
  return list;
}

int parse_size(std::string_view word) {
  int size = 0;
  const char* const last = std::to_address(word.end());
  const auto [end, status] = std::from_chars(std::to_address(word.begin()), last, size);
  if (status == std::errc{} && end == last && size > 0) return size;
  refuse(fmt::format("-n: '{}' is no size. Give a list like 100,1024:4096:1024", word));
}

std::vector<int> parse_sizes(const std::string& list) {
  std::vector<int> sizes;
  for (const auto item : std::views::split(list, ',')) {
    std::vector<int> numbers;
    for (const auto word : std::views::split(item, ':'))
      numbers.push_back(parse_size({word.begin(), word.end()}));
    if (numbers.size() == 1) numbers = {numbers[0], numbers[0], 1};
    if (numbers.size() != 3 || numbers[0] > numbers[1] ||
        (numbers[1] - numbers[0]) / numbers[2] > 100'000) {
      refuse(fmt::format(
          "-n: '{}' is neither a size nor a rising FIRST:LAST:STEP of at most 100,000 steps",
          std::string(item.begin(), item.end())));
    }
    for (long n = numbers[0]; n <= numbers[1]; n += numbers[2])
      sizes.push_back(static_cast<int>(n));
  }
  if (sizes.empty()) refuse("-n needs a size");
  return sizes;
}

struct Request {
  explicit Request(const krait::Options& options)
      : precision(options.choice("-precision", "d", "The scalar", {"s", "d", "c", "z"})),
        sizes(parse_sizes(
            options.text("-n", "256,1024,2048", "The orders: a list of N, or of FIRST:LAST:STEP"))),
        bound(options.real("-bound", 30, "The most scaled error that passes", {.least = 0})),
        scale(options.real("-scale", 1, "The size of the random entries", {.least = 0})),
        runs_on_cpu(options.flag("-cpu", true, "Run on the CPU as well as the GPU")) {}

  std::string precision;
  std::vector<int> sizes;
  double bound;
  double scale;
  bool runs_on_cpu;
};

struct Outcome {
  std::string rate;
  std::string rate_with_transfers;
  double error = 0;
};

/// `context` is null for a back end that is not to run.
template <class T>
Outcome measure(const krait::Context* context, const tester::Routine<T>& routine, int n,
                double scale) {
  if (context == nullptr) return {};
  try {
    // NOLINTNEXTLINE(misc-const-correctness): the test changes it
    tester::Trial<T> trial(*context, routine.needs, n, scale);
    const double error = routine.test(trial);
    const auto rate = [&](double seconds) {
      return fmt::format("{:.2f}", 1e-9 * routine.flops(n) / seconds);
    };
    return {.rate = rate(trial.seconds()),
            .rate_with_transfers = rate(trial.seconds() + trial.transfer_seconds()),
            .error = error / n / std::numeric_limits<krait::Real<T>>::epsilon()};
  } catch (const krait::Error& error) {
    using enum krait::Error::Kind;
    if (error.kind() != zero_pivot && error.kind() != out_of_memory) throw;
    std::cerr << fmt::format("N = {}: {}\n", n, error.what());
    return {
        .rate = "", .rate_with_transfers = "", .error = std::numeric_limits<double>::quiet_NaN()};
  }
}

template <class T>
int test(const krait::Context& context, const Request& request, std::string_view name) {
  const std::vector all = tester::routines<T>();
  const auto routine = std::ranges::find_if(
      all, [&](const auto& one) { return name == one.name || name == one.lapack_name; });
  if (routine == all.end())
    refuse(fmt::format("there is no routine '{}'. {}", name, list_routines()));
  if (routine->name == "refinement" && sizeof(krait::Real<T>) < sizeof(double)) {
    refuse("refinement goes from single precision to double, so it needs -precision d or z");
  }
  const krait::Context* gpu = context.uses_cuda() ? &context : nullptr;
  const krait::Context* cpu = gpu == nullptr ? &context : nullptr;
  std::optional<krait::Context> second;
  if (gpu != nullptr && request.runs_on_cpu && !second.emplace("-device cpu").uses_cuda())
    cpu = &*second;

  constexpr const char* row = "{:>8} {:>13} {:>13} {:>15} {:>13}  {}";
  context.print_line(fmt::format(row, "N", "CPU GFlop/s", "GPU GFlop/s", "with transfers",
                                 "Scaled error", "Result"));
  bool all_passed = true;
  for (const int n : request.sizes) {
    Outcome on_gpu = measure(gpu, *routine, n, request.scale);
    Outcome on_cpu = measure(cpu, *routine, n, request.scale);
    const double error = tester::worse(on_cpu.error, on_gpu.error);
    const bool passed = error <= request.bound;
    if (!passed) on_cpu = on_gpu = Outcome{};
    context.print_line(fmt::format(row, n, on_cpu.rate, on_gpu.rate, on_gpu.rate_with_transfers,
                                   fmt::format("{:.2e}", std::abs(error)),
                                   passed ? "ok" : "FAILED"));
    all_passed = all_passed && passed;
  }
  return all_passed ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) {
  std::vector<const char*> words(argv, argv + argc);
  const bool names_routine = argc > 1 && words[1][0] != '-';
  const char* name = names_routine ? words[1] : "";
  if (names_routine) words.erase(words.begin() + 1);

  return krait::run_program(
      static_cast<int>(words.size()), words.data(), [&](const krait::Context& context) {
        const Request request(context.options());
        const std::string help = fmt::format("{}\n{}", usage, list_routines());
        if (context.wants_help()) {
          context.print_line(help);
          return 0;
        }
        if (!names_routine) refuse("the routine is missing, or does not come first\n" + help);
        if (context.ranks() > 1)
          refuse("dense matrices live on one rank, so run this without mpirun");
        return with_precision(request.precision,
                              [&]<class T>(T) { return test<T>(context, request, name); });
      });
}

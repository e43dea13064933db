// Times repeated solves of an application system. Each line starts with seconds.

#include <algorithm>
#include <cmath>
#include <random>
#include <stdexcept>
#include <vector>

#include "application.hpp"

namespace {

using Vectors = std::vector<krait::Vector<double>>;

constexpr auto device = krait::Memory::device;

/// The better of two passes.
template <class Work>
double seconds_for(const krait::Context& context, const Work& work) {
  const auto pass = [&] {
    context.synchronize();
    const auto start = std::chrono::steady_clock::now();
    work();
    context.synchronize();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  };
  return std::min(pass(), pass());
}

template <class Result>
void require_converged(const Result& result) {
  if (!result.converged()) throw std::runtime_error(std::string(to_string(result.reason)));
}

Vectors random_vectors(const Application& system, int count) {
  std::mt19937 engine(count);
  std::normal_distribution<double> noise;
  Vectors vectors(count, system.b);
  for (krait::Vector<double>& vector : vectors) {
    for (double& entry : vector.write()) entry = noise(engine);
    vector.read(device);
  }
  return vectors;
}

/// 16 right-hand sides, together and then one at a time.
void time_right_sides(const Application& system, krait::LinearSolver<double>& solver) {
  const Vectors b = random_vectors(system, 16);
  Vectors x = b;
  const double together = seconds_for(*system.context, [&] {
    for (const krait::SolveResult& result : solver.solve_many(b, x)) require_converged(result);
  });
  const double apart = seconds_for(*system.context, [&] {
    for (std::size_t k = 0; k < b.size(); ++k) require_converged(solver.solve(b[k], x[k]));
  });
  system.context->print_line(fmt::format("{} {} right-hand sides", together, apart));
}

/// A solve after new values, and then one without.
void time_new_values(Application& system, krait::LinearSolver<double>& solver) {
  const auto solve = [&] { require_converged(solver.solve(system.b, system.x)); };
  const double renewed = seconds_for(*system.context, [&] {
    system.a.update_values(device);
    solve();
  });
  system.context->print_line(
      fmt::format("{} {} new values", renewed, seconds_for(*system.context, solve)));
}

/// Copies of the system in one batch, and then as many solves of one.
void time_batch(Application& system, krait::LinearSolver<double>& solver, int count) {
  const auto copies_of = [&](const auto& entries) {
    krait::Vector<double> all(krait::RowLayout(*system.context, std::ssize(entries) * count));
    const auto places = all.write();
    for (int k = 0; k < count; ++k)
      std::ranges::copy(entries, places.begin() + (k * std::ssize(entries)));
    return all;
  };
  const krait::Vector values = copies_of(system.a.read_values());
  const krait::Vector b = copies_of(system.b.read());
  krait::Vector x = b;
  const krait::BatchSolver batch(*system.context, system.a.read_offsets(), system.a.read_columns(),
                                 fmt::format("-ksp_rtol {}", tolerance));
  const double together = seconds_for(*system.context, [&] {
    const auto a = values.read(device);
    const auto from = b.read(device);
    const auto to = x.write(device);
    require_converged(
        batch
            .solve({a.data(), a.size()}, {from.data(), from.size()}, {to.data(), to.size()}, device)
            .back());
  });
  const double one =
      seconds_for(*system.context, [&] { require_converged(solver.solve(system.b, system.x)); });
  system.context->print_line(fmt::format("{} {} batch", together, count * one));
}

/// The median time of one solve.
void time_single_solves(Application& system, krait::LinearSolver<double>& solver, int count) {
  std::vector<double> times(count);
  for (double& seconds : times) {
    const auto start = std::chrono::steady_clock::now();
    require_converged(solver.solve(system.b, system.x));
    seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
  std::ranges::sort(times);
  system.context->print_line(fmt::format("{}", times[count / 2]));
}

int time_many(krait::Context& context) {
  Application system(context);
  system.attach_modes();
  krait::LinearSolver solver(system.a, fmt::format("-ksp_rtol {}", tolerance));
  if (const int count = context.options().integer("-batch", 0, "Time a batch of so many copies")) {
    time_batch(system, solver, count);
    return 0;
  }
  if (const int count =
          context.options().integer("-solves", 0, "Time so many solves, each by itself")) {
    time_single_solves(system, solver, count);
    return 0;
  }
  time_right_sides(system, solver);
  time_new_values(system, solver);
  return 0;
}

}  // namespace

int main(int argc, char** argv) { return krait::run_program(argc, argv, time_many); }

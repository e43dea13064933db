#pragma once

// What the programs that time a whole solve of an application system share.

#include <chrono>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/core.h>

#include <krait/krait.hpp>

inline constexpr double tolerance = 1e-8;

/// The system that corpus.py wrote to the folder of -system.
struct Application {
  explicit Application(const krait::Context& owner)
      : context(&owner),
        folder(owner.options().text("-system", "", "A folder that corpus.py wrote")),
        a(krait::read_matrix<double>(owner, folder / "system.bin")),
        b(krait::read_vectors<double>(a.shape().rows, folder / "system.bin").front()),
        x(a.make_vector()) {}

  /// None if the folder has no such file.
  std::vector<krait::Vector<double>> vectors_in(const char* name) const {
    if (!exists(folder / name)) return {};
    return krait::read_vectors<double>(a.shape().rows, folder / name);
  }

  void attach_modes() {
    const std::vector modes = vectors_in("near_null_space.bin");
    if (!modes.empty()) a.set_near_null_space(modes);
  }

  /// `solve` sets a solver up, leaves the solution in x, and returns its iterations. This prints
  /// the seconds, the iterations, the true relative residual and the label.
  template <class Solve>
  void time(std::string_view label, const Solve& solve) {
    x.fill(0);
    context->synchronize();
    const auto start = std::chrono::steady_clock::now();
    const int iterations = solve();
    context->synchronize();
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;

    krait::Vector residual = a.make_vector();
    a.apply(x, residual);
    residual.axpy(-1, b);
    context->print_line(
        fmt::format("{} {} {} {}", taken.count(), iterations, residual.norm() / b.norm(), label));
  }

  const krait::Context* context;
  std::filesystem::path folder;
  krait::CsrMatrix<double> a;
  krait::Vector<double> b;
  krait::Vector<double> x;
};

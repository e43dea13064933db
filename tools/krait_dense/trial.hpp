#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <limits>
#include <utility>

#include "probe.hpp"

namespace tester {

enum class Structure : std::uint8_t { general, symmetric, hermitian, definite };

/// What a routine works on.
struct Needs {
  Structure structure = Structure::general;
  int height = 1;  // times n, the columns
  bool has_second_matrix = false;
};

template <class T>
struct Operands {
  krait::DenseMatrix<T> a;
  krait::DenseMatrix<T> second;
  krait::Vector<T> b;  // with A's rows
};

/// One routine at one size on one back end: its random operands, and the best of its times.
template <class T>
class Trial {
 public:
  Trial(const krait::Context& context, Needs needs, int n, double scale)
      : context_(&context), given_(generate(context, needs, n, scale)), x_(n) {
    Random random(2);
    for (Wide& entry : x_) entry = random.next<T>();
  }

  const Operands<T>& given() const { return given_; }
  const Probe& x() const { return x_; }
  double seconds() const { return seconds_; }
  double transfer_seconds() const { return transfer_seconds_; }

  /// Times work(operands), which may spoil them, once they are on the device. Returns its result.
  template <class Work>
  auto run(const Work& work) {
    // A GPU loads each kernel when it is first used.
    const int least_runs = context_->uses_cuda() ? 3 : 1;
    double total = 0;
    for (int runs = 1;; ++runs) {
      Operands<T> operands = on_host();
      const double sending = time([&] {
        operands.a.read(krait::Memory::device);
        operands.second.read(krait::Memory::device);
        operands.b.read(krait::Memory::device);
      });
      const Clock::time_point start = Clock::now();
      auto result = work(operands);
      const double seconds = seconds_since(start);
      seconds_ = std::min(seconds_, seconds);
      transfer_seconds_ = std::min(transfer_seconds_, sending);
      total += seconds;
      if (total > 2 || (runs >= least_runs && (total > 0.02 || runs == 10))) return result;
    }
  }

  /// Brings a result to the host, and counts the time.
  template <class Array>
  Array fetch(Array result) {
    transfer_seconds_ += time([&] { result.read(); });
    return result;
  }

 private:
  using Clock = std::chrono::steady_clock;

  static Operands<T> generate(const krait::Context& context, Needs needs, int n, double scale) {
    const krait::RowLayout rows(context, krait::GlobalIndex{needs.height} * n);
    const int second_order = needs.has_second_matrix ? n : 0;
    Operands<T> made{krait::DenseMatrix<T>({rows, krait::RowLayout(context, n)}),
                     {context, second_order, second_order},
                     krait::Vector<T>(rows)};
    Random random(1);
    const auto fill = [&](const krait::View<T>& entries) {
      for (T& entry : entries) entry = static_cast<krait::Real<T>>(scale) * random.next<T>();
    };
    fill(made.a.write());
    fill(made.second.write());
    fill(made.b.write());
    if (needs.structure != Structure::general) mirror(made.a, needs.structure, scale);
    return made;
  }

  static void mirror(krait::DenseMatrix<T>& a, Structure structure, double scale) {
    const std::size_t n = a.rows();
    const krait::View<T> entries = a.update();
    const auto image = [&](T entry) {
      if constexpr (is_complex<T>) entry = structure == Structure::symmetric ? entry : conj(entry);
      return entry;
    };
    for (std::size_t j = 0; j < n; ++j) {
      for (std::size_t i = j + 1; i < n; ++i) entries[j + (i * n)] = image(entries[i + (j * n)]);
      T& diagonal = entries[j + (j * n)];
      diagonal += image(diagonal);
      if (structure == Structure::definite)
        diagonal += static_cast<krait::Real<T>>(3 * scale * a.rows());
    }
  }

  /// Copies whose device side is stale.
  Operands<T> on_host() const {
    Operands<T> copy{krait::DenseMatrix<T>(given_.a.shape()),
                     krait::DenseMatrix<T>(given_.second.shape()),
                     krait::Vector<T>(given_.b.layout())};
    const auto take = [](const krait::View<const T>& from, const krait::View<T>& to) {
      std::ranges::copy(from, to.begin());
    };
    take(given_.a.read(), copy.a.write());
    take(given_.second.read(), copy.second.write());
    take(given_.b.read(), copy.b.write());
    return copy;
  }

  template <class Work>
  double time(const Work& work) const {
    context_->synchronize();
    const Clock::time_point start = Clock::now();
    work();
    return seconds_since(start);
  }

  /// Once the device has caught up.
  double seconds_since(Clock::time_point start) const {
    context_->synchronize();
    return std::chrono::duration<double>(Clock::now() - start).count();
  }

  const krait::Context* context_;
  Operands<T> given_;
  Probe x_;
  double seconds_ = std::numeric_limits<double>::infinity();
  double transfer_seconds_ = std::numeric_limits<double>::infinity();
};

}  // namespace tester

// Generalised conjugate residuals (Eisenstat, Elman and Schultz, 1983), restarted. GCR keeps each
// direction z with its product v = A z, so B may change from one iteration to the next.

#include <algorithm>

#include "krylov/short_recurrence.hpp"
#include "krylov/types.hpp"
#include "vector/basis.hpp"

namespace krait::detail {
namespace {

template <class T>
struct GcrScalars {
  T scale;  // 1 / |v|
  T alpha;
};

/// Scales v and z so that v has length 1. Then x += alpha z and r -= alpha v, for alpha = (r, v),
/// and the convergence test
template <class T>
void minimize_along(Vector<T>& direction, Vector<T>& product, Vector<T>& solution,
                    Vector<T>& residual, GcrScalars<T>* s, const ConvergenceTest& test) {
  T* z = updating(direction);
  T* v = updating(product);
  T* x = updating(solution);
  T* r = updating(residual);
  const auto find_alpha = [=] KRAIT_HOST_DEVICE(const Sums<T>& total) {
    s->scale = test.quotient(T{1}, T{total.squares.root()});
    s->alpha = total.dot * s->scale;
  };
  dot_and_norm_then(residual, product, product, find_alpha, {"VecDotNorm2", 4, 2});
  summing_pass(
      residual, {"VecAXPY", 4, 8, {"VecAXPY", "VecNorm"}},
      [=] KRAIT_HOST_DEVICE(IndexRange rows) {
        Sums<T> sums;
        if (test.ended()) return sums;
        const auto [scale, alpha] = *s;
        for (const Index i : rows) {
          z[i] *= scale;
          v[i] *= scale;
          add_if_finite(x[i], alpha * z[i]);
          r[i] -= alpha * v[i];
          sums.squares.add(r[i]);
        }
        return sums;
      },
      [=] KRAIT_HOST_DEVICE(const Sums<T>& total) { test.check(total.squares.root()); });
  conclude_test(residual, test);
}

template <class T>
class Gcr final : public Method<T> {
 public:
  Gcr(const Options& options, const MethodDefaults& defaults)
      : restart_(options.integer("-ksp_gcr_restart", 30, "Iterations between GCR's restarts",
                                 {.least = 1, .most = 1'000'000})),
        cycle_(std::clamp(defaults.tolerances.max_iterations, 1, restart_)) {}

  void set_up(const RowLayout& layout) override {
    Device& device = device_of(layout);
    space_ = std::make_unique<Workspace>(Workspace{.z = {layout, cycle_},
                                                   .v = {layout, cycle_},
                                                   .r = work_vector<T>(layout),
                                                   .coefficients = Buffer<T>(device, cycle_),
                                                   .scalars = Buffer<GcrScalars<T>>(device, 1)});
  }

  // Iteration k of a cycle moves the matrix and 3 k + 15 vectors, and sums three times.
  void iterate(const System<T>& system, ConvergenceControl& stop) override {
    auto& [z, v, r, coefficients, scalars] = *space_;
    if (!system.starts_at_zero && stop.needs_reference())
      test_norm(system.b, stop.reference_test());
    system.first_true_residual(r);
    test_norm(r, stop.repeated_test());
    for (int k = 0; stop.keep_going(); k = (k + 1) % cycle_) {
      system.precondition(r, z[k]);
      system.matrix.apply(z[k], v[k]);
      if (k > 0) {
        v.dot({0, k}, v[k], coefficients.data());
        v.subtract_from(v[k], {0, k}, coefficients.data(), nullptr);
        z.subtract_from(z[k], {0, k}, coefficients.data(), nullptr);
      }
      minimize_along(z[k], v[k], system.x, r, scalars.data(), stop.next_test());
    }
  }

  int vectors() const override { return (2 * cycle_) + 1; }
  void describe(Section& section) const override { section.say("restart={restart}\n", restart_); }

 private:
  struct Workspace {
    Basis<T> z;
    Basis<T> v;  // orthonormal
    Vector<T> r;
    Buffer<T> coefficients;
    Buffer<GcrScalars<T>> scalars;
  };

  int restart_;
  int cycle_;  // the restart, or the limit of iterations if that is less
  std::unique_ptr<Workspace> space_;
};

}  // namespace

KRAIT_DEFINE_METHOD(gcr, std::make_unique<Gcr<T>>(options, defaults))

}  // namespace krait::detail

// A direct solve in single precision, or in double for a matrix that is too ill-conditioned.
// That is settled at set-up, so that a method sees the same B throughout.

#include <cmath>
#include <utility>

#include "core/errors.hpp"
#include "precond/factory.hpp"
#include "vector/vector.hpp"

namespace krait::detail {
namespace {

/// Whether a step of refinement, e -= B A e, cuts every error to a quarter: full accuracy in under
/// 30 steps. A few steps turn noise into the error that falls slowest.
template <class T>
bool refinement_converges(const Operator<T>& matrix, const Preconditioner<T>& inverse) {
  Vector<T> error = work_vector<T>(matrix.shape().rows);
  Vector<T> residual = work_vector<T>(error.layout());
  Vector<T> correction = work_vector<T>(error.layout());
  fill_with_noise(error);
  error.scale(1 / error.norm());
  for (int step = 0; step < 5; ++step) {
    matrix.apply(error, residual);
    inverse.apply(residual, correction);
    error.axpy(T{-1}, correction);
    const double left = error.norm();
    if (left <= epsilon<T>) return true;
    if (!std::isfinite(left) || (step > 0 && left > 0.25)) return false;
    if (step > 1 && left < 1e-2) return true;
    error.scale(1 / left);
  }
  return true;
}

template <class T>
class Fallback final : public Preconditioner<T> {
 public:
  Fallback(std::unique_ptr<Preconditioner<T>> single, std::unique_ptr<Preconditioner<T>> full)
      : single_(std::move(single)), full_(std::move(full)) {}

  void set_up(const SparseMatrix<T>& matrix) override {
    choose(matrix, [&](Preconditioner<T>& factors) { factors.set_up(matrix); });
  }

  void set_up_dense(const DenseStore<T>& matrix) override {
    choose(matrix, [&](Preconditioner<T>& factors) { factors.set_up_dense(matrix); });
  }

  void apply(const Vector<T>& x, Vector<T>& y) const override { chosen().apply(x, y); }

  bool rounds() const override { return true; }
  bool is_direct() const override { return true; }
  bool factors_densely() const override { return true; }
  bool only_queues() const override { return chosen().only_queues(); }

  std::string warning() const override {
    if (single_will_do_) return {};
    return "the matrix is too ill-conditioned for single precision, so it was factored in double";
  }

  std::string view() const override {
    return chosen().view() + (single_will_do_ ? "" : "  " + warning() + '\n');
  }

 private:
  const Preconditioner<T>& chosen() const { return single_will_do_ ? *single_ : *full_; }

  template <class SetUp>
  void choose(const Operator<T>& matrix, const SetUp& set_up_one) {
    try {
      set_up_one(*single_);
      single_will_do_ = refinement_converges(matrix, *single_);
    } catch (const Error& error) {
      if (error.kind() != Error::Kind::zero_pivot) throw;
      single_will_do_ = false;
    }
    if (!single_will_do_) set_up_one(*full_);
  }

  std::unique_ptr<Preconditioner<T>> single_;
  std::unique_ptr<Preconditioner<T>> full_;
  bool single_will_do_ = true;
};

}  // namespace

template <class T>
std::unique_ptr<Preconditioner<T>> make_fallback(std::unique_ptr<Preconditioner<T>> single,
                                                 std::unique_ptr<Preconditioner<T>> full) {
  return std::make_unique<Fallback<T>>(std::move(single), std::move(full));
}

#define KRAIT_INSTANTIATE(T)                                                                    \
  template std::unique_ptr<Preconditioner<T>> make_fallback(std::unique_ptr<Preconditioner<T>>, \
                                                            std::unique_ptr<Preconditioner<T>>);
KRAIT_FOR_EACH_DOUBLE(KRAIT_INSTANTIATE)

}  // namespace krait::detail

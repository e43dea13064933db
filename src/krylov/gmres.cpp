// Restarted GMRES (Saad and Schultz, 1986).

#include <fmt/core.h>

#include "krylov/gram_schmidt.hpp"
#include "krylov/restarted.hpp"

namespace krait::detail {
namespace {

template <class T>
class Gmres final : public Restarted<T> {
 public:
  Gmres(const Options& options, const Tolerances& tolerances)
      : Restarted<T>(options, tolerances), gram_schmidt_(options) {}

  void set_up(const RowLayout& layout) override {
    Restarted<T>::set_up(layout);
    gram_schmidt_.set_up(device_of(layout), this->cycle());
  }

  std::string view() const override {
    return fmt::format("type: gmres\n  restart={}, using {}\n", this->restart(),
                       gram_schmidt_.view());
  }

 protected:
  // Iteration j moves the matrix and 2 j + 7 vectors with no preconditioner, and sums twice.
  void run_cycle(const System<T>& system, StopTest& stop) override {
    Basis<T>& v = this->basis();
    for (int j = 1; j <= this->cycle() && stop.keep_going(); ++j) {
      system.apply(v[j - 1], v[j], this->work());  // v_j = B A v_(j-1)
      gram_schmidt_.orthogonalize(v, j);           // h = V' v_j, v_j -= V h
      this->normalize_and_test(j, gram_schmidt_.parts(), gram_schmidt_.remainder(),
                               this->judge(stop, j));
    }
  }

 private:
  GramSchmidt<T> gram_schmidt_;
};

}  // namespace

template <class T>
std::unique_ptr<Method<T>> make_gmres(const Options& options, const Tolerances& tolerances) {
  return std::make_unique<Gmres<T>>(options, tolerances);
}

#define KRAIT_INSTANTIATE(T) \
  template std::unique_ptr<Method<T>> make_gmres(const Options&, const Tolerances&);
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail

// Restarted GMRES (Saad and Schultz, 1986), and its flexible form (Saad, 1993).

#include <fmt/core.h>

#include "krylov/gram_schmidt.hpp"
#include "krylov/restarted.hpp"

namespace krait::detail {
namespace {

template <class T>
class Gmres : public Restarted<T> {
 public:
  Gmres(const Options& options, const Tolerances& tolerances)
      : Restarted<T>(options, tolerances), gram_schmidt_(options) {}

  void set_up(const RowLayout& layout) override {
    Restarted<T>::set_up(layout);
    gram_schmidt_.set_up(device_of(layout), this->cycle());
  }

  std::string view() const override {
    return fmt::format("type: {}\n  restart={}, using {}\n", name(), this->restart(),
                       gram_schmidt_.view());
  }

 protected:
  // Iteration j moves the matrix and 2 j + 7 vectors with no preconditioner, and sums twice.
  void run_cycle(const System<T>& system, StopTest& stop) override {
    Basis<T>& v = this->basis();
    for (int j = 1; j <= this->cycle() && stop.keep_going(); ++j) {
      extend(system, j);                  // v_j = B A v_(j-1)
      gram_schmidt_.orthogonalize(v, j);  // h = V' v_j, v_j -= V h
      this->normalize_and_test(j, gram_schmidt_.parts(), gram_schmidt_.remainder(),
                               this->judge(stop, j));
    }
  }

  virtual void extend(const System<T>& system, int j) {
    system.apply(this->basis()[j - 1], this->basis()[j], this->work());
  }

  virtual const char* name() const { return "gmres"; }

 private:
  GramSchmidt<T> gram_schmidt_;
};

/// It keeps each z = B v, so B may change from one iteration to the next.
template <class T>
class FlexibleGmres final : public Gmres<T> {
 public:
  using Gmres<T>::Gmres;

  void set_up(const RowLayout& layout) override {
    Gmres<T>::set_up(layout);
    z_ = std::make_unique<Basis<T>>(layout, this->cycle());
  }

  int vectors() const override { return Gmres<T>::vectors() + this->cycle(); }

 protected:
  void extend(const System<T>& system, int j) override {
    system.apply(this->basis()[j - 1], this->basis()[j], (*z_)[j - 1]);
  }

  const Basis<T>* directions(const System<T>& system) override {
    return system.has(Side::right) ? z_.get() : &this->basis();
  }

  const char* name() const override { return "fgmres"; }

 private:
  std::unique_ptr<Basis<T>> z_;
};

}  // namespace

template <class T>
std::unique_ptr<Method<T>> make_gmres(const Options& options, const Tolerances& tolerances) {
  return std::make_unique<Gmres<T>>(options, tolerances);
}

template <class T>
std::unique_ptr<Method<T>> make_fgmres(const Options& options, const Tolerances& tolerances) {
  return std::make_unique<FlexibleGmres<T>>(options, tolerances);
}

#define KRAIT_INSTANTIATE(T)                                                         \
  template std::unique_ptr<Method<T>> make_gmres(const Options&, const Tolerances&); \
  template std::unique_ptr<Method<T>> make_fgmres(const Options&, const Tolerances&);
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail

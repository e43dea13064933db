// x += scale B (b - A x)

#include <fmt/core.h>

#include "core/text.hpp"
#include "krylov/polynomial.hpp"

namespace krait::detail {
namespace {

template <class T>
class Richardson final : public Polynomial<T> {
 public:
  explicit Richardson(const Options& options)
      : scale_(options.real("-ksp_richardson_scale", 1, "The damping factor")) {}

  std::string view() const override {
    return fmt::format("type: richardson\n  damping factor={}\n", petsc_number(scale_));
  }

 protected:
  StepWeights weights(int /*k*/) override { return {.keep = 0, .take = scale_}; }

 private:
  double scale_;
};

}  // namespace

template <class T>
std::unique_ptr<Method<T>> make_richardson(const Options& options, const StopRule& /*tolerances*/) {
  return std::make_unique<Richardson<T>>(options);
}

#define KRAIT_INSTANTIATE(T) \
  template std::unique_ptr<Method<T>> make_richardson(const Options&, const StopRule&);
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail

#include "precond/factory.hpp"

#include <string>

namespace krait::detail {
namespace {

template <class T>
class Identity final : public Preconditioner<T> {
 public:
  void set_up(const SparseMatrix<T>& /*matrix*/) override {}
  void apply(const Vector<T>& x, Vector<T>& y) const override { y = x; }
  bool is_identity() const override { return true; }
  std::string view() const override { return "type: none\n"; }
};

}  // namespace

template <class T>
std::unique_ptr<Preconditioner<T>> make_preconditioner(const Options& options, int ranks,
                                                       const SolverFactory<T>& make_solver) {
  const std::string type =
      options.choice("-pc_type", ranks == 1 ? "ilu" : "bjacobi", "The preconditioner",
                     {"none", "jacobi", "ilu", "bjacobi", "asm"});
  if (type == "bjacobi" || type == "asm") return make_schwarz(options, type == "asm", make_solver);
  if (type == "jacobi") return make_jacobi<T>();
  if (type == "ilu") return make_ilu<T>(options);
  return std::make_unique<Identity<T>>();
}

#define KRAIT_INSTANTIATE(T)                                                           \
  template std::unique_ptr<Preconditioner<T>> make_preconditioner(const Options&, int, \
                                                                  const SolverFactory<T>&);
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail

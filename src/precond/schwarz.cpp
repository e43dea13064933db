// Restricted additive Schwarz (Cai and Sarkis, 1999), with one subdomain a rank: each solves on
// its own rows and those around them, and keeps the answer in its own.

#include <fmt/core.h>

#include "backend/event.hpp"
#include "core/text.hpp"
#include "matrix/subdomain.hpp"
#include "precond/factory.hpp"
#include "vector/vector.hpp"

namespace krait::detail {
namespace {

template <class T>
class Schwarz final : public Preconditioner<T> {
 public:
  Schwarz(const Options& options, bool overlaps, const SolverFactory<T>& make_solver)
      : name_(overlaps ? "asm" : "bjacobi"),
        overlap_(overlaps
                     ? options.integer("-pc_asm_overlap", 1,
                                       "Layers of other ranks' rows in a subdomain", {.least = 0})
                     : 0),
        solver_(make_solver(options.with_prefix("sub_").with_defaults("-ksp_type preonly"), 1)) {}

  void set_up(const SparseMatrix<T>& matrix) override {
    const Runtime& runtime = runtime_of(matrix.shape().rows);
    {
      const Event event(*runtime.device, "MatCreateSubMats", Event::whole_scope);
      if (!local_) local_ = std::make_unique<Local>(Subdomain(matrix, overlap_));
      local_->subdomain.load(matrix);
    }
    runtime.communicator->share_errors([&] { solver_->set_up(local_->subdomain.matrix()); });
  }

  void apply(const Vector<T>& x, Vector<T>& y) const override {
    auto& [subdomain, b, solution] = *local_;
    if (overlap_ > 0) {
      subdomain.gather(x, b);
      solver_->apply(b, solution);
      subdomain.keep_own(solution, y);
      return;
    }
    // The subdomain's vectors are this rank's parts of x and y, so nothing is copied.
    const Vector<T> own_x = work_vector(b.layout(), const_cast<T*>(reading(x)));
    Vector<T> own_y = work_vector(b.layout(), writing(y));
    solver_->apply(own_x, own_y);
    reading(own_y);  // in case it was written on the host
  }

  int matrix_copies() const override { return solver_->matrix_copies() + 1; }
  bool rounds() const override { return solver_->rounds(); }
  bool only_queues() const override { return solver_->only_queues(); }

  std::string view() const override {
    return fmt::format("type: {}\n  one block a rank, with an overlap of {}; the first rank's:\n{}",
                       name_, overlap_, indented(solver_->view()));
  }

 private:
  struct Local {
    explicit Local(Subdomain<T> part)
        : subdomain(std::move(part)),
          b(work_vector<T>(subdomain.matrix().shape().rows)),
          solution(work_vector<T>(b.layout())) {}

    Subdomain<T> subdomain;
    Vector<T> b;
    Vector<T> solution;
  };

  const char* name_;
  int overlap_;
  std::unique_ptr<Preconditioner<T>> solver_;
  std::unique_ptr<Local> local_;
};

}  // namespace

template <class T>
std::unique_ptr<Preconditioner<T>> make_schwarz(const Options& options, bool overlaps,
                                                const SolverFactory<T>& make_solver) {
  return std::make_unique<Schwarz<T>>(options, overlaps, make_solver);
}

#define KRAIT_INSTANTIATE(T)                                                     \
  template std::unique_ptr<Preconditioner<T>> make_schwarz(const Options&, bool, \
                                                           const SolverFactory<T>&);
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail

// One sweep of successive over-relaxation on the local block, from zero. With A = L + D + U:
//
//   forward    (D / omega + L) y = x
//   backward   (D / omega + U) y = x
//   symmetric  forward, then backward on (2 - omega) (D / omega) y

#include <string>

#include "backend/indices.hpp"
#include "core/errors.hpp"
#include "precond/reordered.hpp"
#include "precond/triangular_factor.hpp"
#include "precond/types.hpp"
#include "vector/layout.hpp"

namespace krait::detail {
namespace {

/// Sets omega / D, and returns the first row where D is zero. D grows by the sizes of each row's
/// entries from the block's end up to `l1_ends`, which the sweep leaves out.
template <class T>
First relax_diagonal(Device& device, const SparseRows<T>& block, const Index* l1_ends,
                     Real<T> omega, T* inverse) {
  return find_first(device, block.rows, [=] KRAIT_HOST_DEVICE(Index row) {
    T diagonal = diagonal_of(block, row);
    const Real<T> sign = real_part(diagonal) < 0 ? -1 : 1;
    for (Index p = block.ends[row]; p < l1_ends[row]; ++p)
      diagonal += sign * magnitude(block.values[p]);
    inverse[row] = omega / diagonal;
    return diagonal == T{};
  });
}

template <class T>
void scale_between_sweeps(Device& device, Real<T> omega, const T* inverse,
                          const Buffer<T>& halfway) {
  T* y = halfway.data();
  for_each(device, halfway.count(), [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    for (const Index i : rows) y[i] *= (2 - omega) / inverse[i];
  });
}

template <class T>
class Sor final : public Preconditioner<T> {
 public:
  Sor(const Shape& shape, const Options& options, bool is_l1)
      : Preconditioner<T>(shape),
        prefix_(options.prefix()),
        omega_(options.real("-pc_sor_omega", 1, "The relaxation factor",
                            {.least = 1e-6, .most = 2 - 1e-6})),
        is_l1_(options.flag("-pc_sor_l1", is_l1,
                            "Add the sizes of a row's entries on other ranks to its diagonal")) {
    const bool both =
        options.flag("-pc_sor_symmetric", false, "Sweep down and then up, which is the default");
    const bool down = options.flag("-pc_sor_forward", false, "Sweep down only");
    const bool up = options.flag("-pc_sor_backward", false, "Sweep up only");
    forward_ = both || down || !up;
    backward_ = both || up || !down;
  }

  void set_up(const Matrix<T>& given) override {
    const SparseMatrix<T>& matrix = sparse_of(given);
    const RowLayout& layout = matrix.shape().rows;
    Device& device = device_of(layout);
    runtime_of(layout).communicator->share_errors([&] {
      const SparseRows<T> block = matrix.local_block();
      if (!parts_) parts_ = std::make_unique<Triangles<T>>(layout, block);
      parts_->load(block);
      const First zero =
          relax_diagonal(device, block, is_l1_ ? matrix.rows().ends : block.ends,
                         static_cast<Real<T>>(omega_), parts_->inverse_diagonal.data());
      if (!zero.found()) return;
      fail(Error::Kind::zero_pivot,
           "SOR met a zero on the diagonal in row {}. Use -{}pc_type jacobi, which takes it as 1",
           natural_row(layout, zero.index), prefix_);
    });
  }

  void apply(const Vector<T>& x, Vector<T>& y) const override {
    Device& device = device_of(x.layout());
    const auto& [lower, upper, inverse, halfway] = *parts_;
    const double part = forward_ && backward_ ? 1 : 0.5;
    const Event event(device, "MatSOR", flops_of<T>(part * 2 * parts_->entries()),
                      part * parts_->solve_bytes());
    if (forward_ != backward_) {
      (forward_ ? lower : upper).solve(inverse.data(), reading(x), writing(y));
      return;
    }
    lower.solve(inverse.data(), reading(x), halfway.data());
    scale_between_sweeps(device, static_cast<Real<T>>(omega_), inverse.data(), halfway);
    upper.solve(inverse.data(), halfway.data(), writing(y));
  }

  PreconditionerTraits traits() const override {
    return {.is_asynchronous = true, .matrix_copies = 1};
  }

  void describe(Section& section) const override {
    const char* one_direction = forward_ ? "forward" : "backward";
    section.say("type = local_{sweep}, omega = {omega}\n",
                forward_ && backward_ ? "symmetric" : one_direction, omega_);
  }

 private:
  std::string prefix_;
  double omega_;
  bool is_l1_;
  bool forward_;
  bool backward_;
  std::unique_ptr<Triangles<T>> parts_;
};

}  // namespace

template <class T>
PreconditionerPointer<T> make_sor(const PreconditionerArguments<T>& arguments) {
  return with_ordering<T>(
      arguments, {.name = read_ordering(arguments.options, "-pc_sor_ordering_type")},
      [is_l1 = arguments.defaults.relaxation.is_l1](const Shape& shape, const Options& options) {
        return std::make_unique<Sor<T>>(shape, options, is_l1);
      });
}

KRAIT_INSTANTIATE_FUNCTION(make_sor)

}  // namespace krait::detail

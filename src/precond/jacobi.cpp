#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "backend/indices.hpp"
#include "backend/team.hpp"
#include "precond/types.hpp"
#include "vector/vector.hpp"

namespace krait::detail {
namespace {

enum class JacobiKind : std::uint8_t { diagonal, rowl1, rowmax, rowsum };
constexpr std::array<std::string_view, 4> jacobi_kinds{"diagonal", "rowl1", "rowmax", "rowsum"};

/// The 1-norm takes the diagonal's sign. It is so large that Jacobi's method converges undamped for
/// any definite matrix (Baker, Falgout, Kolev and Yang, 2011).
template <class T>
KRAIT_HOST_DEVICE T divisor_of(const SparseRows<T>& a, Index row, JacobiKind kind, Team team) {
  if (kind == JacobiKind::diagonal) return diagonal_of(a, row);
  T sum{};
  Real<T> norm = 0;
  Real<T> largest = 0;
  int is_negative = 0;
  for (Index p = a.begins[row] + team.member; p < a.ends[row]; p += team.size) {
    if (a.columns[p] == row && real_part(a.values[p]) < 0) is_negative = 1;
    sum += a.values[p];
    norm += magnitude(a.values[p]);
    largest = std::max(largest, magnitude(a.values[p]));
  }
  if (kind == JacobiKind::rowl1) return team.sum(norm) * (team.sum(is_negative) > 0 ? -1 : 1);
  return kind == JacobiKind::rowsum ? team.sum(sum) : T{team.most(largest)};
}

/// A divisor that is zero counts as 1, as in PETSc.
template <class T>
void invert_diagonal(const SparseMatrix<T>& matrix, JacobiKind kind, bool drops_sign, T* inverse) {
  const SparseRows<T> a = matrix.rows();
  const double members = kind == JacobiKind::diagonal ? 1 : matrix.pattern().members_for(4);
  for_each_in_teams(
      device_of(matrix.shape().rows), a.rows, members, [=] KRAIT_HOST_DEVICE(Index row, Team team) {
        const T divisor = divisor_of(a, row, kind, team);
        if (team.member > 0) return;
        inverse[row] =
            divisor == T{} ? T{1} : T{1} / (drops_sign ? T{magnitude(divisor)} : divisor);
      });
}

template <class T>
class Jacobi final : public Preconditioner<T> {
 public:
  Jacobi(const Shape& shape, const Options& options, PreconditionerDefaults::Relaxation defaults)
      : Preconditioner<T>(shape),
        kind_(options.choice("-pc_jacobi_type", defaults.is_l1 ? "rowl1" : "diagonal",
                             "What to divide each row by",
                             {jacobi_kinds.begin(), jacobi_kinds.end()})),
        drops_sign_(
            options.flag("-pc_jacobi_abs", defaults.drops_sign, "Divide by its absolute value")),
        inverse_(work_vector<T>(shape.rows)) {}

  void set_up(const Matrix<T>& matrix) override {
    const auto kind =
        static_cast<JacobiKind>(std::ranges::find(jacobi_kinds, kind_) - jacobi_kinds.begin());
    const auto stored = kind == JacobiKind::diagonal ? base_of(matrix).with_diagonal_blocks(1)
                                                     : sparse_of(matrix).shared();
    invert_diagonal(*stored, kind, drops_sign_, writing(inverse_));
  }

  void apply(const Vector<T>& x, Vector<T>& y) const override { y.pointwise_multiply(x, inverse_); }

  PreconditionerTraits traits() const override { return {.is_asynchronous = true}; }
  const Vector<T>* as_diagonal() const override { return &inverse_; }

  void describe(Section& section) const override {
    if (kind_ != jacobi_kinds.front()) section.say("type {divisor}\n", kind_);
  }

 private:
  std::string kind_;
  bool drops_sign_;
  Vector<T> inverse_;
};

}  // namespace

KRAIT_DEFINE_PRECONDITIONER(jacobi, std::make_unique<Jacobi<T>>(arguments.shape, arguments.options,
                                                                arguments.defaults.relaxation))

}  // namespace krait::detail

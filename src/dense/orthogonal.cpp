// cuSOLVER has only QR, so the other two are the QR of a rearranged copy. With J the reversal:
//
//   QL   A J = Q R, so A = (Q J) (J R J)
//   LQ   A* = Q R, so A = R* Q*

#include <array>
#include <cstdint>
#include <utility>

#include "backend/event.hpp"
#include "backend/team.hpp"
#include "core/errors.hpp"
#include "dense/factors.hpp"
#include "dense/pivots.hpp"

namespace krait {
namespace detail {
namespace {

enum class Kind : std::uint8_t { qr, ql, lq };

template <class T>
std::optional<Index> find_dependent_column(Device& device, DenseBlock<const T> r) {
  const BesideBlas quiet(device, r.columns * r.columns);
  const Buffer<Real<T>> parts(device, r.columns);
  Real<T>* left = parts.data();
  for_each_in_teams(device, r.columns, 0.5 * r.columns, [=] KRAIT_HOST_DEVICE(Index k, Team team) {
    Real<T> largest = 0;
    for (Index j = team.member; j <= k; j += team.size) {
      largest = std::max(largest, rough_magnitude(r(j, k)));
    }
    largest = team.most(largest);
    if (team.member == 0) left[k] = r(k, k) == T{} ? 0 : rough_magnitude(r(k, k)) / largest;
  });
  return find_lost_pivot(parts.to_host(), [&](Index k) {
    const std::vector<double> rows = carried_rows<T>(device, r, Half::upper, false, k);
    return rows.back() / length_of(rows);
  });
}

template <class T>
DenseMatrix<T> rearranged(Kind kind, DenseMatrix<T> a) {
  if (kind == Kind::qr) return unshared(std::move(a));
  const DenseStore<T>& from = state_of(a);
  const bool is_lq = kind == Kind::lq;
  DenseMatrix<T> copy =
      work_matrix<T>(shape_under(is_lq ? Transpose::conjugate : Transpose::none, from.shape()));
  copy_block(from.device(),
             is_lq ? from.to_read().transposed() : from.to_read().last_column_first(),
             state_of(copy).to_write(), {.conjugated = is_lq});
  return copy;
}

template <class T>
class OrthogonalFactors final : public Factors<T> {
 public:
  OrthogonalFactors(Kind kind, const Shape& of_a, DenseMatrix<T> a)
      : Factors<T>(of_a, rearranged(kind, std::move(a))),
        kind_(kind),
        inner_(of_a.rows.size() < of_a.columns.size() ? of_a.rows : of_a.columns),
        weights_(this->device(), inner_.size()) {
    Device& device = this->device();
    const DenseBlock<T> qr = this->packed().to_update();
    if (qr.is_empty()) return;
    const Event event(device, "MatQRFactorNum", Event::whole_scope);
    const double k = weights_.count();
    device.profiler().add(
        {.flops = flops_of<T>(2 * k * k * (std::max(qr.rows, qr.columns) - (k / 3)))});
    call_library(device, FactorQr<T>{qr, weights_.data()});
    if (qr.rows >= qr.columns) dependent_ = find_dependent_column<T>(device, qr);
  }

  void require_solvable() const override {
    const Index n = this->packed().columns();
    const char* name = std::array{"QR", "QL", "LQ"}.at(static_cast<std::size_t>(kind_));
    if (this->packed().rows() < n) {
      reject("{} can't solve with a matrix of {} x {}: use {}", name, this->shape.rows.size(),
             this->shape.columns.size(), kind_ == Kind::lq ? "Qr" : "Lq");
    }
    if (!dependent_) return;
    fail(Error::Kind::zero_pivot,
         "{} met a zero pivot in {} {}, so the matrix does not have full rank to this precision",
         name, kind_ == Kind::lq ? "row" : "column",
         kind_ == Kind::ql ? n - 1 - *dependent_ : *dependent_);
  }

  void solve(DenseBlock<const T> b, DenseBlock<T> x) const override {
    kind_ == Kind::lq ? find_shortest(b, x) : find_best_fit(b, x);
  }

  void solve_adjoint(DenseBlock<const T> b, DenseBlock<T> x) const override {
    kind_ == Kind::lq ? find_best_fit(b, x) : find_shortest(b, x);
  }

  double solve_flops() const override {
    const double n = this->packed().columns();
    return (4 * n * this->packed().rows()) - (n * n);
  }

  DenseMatrix<T> q() const {
    Device& device = this->device();
    const Event event(device, "MatQRFormQ", Event::whole_scope);
    DenseMatrix<T> q = work_matrix<T>({this->packed().shape().rows, inner_});
    const DenseBlock<T> columns = state_of(q).to_write();
    copy_block(device, this->packed().to_read(), columns);
    if (!columns.is_empty()) call_library(device, FormQ<T>{columns, weights_.data()});
    return rearranged(kind_, std::move(q));
  }

  /// R or L.
  DenseMatrix<T> triangle() const {
    const bool is_lq = kind_ == Kind::lq;
    DenseMatrix<T> triangle = work_matrix<T>(is_lq ? Shape(this->shape.rows, inner_)
                                                   : Shape(inner_, this->shape.columns));
    DenseBlock<T> as_r = state_of(triangle).to_write();
    if (kind_ == Kind::ql) as_r = as_r.last_row_first().last_column_first();
    copy_block(this->device(), this->packed().to_read(), is_lq ? as_r.transposed() : as_r,
               {.below = 0, .conjugated = is_lq});
    return triangle;
  }

 private:
  /// x = R^-1 Q* b
  void find_best_fit(DenseBlock<const T> b, DenseBlock<T> x) const {
    Device& device = this->device();
    const DenseBlock<const T> qr = this->packed().to_read();
    const Buffer<T> room(device, static_cast<std::size_t>(b.rows) * b.columns);
    const auto y = DenseBlock<T>::of(room.data(), b.rows, b.columns);
    copy_block(device, b, y);
    call_library(device, ApplyQ<T>{qr, weights_.data(), true, y});
    call_library(device, SolveTriangle<T>{qr, Half::upper, Transpose::none, y.top(x.rows)});
    copy_block<T>(device, y, kind_ == Kind::ql ? x.last_row_first() : x);
  }

  /// x = Q (R*)^-1 b
  void find_shortest(DenseBlock<const T> b, DenseBlock<T> x) const {
    Device& device = this->device();
    const DenseBlock<const T> qr = this->packed().to_read();
    copy_block(device, kind_ == Kind::ql ? b.last_row_first() : b, x);
    call_library(device, SolveTriangle<T>{qr, Half::upper, Transpose::conjugate, x.top(b.rows)});
    call_library(device, ApplyQ<T>{qr, weights_.data(), false, x});
  }

  Kind kind_;
  RowLayout inner_;  // between the two factors
  Buffer<T> weights_;
  std::optional<Index> dependent_;
};

template <class T>
std::shared_ptr<const Factors<T>> factor(Kind kind, DenseMatrix<T> a) {
  const Shape shape = state_of(a).shape();
  return std::make_shared<OrthogonalFactors<T>>(kind, shape, std::move(a));
}

}  // namespace
}  // namespace detail

using namespace detail;

template <class T>
Qr<T>::Qr(DenseMatrix<T> a) : Factorization<T>(factor(Kind::qr, std::move(a))) {}

template <class T>
DenseMatrix<T> Qr<T>::q() const {
  return factors_as<OrthogonalFactors<T>>(*this).q();
}

template <class T>
DenseMatrix<T> Qr<T>::r() const {
  return factors_as<OrthogonalFactors<T>>(*this).triangle();
}

template <class T>
Ql<T>::Ql(DenseMatrix<T> a) : Factorization<T>(factor(Kind::ql, std::move(a))) {}

template <class T>
DenseMatrix<T> Ql<T>::q() const {
  return factors_as<OrthogonalFactors<T>>(*this).q();
}

template <class T>
DenseMatrix<T> Ql<T>::l() const {
  return factors_as<OrthogonalFactors<T>>(*this).triangle();
}

template <class T>
Lq<T>::Lq(DenseMatrix<T> a) : Factorization<T>(factor(Kind::lq, std::move(a))) {}

template <class T>
DenseMatrix<T> Lq<T>::l() const {
  return factors_as<OrthogonalFactors<T>>(*this).triangle();
}

template <class T>
DenseMatrix<T> Lq<T>::q() const {
  return factors_as<OrthogonalFactors<T>>(*this).q();
}

KRAIT_INSTANTIATE_CLASS(Qr)
KRAIT_INSTANTIATE_CLASS(Ql)
KRAIT_INSTANTIATE_CLASS(Lq)

}  // namespace krait

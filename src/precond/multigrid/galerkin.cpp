#include "precond/multigrid/galerkin.hpp"

#include <cmath>

#include "backend/indices.hpp"
#include "backend/set_up_work.hpp"
#include "core/errors.hpp"
#include "precond/graph_orderings.hpp"
#include "vector/layout.hpp"
#include "vector/vector.hpp"

namespace krait::detail {
namespace {

template <class T>
bool has_diagonal_of_sign(const SparseMatrix<T>& matrix, int sign) {
  const Runtime& runtime = runtime_of(matrix.shape().rows);
  const SparseRows<T> a = matrix.rows();
  const First first = find_first(*runtime.device, a.rows, [=] KRAIT_HOST_DEVICE(Index row) {
    return sign * real_part(diagonal_of(a, row)) > 0;
  });
  return runtime.communicator->any(first.found());
}

/// The sign of A's diagonal, or 0 if each coarse row is coupled to another node.
template <class T>
int sign_for_null_rows(const SparseMatrix<T>& coarse, const SparseMatrix<T>& a) {
  const RowLayout& layout = coarse.shape().rows;
  const int block_size = state_of(layout).block_size;
  const SparseRows<T> c = coarse.rows();
  const First alone = find_first(device_of(layout), c.rows, [=] KRAIT_HOST_DEVICE(Index row) {
    return stands_alone(c, row, block_size);
  });
  if (!runtime_of(layout).communicator->any(alone.found())) return 0;
  return has_diagonal_of_sign(a, -1) && !has_diagonal_of_sign(a, 1) ? -1 : 1;
}

template <class T>
void scale_by_diagonal(const SparseMatrix<T>& matrix, Vector<T>& vector) {
  const SparseRows<T> a = matrix.local_block();
  T* v = updating(vector);
  for_each(device_of(vector.layout()), a.rows, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    for (const Index row : rows) v[row] *= diagonal_of(a, row);
  });
}

template <class T>
void mend_null_rows(SparseMatrix<T>& coarse, const Vector<T>& coarse_terms, int sign) {
  const RowLayout& layout = coarse.shape().rows;
  const int block_size = state_of(layout).block_size;
  const SparseRows<T> c = coarse.rows();
  const T* terms = reading(coarse_terms);
  const auto rounding = static_cast<Real<T>>(std::pow(epsilon<T>, 0.75));
  T* values = updating(coarse.values());
  for_each(device_of(layout), c.rows, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    for (const Index row : rows) {
      const Index diagonal = find(c.columns, c.begins[row], c.ends[row], row);
      if (diagonal < 0 || magnitude(values[diagonal]) > rounding * real_part(terms[row]) ||
          !stands_alone(c, row, block_size))
        continue;
      values[diagonal] = (terms[row] == T{} ? T{1} : terms[row]) * T(sign < 0 ? -1 : 1);
    }
  });
}

}  // namespace

template <class T>
void require_diagonal(const SparseMatrix<T>& matrix, const std::string& type,
                      const std::string& prefix) {
  const RowLayout& layout = matrix.shape().rows;
  const SparseRows<T> a = matrix.rows();
  const First zero = find_first(device_of(layout), a.rows, [=] KRAIT_HOST_DEVICE(Index row) {
    return diagonal_of(a, row) == T{} && !stands_alone(a, row, 1);
  });
  runtime_of(layout).communicator->share_errors([&] {
    if (!zero.found()) return;
    fail(Error::Kind::zero_pivot,
         "{} met a zero on the diagonal in row {}, which it can't work with. Try {}", type,
         natural_row(layout, zero.index), options_for_zero_diagonal(prefix));
  });
}

template <class T>
std::shared_ptr<const SparseMatrix<T>> restriction_for(const SparseMatrix<T>& a,
                                                       const SparseMatrix<T>& p) {
  const SparseMatrix<T>& adjoint = p.adjoint();
  count_work(device_of(a.shape().rows), SetUpStep::transpose, p.pattern().entries());
  if (!has_diagonal_of_sign(a, -1) || !has_diagonal_of_sign(a, 1)) return adjoint.shared();

  auto signed_rows = std::make_shared<SparseMatrix<T>>(adjoint.shared_pattern());
  const Vector<T> diagonal = a.diagonal();
  ColumnLookup<T> lookup(adjoint.pattern());
  const ByColumn<T> d = lookup.of(reading(diagonal));
  const SparseRows<T> r = adjoint.rows();
  T* values = writing(signed_rows->values());
  for_each(device_of(a.shape().rows), adjoint.pattern().entries(),
           [=] KRAIT_HOST_DEVICE(IndexRange entries) {
             for (const Index q : entries)
               values[q] = real_part(d[r.columns[q]]) < 0 ? -r.values[q] : r.values[q];
           });
  return signed_rows;
}

template <class T>
auto CoarseProduct<T>::set_up(const SparseMatrix<T>& r, const SparseMatrix<T>& a,
                              const SparseMatrix<T>& p) -> Result {
  make_plan(r, a, p);
  null_sign_.reset();
  Result product = multiply(r, a, p);
  terms_.reset();
  return product;
}

template <class T>
auto CoarseProduct<T>::update(const SparseMatrix<T>& r, const SparseMatrix<T>& a,
                              const SparseMatrix<T>& p) -> Result {
  make_plan(r, a, p);
  plan_->keep_workspace();
  return multiply(r, a, p);
}

template <class T>
void CoarseProduct<T>::make_plan(const SparseMatrix<T>& r, const SparseMatrix<T>& a,
                                 const SparseMatrix<T>& p) {
  if (plan_) return;
  plan_ = std::make_unique<GalerkinProduct<T>>(r, a, p, longest_row_, result_.lock());
  result_ = plan_->shared();
}

template <class T>
const Vector<T>& CoarseProduct<T>::measure_terms(const SparseMatrix<T>& r, const SparseMatrix<T>& a,
                                                 const SparseMatrix<T>& p) {
  if (!terms_) terms_ = Terms{work_vector<T>(a.shape().rows), work_vector<T>(r.shape().rows)};
  p.apply_magnitudes(nullptr, terms_->fine);
  scale_by_diagonal(a, terms_->fine);
  r.apply_magnitudes(&terms_->fine, terms_->coarse);
  return terms_->coarse;
}

template <class T>
auto CoarseProduct<T>::multiply(const SparseMatrix<T>& r, const SparseMatrix<T>& a,
                                const SparseMatrix<T>& p) -> Result {
  plan_->update(r);
  if (!null_sign_) null_sign_ = sign_for_null_rows(plan_->matrix(), a);
  if (const int sign = *null_sign_; sign != 0)
    mend_null_rows(plan_->matrix(), measure_terms(r, a, p), sign);
  return plan_->shared();
}

KRAIT_INSTANTIATE_FUNCTION(require_diagonal)
KRAIT_INSTANTIATE_FUNCTION(restriction_for)
KRAIT_INSTANTIATE_CLASS(CoarseProduct)

}  // namespace krait::detail

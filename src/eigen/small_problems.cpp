#include "eigen/small_problems.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "backend/lapack.hpp"

namespace krait::detail {
namespace lapack {

using Z = Complex<double>;

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
void dsygvd_(Int type, Letter job, Letter half, Int n, double* a, Int lda, double* b, Int ldb,
             double* values, double* work, Int size, int* int_work, Int int_size, int& info, Length,
             Length);
void zhegvd_(Int type, Letter job, Letter half, Int n, Z* a, Int lda, Z* b, Int ldb, double* values,
             Z* work, Int size, double* real_work, Int real_size, int* int_work, Int int_size,
             int& info, Length, Length);
void dggev_(Letter left, Letter right, Int n, double* a, Int lda, double* b, Int ldb,
            double* alpha_real, double* alpha_imaginary, double* beta, double* vl, Int ldvl,
            double* vr, Int ldvr, double* work, Int size, int& info, Length, Length);
void zggev_(Letter left, Letter right, Int n, Z* a, Int lda, Z* b, Int ldb, Z* alpha, Z* beta,
            Z* vl, Int ldvl, Z* vr, Int ldvr, Z* work, Int size, double* real_work, int& info,
            Length, Length);
void dgees_(Letter job, Letter sort, const void* select, Int n, double* a, Int lda, int& selected,
            double* real_parts, double* imaginary_parts, double* q, Int ldq, double* work, Int size,
            int* flags, int& info, Length, Length);
void zgees_(Letter job, Letter sort, const void* select, Int n, Z* a, Int lda, int& selected,
            Z* values, Z* q, Int ldq, Z* work, Int size, double* real_work, int* flags, int& info,
            Length, Length);
void dtrexc_(Letter job, Int n, double* t, Int ldt, double* q, Int ldq, int& from, int& to,
             double* work, int& info, Length);
void ztrexc_(Letter job, Int n, Z* t, Int ldt, Z* q, Int ldq, Int from, Int to, int& info, Length);
}
// NOLINTEND(readability-identifier-naming)

}  // namespace lapack

namespace {

using lapack::one_letter;
using lapack::Z;

bool is_real(const SmallMatrix& matrix) {
  return std::ranges::all_of(matrix.entries, [](Z entry) { return entry.imag() == 0; });
}

double largest_entry(const SmallMatrix& matrix) {
  return std::accumulate(matrix.entries.begin(), matrix.entries.end(), 0.0,
                         [](double most, Z entry) { return std::max(most, abs(entry)); });
}

void require_finite(const SmallMatrix& matrix) {
  if (!matrix.is_finite()) reject("the eigensolver met a NaN or an infinity in a product");
}

void require_success(int info) {
  if (info > 0) fail(Error::Kind::not_converged, "LAPACK did not converge on a small eigenproblem");
}

SmallPairs from_first_rank(Communicator& ranks, const SmallPairs& pairs) {
  SmallMatrix values(1, static_cast<int>(pairs.values.size()));
  values.entries = pairs.values;
  return {from_first_rank(ranks, values).entries, from_first_rank(ranks, pairs.vectors)};
}

/// Replaces `a` with the eigenvectors of A x = value C x. Returns false unless C is definite.
bool solve_definite(SmallMatrix& a, SmallMatrix c, std::vector<double>& values) {
  const int n = a.height;
  const int size = 1 + (6 * n) + (2 * n * n);
  std::vector<double> real_work(size);
  std::vector<int> int_work(3 + (5 * n));
  const auto int_size = static_cast<int>(int_work.size());
  lapack::claim_buffers();
  const int failure = lapack::with_info([&](int& info) {
    if (is_real(a) && is_real(c)) {
      std::vector<double> real_a = a.entries_as<double>();
      lapack::dsygvd_(1, 'V', 'U', n, real_a.data(), n, c.entries_as<double>().data(), n,
                      values.data(), real_work.data(), size, int_work.data(), int_size, info,
                      one_letter, one_letter);
      std::ranges::copy(real_a, a.entries.begin());
    } else {
      std::vector<Z> work(size);
      lapack::zhegvd_(1, 'V', 'U', n, a.entries.data(), n, c.entries.data(), n, values.data(),
                      work.data(), size, real_work.data(), size, int_work.data(), int_size, info,
                      one_letter, one_letter);
    }
  });
  if (failure > n) return false;
  require_success(failure);
  return true;
}

/// Whether B's Hermitian part stays definite if its diagonal loses more than rounding can. No
/// eigenvalue is infinite then, however small some masses are.
bool is_surely_definite(const SmallMatrix& b, double rounding) {
  SmallMatrix sum = shifted(b, -1, b.adjoint());
  for (int i = 0; i < b.height; ++i) sum(i, i) *= 1 - (64 * rounding);
  lapack::claim_buffers();
  return lapack::with_info([&](int& info) {
           lapack::potrf<Z>('L', b.height, sum.entries.data(), b.height, info, one_letter);
         }) == 0;
}

/// The median of the columns' lengths, which penalties leave as it is.
double usual_length(const SmallMatrix& matrix) {
  std::vector<double> lengths(matrix.width);
  for (int j = 0; j < matrix.width; ++j) lengths[j] = matrix.length_of_column(j);
  std::ranges::sort(lengths);
  return lengths[lengths.size() / 2];
}

/// About the size of the `lowest` eigenvalues, by the quotients of the diagonals.
double scale_of_lowest(const SmallMatrix& a, const SmallMatrix& b, int lowest) {
  std::vector<double> quotients;
  for (int i = 0; i < a.height; ++i) {
    const double quotient = abs(a(i, i)) / abs(b(i, i));
    if (std::isnormal(quotient)) quotients.push_back(quotient);
  }
  std::ranges::sort(quotients);
  const double of_all = largest_entry(a) / largest_entry(b);
  if (std::cmp_less(lowest, quotients.size())) return quotients[lowest - 1];
  return std::isnormal(of_all) ? of_all : 1;
}

/// Solves B x = mu (A - s B) x, in which a singular B does no harm, for an s well below the
/// spectrum.
std::optional<SmallPairs> by_reciprocals(const SmallMatrix& a, const SmallMatrix& b, int lowest,
                                         double rounding) {
  constexpr int most_shifts = 40;
  const int n = a.height;
  std::vector<double> mu(n);
  double shift = -scale_of_lowest(a, b, lowest);
  for (int tries = 0; tries < most_shifts; ++tries) {
    SmallMatrix vectors = b;
    SmallMatrix c = shifted(a, shift, b);
    const bool is_definite = c.is_finite() && solve_definite(vectors, std::move(c), mu);
    if (!is_definite || -shift * mu.back() > 4) {
      shift *= is_definite ? 2 : 8;
      continue;
    }
    if (mu.front() < -std::sqrt(rounding) * mu.back()) return std::nullopt;
    const auto is_finite = [&](double each) { return each > 16 * rounding * mu.back(); };
    SmallPairs pairs{{}, {n, static_cast<int>(std::ranges::count_if(mu, is_finite))}};
    for (int j = 0; j < pairs.vectors.width; ++j) {
      const int from = n - 1 - j;
      pairs.values.emplace_back(shift + (1 / mu[from]));
      for (int i = 0; i < n; ++i) pairs.vectors(i, j) = vectors(i, from) / std::sqrt(mu[from]);
    }
    return pairs;
  }
  return std::nullopt;
}

/// Each eigenvalue is alpha / beta.
struct Quotients {
  explicit Quotients(int n) : alpha(n), beta(n), vectors(n, n) {}

  std::vector<Z> alpha;
  std::vector<Z> beta;
  SmallMatrix vectors;
};

Quotients real_quotients(const SmallMatrix& a, const SmallMatrix& b) {
  const int n = a.height;
  std::vector<double> real(n);
  std::vector<double> imaginary(n);
  std::vector<double> beta(n);
  std::vector<double> parts(a.entries.size());
  lapack::with_workspace<double>([&](double* work, int size, int& info) {
    lapack::dggev_('N', 'V', n, a.entries_as<double>().data(), n, b.entries_as<double>().data(), n,
                   real.data(), imaginary.data(), beta.data(), nullptr, 1, parts.data(), n, work,
                   size, info, one_letter, one_letter);
    require_success(info);
  });
  Quotients found(n);
  std::ranges::copy(parts, found.vectors.entries.begin());
  for (int j = 0; j < n; ++j) {
    found.alpha[j] = {real[j], imaginary[j]};
    found.beta[j] = beta[j];
    if (imaginary[j] == 0) continue;
    // A complex vector's two parts stand in two columns.
    for (int i = 0; i < n; ++i) {
      found.vectors(i, j) += Z(0, 1) * found.vectors(i, j + 1);
      found.vectors(i, j + 1) = conj(found.vectors(i, j));
    }
    found.alpha[j + 1] = conj(found.alpha[j]);
    found.beta[j + 1] = found.beta[j];
    ++j;
  }
  return found;
}

Quotients complex_quotients(SmallMatrix a, SmallMatrix b) {
  const int n = a.height;
  Quotients found(n);
  std::vector<double> real_work(std::size_t{8} * n);
  lapack::with_workspace<Z>([&](Z* work, int size, int& info) {
    lapack::zggev_('N', 'V', n, a.entries.data(), n, b.entries.data(), n, found.alpha.data(),
                   found.beta.data(), nullptr, 1, found.vectors.entries.data(), n, work, size,
                   real_work.data(), info, one_letter, one_letter);
    require_success(info);
  });
  return found;
}

/// A Schur form in the arithmetic of S.
template <class S>
class SchurArrays {
 public:
  explicit SchurArrays(const SmallMatrix& a)
      : n_(a.height), t_(a.entries_as<S>()), q_(t_.size()), work_(n_) {
    std::vector<S> values(n_);
    int selected = 0;
    lapack::with_workspace<S>([&](S* work, int size, int& info) {
      if constexpr (is_complex<S>) {
        lapack::zgees_('V', 'N', nullptr, n_, t_.data(), n_, selected, values.data(), q_.data(), n_,
                       work, size, work_.data(), nullptr, info, one_letter, one_letter);
      } else {
        lapack::dgees_('V', 'N', nullptr, n_, t_.data(), n_, selected, values.data(), work_.data(),
                       q_.data(), n_, work, size, nullptr, info, one_letter, one_letter);
      }
      require_success(info);
    });
  }

  /// LAPACK leaves two blocks as they are if their eigenvalues are too close to swap.
  void move(int from, int to) {
    ++from;
    ++to;
    lapack::with_info([&](int& info) {
      if constexpr (is_complex<S>) {
        lapack::ztrexc_('V', n_, t_.data(), n_, q_.data(), n_, from, to, info, one_letter);
      } else {
        lapack::dtrexc_('V', n_, t_.data(), n_, q_.data(), n_, from, to, work_.data(), info,
                        one_letter);
      }
    });
  }

  void copy_to(SchurForm& form) const {
    std::ranges::copy(t_, form.t.entries.begin());
    std::ranges::copy(q_, form.q.entries.begin());
  }

 private:
  int n_;
  std::vector<S> t_;
  std::vector<S> q_;
  std::vector<double> work_;
};

template <class S>
SchurForm sorted_in(const SmallMatrix& a, const EigenvalueKey& key, int count) {
  SchurArrays<S> arrays(a);
  SchurForm form{a, a};
  arrays.copy_to(form);
  for (int place = 0; place < std::min(count, a.height); place = form.whole_blocks(place + 1)) {
    int best = place;
    for (int i = place; i < a.height; i = form.whole_blocks(i + 1)) {
      if (key(form.value(i)) < key(form.value(best))) best = i;
    }
    if (best == place) continue;
    arrays.move(best, place);
    arrays.copy_to(form);
  }
  return form;
}

}  // namespace

void SmallPairs::sort(const EigenvalueKey& key) {
  std::vector<int> order(values.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int j) { return key(values[j]); });
  const std::vector<Eigenvalue> unsorted = values;
  std::ranges::transform(order, values.begin(), [&](int j) { return unsorted[j]; });
  vectors = vectors.columns(order);
}

void SmallPairs::swap_conjugates() {
  for (std::vector<Z>* numbers : {&values, &vectors.entries}) {
    for (Z& number : *numbers) number = number.imag() != 0 ? conj(number) : number;
  }
}

SmallMatrix shifted(SmallMatrix a, double shift, const SmallMatrix& b) {
  for (std::size_t p = 0; p < a.entries.size(); ++p) a.entries[p] -= shift * b.entries[p];
  return a;
}

void fail_as_singular_pencil() {
  fail(Error::Kind::zero_pivot,
       "A - s B is singular for each s, as when A and B have a null vector in common");
}

std::optional<SmallPairs> pairs_for_definite_b(Communicator& ranks, const SmallMatrix& a,
                                               const SmallMatrix& b, double rounding) {
  require_finite(a);
  require_finite(b);
  SmallMatrix vectors = a;
  std::vector<double> values(a.height);
  if (ranks.any(!is_surely_definite(b, rounding) || !solve_definite(vectors, b, values)))
    return std::nullopt;
  return from_first_rank(ranks, {{values.begin(), values.end()}, vectors});
}

std::optional<SmallPairs> definite_pairs(Communicator& ranks, const SmallMatrix& a,
                                         const SmallMatrix& b, int lowest, double rounding) {
  require_finite(a);
  require_finite(b);
  if (largest_entry(b) == 0) return SmallPairs{{}, {a.height, 0}};
  const std::optional<SmallPairs> own = by_reciprocals(a, b, lowest, rounding);
  if (ranks.any(!own) || !own) return std::nullopt;
  return from_first_rank(ranks, *own);
}

SmallPairs general_pairs(Communicator& ranks, const SmallMatrix& a, const SmallMatrix& b,
                         double rounding) {
  require_finite(a);
  require_finite(b);
  if (a.height == 0) return {{}, a};
  Quotients found = is_real(a) && is_real(b) ? real_quotients(a, b) : complex_quotients(a, b);
  const double least_alpha = a.height * rounding * usual_length(a);
  const double least_beta =
      is_surely_definite(b, rounding) ? 0 : a.height * rounding * largest_entry(b);
  bool is_singular = false;
  std::vector<Eigenvalue> values;
  std::vector<int> finite;
  for (int j = 0; j < a.height; ++j) {
    if (abs(found.beta[j]) <= least_beta) {
      is_singular = is_singular || abs(found.alpha[j]) <= least_alpha;
      continue;
    }
    finite.push_back(j);
    values.push_back(found.alpha[j] / found.beta[j]);
    const double length = found.vectors.length_of_column(j);
    for (int i = 0; i < a.height; ++i) found.vectors(i, j) /= length;
  }
  if (ranks.any(is_singular)) fail_as_singular_pencil();
  return from_first_rank(ranks, {values, found.vectors.columns(finite)});
}

/// LAPACK gives a block equal entries on its diagonal.
Eigenvalue SchurForm::value(int i) const {
  const bool is_second = whole_blocks(i) > i;
  if (!is_second && whole_blocks(i + 1) == i + 1) return t(i, i);
  const int other = is_second ? i - 1 : i + 1;
  return {t(i, i).real(),
          (is_second ? -1 : 1) * std::sqrt(abs(t(i, other))) * std::sqrt(abs(t(other, i)))};
}

SchurForm sorted_schur_form(Communicator& ranks, const SmallMatrix& a, bool is_real,
                            const EigenvalueKey& key, int count) {
  require_finite(a);
  if (a.height == 0) return {a, a};
  const SchurForm own = is_real ? sorted_in<double>(a, key, count) : sorted_in<Z>(a, key, count);
  return {from_first_rank(ranks, own.t), from_first_rank(ranks, own.q)};
}

SmallMatrix orthonormal_columns(Communicator& ranks, const SmallMatrix& x, int width) {
  const int n = x.height;
  SmallMatrix q(n, width);
  q.set_block(0, 0, x);
  std::vector<Z> weights(x.width);
  lapack::with_workspace<Z>([&](Z* work, int size, int& info) {
    lapack::geqrf<Z>(n, x.width, q.entries.data(), n, weights.data(), work, size, info);
  });
  lapack::with_workspace<Z>([&](Z* work, int size, int& info) {
    lapack::orgqr<Z>(n, width, x.width, q.entries.data(), n, weights.data(), work, size, info);
  });
  return from_first_rank(ranks, q);
}

SmallMatrix divided_by(Communicator& ranks, const SmallMatrix& x, const SmallMatrix& t) {
  const int n = t.height;
  if (n == 0) return x;
  SmallMatrix factors = t.adjoint();
  SmallMatrix quotient = x.adjoint();
  std::vector<int> swaps(n);
  lapack::with_info(
      [&](int& info) { lapack::getrf<Z>(n, n, factors.entries.data(), n, swaps.data(), info); });
  lapack::with_info([&](int& info) {
    lapack::getrs<Z>('N', n, x.height, factors.entries.data(), n, swaps.data(),
                     quotient.entries.data(), n, info, one_letter);
  });
  return from_first_rank(ranks, quotient.adjoint());
}

}  // namespace krait::detail

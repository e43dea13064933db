#pragma once

// What the C API's handles hold, and the edge at which exceptions become statuses.

#include <algorithm>
#include <cstddef>
#include <list>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include <krait/krait.h>
#include <krait/krait.hpp>

#include "core/errors.hpp"
#include "matrix/input.hpp"
#include "matrix/matrix_base.hpp"
#include "vector/vector.hpp"

namespace krait::detail::c {

template <template <class> class Of>
#if KRAIT_WITH_COMPLEX
using ForAnyScalar = std::variant<Of<double>, Of<float>, Of<Complex<double>>, Of<Complex<float>>>;
#else
using ForAnyScalar = std::variant<Of<double>, Of<float>>;
#endif

/// The status for the exception that is being handled. Keeps its message.
krait_status status_of_exception() noexcept;

template <class Work>
krait_status run(const Work& work) noexcept {
  try {
    work();
    return KRAIT_OK;
  } catch (...) {
    return status_of_exception();
  }
}

/// Throws unless a callback has returned 0 on all ranks.
void check_callback(const RowLayout& layout, int status, std::string_view which);

template <class Object>
Object& required(Object* pointer, std::string_view what) {
  if (pointer == nullptr) reject("NULL was given for the {}", what);
  return *pointer;
}

inline std::string_view text_or_none(const char* text) { return text != nullptr ? text : ""; }

Memory side_of(krait_memory memory);

/// If `work` throws on one of the layout's ranks, it throws on all, before their next collective
/// step.
template <class Work>
void share_errors(const RowLayout& layout, const Work& work) {
  runtime_of(layout).communicator->share_errors(work);
}

template <class T>
Vector<T> wrap(const RowLayout& layout, const T* entries, krait_memory memory) {
  const std::span own(const_cast<T*>(entries), layout.local_size());  // inputs are only read
  return Vector<T>::wrap(layout, own, side_of(memory));
}

/// Vectors that lie one after another. All ranks must call it, and if it fails all throw.
template <class T>
std::vector<Vector<T>> wrap_each(const RowLayout& layout, int count, const void* vectors,
                                 krait_memory memory) {
  return on_all_or_none(layout, [&] {
    if (count < 0) reject("{} vectors can't be given", count);
    require_same_on_all_ranks(layout, count, "number of vectors");
    std::vector<Vector<T>> wrapped;
    wrapped.reserve(count);
    for (std::ptrdiff_t j = 0; j < count; ++j) {
      wrapped.push_back(
          wrap(layout, static_cast<const T*>(vectors) + (j * layout.local_size()), memory));
    }
    return wrapped;
  });
}

inline IndexSpan indices(const void* array, std::int64_t count, krait_index_type type) {
  if (type == KRAIT_INT32) return std::span(static_cast<const std::int32_t*>(array), count);
  if (type == KRAIT_INT64) return std::span(static_cast<const std::int64_t*>(array), count);
  reject("{} is no krait_index_type", static_cast<int>(type));
}

/// The caller's `count` results, each marked as not yet known.
inline std::span<krait_result> cleared(krait_result* results, int count) {
  if (count < 0) reject("{} systems can't be solved", count);
  if (count == 0) return {};
  const std::span places(&required(results, "result"), count);
  std::ranges::fill(places, krait_result{0, KRAIT_NO_REASON, "", 0, 0, 0, "", 0});
  return places;
}

/// It points into `solved`.
inline krait_result as_c_result(const SolveResult& solved) {
  return {.converged = solved.converged() ? 1 : 0,
          .reason = static_cast<krait_reason>(solved.reason),
          // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the names are literals
          .reason_name = to_string(solved.reason).data(),
          .iterations = solved.iterations,
          .residual_norm = solved.residual_norm,
          .true_residual_norm = solved.true_residual_norm,
          .warning = solved.warning.empty() ? "" : solved.warning.c_str(),
          .first_residual_norm = solved.first_residual_norm};
}

inline IndexSet index_set(const RowLayout& layout, std::int64_t count, const std::int64_t* indices,
                          int block_size = 1) {
  share_errors(layout, [&] {
    if (count < 0) reject("{} indices can't be given", count);
  });
  return {layout, std::span(indices, count), block_size};
}

/// Returns make(T{}) for the T that `type` names.
template <class Result, class Make>
Result with_scalar(krait_scalar_type type, const Make& make) {
  if (type == KRAIT_DOUBLE) return Result(make(double{}));
  if (type == KRAIT_FLOAT) return Result(make(float{}));
#if KRAIT_WITH_COMPLEX
  if (type == KRAIT_COMPLEX_DOUBLE) return Result(make(Complex<double>{}));
  if (type == KRAIT_COMPLEX_FLOAT) return Result(make(Complex<float>{}));
#else
  if (type == KRAIT_COMPLEX_DOUBLE || type == KRAIT_COMPLEX_FLOAT) {
    reject("this Krait has no complex scalars: build it with -DKRAIT_COMPLEX=ON");
  }
#endif
  reject("{} is no krait_scalar_type", static_cast<int>(type));
}

/// Waits until the array under a wrapped vector has its values.
template <class T>
void complete(const Vector<T>& wrapped, krait_memory memory) {
  wrapped.read(side_of(memory));
  device_of(wrapped.layout()).synchronize();
}

/// Has `product` set the array y from the array x, and waits for it.
template <class T, class Product>
void apply_to_arrays(const Shape& shape, const void* x, void* y, krait_memory memory,
                     const Product& product) {
  auto [input, result] = on_all_or_none(shape.rows, [&] {
    std::pair both(wrap(shape.columns, static_cast<const T*>(x), memory),
                   wrap(shape.rows, static_cast<T*>(y), memory));
    if (overlap(both.first, both.second))
      reject("x and y must be two different arrays, which do not overlap");
    return both;
  });
  product(input, result);
  complete(result, memory);
}

/// Sets `handle` to the object that `make` returns, or to null.
template <class Handle, class Make>
krait_status create(Handle** handle, const Make& make) {
  if (handle != nullptr) *handle = nullptr;
  return run([&] {
    Handle*& place = required(handle, "new handle's place");
    place = new Handle(make());
  });
}

}  // namespace krait::detail::c

// NOLINTBEGIN(readability-identifier-naming): these are the C API's names
struct krait_context {
  krait::Context context;
  std::list<krait::ScopedEvent> events = {};
  std::string text = {};
};

struct krait_matrix {
  template <class T>
  struct Of {
    std::shared_ptr<const krait::Operator<T>> map;
    krait::CsrMatrix<T>* stored = nullptr;  // `map`, if that is sparse
    std::size_t given_entries = 0;
    krait::DenseMatrix<T>* dense = nullptr;  // or dense
    krait::Index given_stride = 0;

    const krait::Matrix<T>& as_matrix() const {
      const krait::Matrix<T>* matrix = krait::detail::Internals::matrix_base(*map);
      if (matrix == nullptr) krait::detail::reject("this needs a stored matrix, not a shell");
      return *matrix;
    }

    krait::CsrMatrix<T>& as_stored() const {
      if (stored == nullptr)
        krait::detail::reject("this needs a stored matrix in CSR, not a shell or a dense one");
      return *stored;
    }
  };

  template <class T>
  explicit krait_matrix(Of<T> matrix) : typed(std::move(matrix)) {}

  krait::detail::c::ForAnyScalar<Of> typed;
};

struct krait_solver {
  template <class T>
  using Of = std::shared_ptr<krait::LinearSolver<T>>;  // a nested one keeps its outer one alive

  krait::detail::c::ForAnyScalar<Of> typed;
  std::vector<krait::SolveResult> results = {};  // the last, for their warnings
  std::string description = {};
};

struct krait_batch {
  krait::detail::c::ForAnyScalar<krait::BatchSolver> typed;
};
// NOLINTEND(readability-identifier-naming)

namespace krait::detail::c {

template <class T>
const krait_matrix::Of<T>& of_scalar(const krait_matrix* matrix, std::string_view as) {
  const auto* typed = std::get_if<krait_matrix::Of<T>>(&required(matrix, "matrix").typed);
  if (typed == nullptr) reject("the matrix has another scalar type than {}", as);
  return *typed;
}

/// `work` must name its return type, which Clang 22 fails to deduce through std::visit.
template <class Work>
krait_status with_matrix(const krait_matrix* matrix, const Work& work) {
  return run([&] { std::visit(work, required(matrix, "matrix").typed); });
}

}  // namespace krait::detail::c

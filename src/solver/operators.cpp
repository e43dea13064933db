#include "solver/operators.hpp"

#include <utility>

#include "backend/event.hpp"
#include "core/errors.hpp"
#include "vector/vector.hpp"

namespace krait::detail {
namespace {

template <class T>
std::shared_ptr<const Operator<T>> transpose_of(const std::shared_ptr<const Operator<T>>& map) {
  if (!map) return nullptr;
  if (const auto* stored = dynamic_cast<const SparseMatrix<T>*>(map.get())) {
    return stored->transpose().shared_from_this();
  }
  if (const auto* dense = dynamic_cast<const DenseStore<T>*>(map.get())) {
    return dense->transpose().shared_from_this();
  }
  return make_operator<T>(map->shape(),
                          [map](const Vector<T>& x, Vector<T>& y) { map->apply_transpose(x, y); });
}

template <class T>
std::shared_ptr<const NullSpace<T>> conjugate_of(const std::shared_ptr<const NullSpace<T>>& space) {
  return is_complex<T> && space ? space->conjugated() : space;
}

}  // namespace

template <class T>
Operators<T> Operators<T>::of(const SparseMatrix<T>& matrix) {
  return {.system = matrix.shared_from_this(), .to_precondition = matrix.shared_from_this()};
}

template <class T>
Operators<T> Operators<T>::transposed() const {
  return {.system = transpose_of(system),
          .to_precondition =
              to_precondition ? to_precondition->transpose().shared_from_this() : nullptr,
          .shell = transpose_of(shell),
          .null_space = conjugate_of(transpose_null_space),
          .transpose_null_space = conjugate_of(null_space)};
}

template <class T>
std::shared_ptr<const Operator<T>> guarded(std::shared_ptr<const Operator<T>> given,
                                           const char* event) {
  if (!given) reject("a solver was given a null pointer for an operator");
  if (const auto* stored = dynamic_cast<const CsrMatrix<T>*>(given.get())) {
    return Internals::pointer(*stored);
  }
  if (const auto* dense = dynamic_cast<const DenseMatrix<T>*>(given.get())) {
    return Internals::pointer(*dense);
  }
  // The program may assign a whole new vector to y, which would take a vector out of its basis.
  const auto through_stand_in = [&](auto apply) {
    return [given, event, apply](const Vector<T>& x, Vector<T>& y) {
      const Event scope(device_of(y.layout()), event, Event::whole_scope);
      T* entries = writing(y);
      // NOLINTNEXTLINE(misc-const-correctness): the operator writes it
      Vector<T> stand_in = work_vector(y.layout(), entries);
      ((*given).*apply)(x, stand_in);
      require_layout(stand_in.layout(), y.layout(), "the result of the program's operator");
      if (reading(stand_in) != entries) y = stand_in;
    };
  };
  return make_operator<T>(given->shape(), through_stand_in(&Operator<T>::apply),
                          through_stand_in(&Operator<T>::apply_transpose));
}

#define KRAIT_INSTANTIATE(T)                                                              \
  template struct Operators<T>;                                                           \
  template std::shared_ptr<const Operator<T>> guarded(std::shared_ptr<const Operator<T>>, \
                                                      const char*);
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail

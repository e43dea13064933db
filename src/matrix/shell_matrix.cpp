#include "matrix/shell_matrix.hpp"

#include <utility>

#include "backend/event.hpp"
#include "core/errors.hpp"
#include "vector/vector.hpp"

namespace krait::detail {
namespace {

template <class T>
class ShellMatrix final : public MatrixBase<T> {
 public:
  explicit ShellMatrix(std::shared_ptr<const Operator<T>> map)
      : MatrixBase<T>(map->shape()), map_(std::move(map)) {}

  void apply(const Vector<T>& x, Vector<T>& y) const override { map_->apply(x, y); }
  void apply_transpose(const Vector<T>& x, Vector<T>& y) const override {
    map_->apply_transpose(x, y);
  }

  std::uint64_t version() const override { return version_; }
  void note_change() const override { ++version_; }
  void describe(Section& section) const override { section.say("type: {type}\n", "shell"); }

  const MatrixBase<T>& transpose() const override {
    if (!transpose_) {
      transpose_ = std::make_shared<ShellMatrix>(make_operator<T>(
          {this->shape().columns, this->shape().rows},
          [map = map_](const Vector<T>& x, Vector<T>& y) { map->apply_transpose(x, y); },
          [map = map_](const Vector<T>& x, Vector<T>& y) { map->apply(x, y); }));
    }
    transpose_->version_ = version_;
    return *transpose_;
  }

 private:
  std::shared_ptr<const Operator<T>> map_;
  mutable std::uint64_t version_ = 1;
  mutable std::shared_ptr<ShellMatrix> transpose_;
};

}  // namespace

template <class T>
std::shared_ptr<const MatrixBase<T>> make_shell_matrix(std::shared_ptr<const Operator<T>> map) {
  return std::make_shared<ShellMatrix<T>>(std::move(map));
}

template <class T>
std::shared_ptr<const MatrixBase<T>> as_matrix(std::shared_ptr<const Operator<T>> given) {
  if (!given) reject("a solver was given a null pointer for an operator");
  if (const MatrixBase<T>* stored = Internals::matrix_base(*given))
    return stored->shared_from_this();
  const auto product = [&](bool transposed) {
    return [given, transposed](const Vector<T>& x, Vector<T>& y) {
      apply_guarded(*given, transposed, "MatMult", x, y);
    };
  };
  return make_shell_matrix(make_operator<T>(given->shape(), product(false), product(true)));
}

template <class T>
void apply_guarded(const Operator<T>& given, bool transposed, const char* event, const Vector<T>& x,
                   Vector<T>& y) {
  const Event scope(device_of(y.layout()), event, Event::whole_scope);
  StandIn<T> result(y, writing(y));
  const Communicator::Unchecked in_program(*runtime_of(y.layout()).communicator);
  transposed ? given.apply_transpose(x, result.vector()) : given.apply(x, result.vector());
  result.write_back();
}

KRAIT_INSTANTIATE_FUNCTION(make_shell_matrix)
KRAIT_INSTANTIATE_FUNCTION(as_matrix)
KRAIT_INSTANTIATE_FUNCTION(apply_guarded)

}  // namespace krait::detail

#include "vectors.hpp"

#include "gpu.hpp"
#include "log_events.hpp"

namespace krait::petsc {

Wrapped::Array::Array(const Context& context, Vec source, Access access)
    : context_(&context), source_(source), access_(access), may_be_on_device_(shares_gpu(context)) {
  const Logged logged(log_events.take_vector);
  const auto** only_read = const_cast<const PetscScalar**>(&data_);
  if (access == Access::read) {
    check(may_be_on_device_ ? VecGetArrayReadAndMemType(source, only_read, &memory_)
                            : VecGetArrayRead(source, only_read));
  } else if (access == Access::write) {
    check(may_be_on_device_ ? VecGetArrayWriteAndMemType(source, &data_, &memory_)
                            : VecGetArrayWrite(source, &data_));
  } else {
    check(may_be_on_device_ ? VecGetArrayAndMemType(source, &data_, &memory_)
                            : VecGetArray(source, &data_));
  }
  wait_for_petsc(context);
}

Wrapped::Array::~Array() {
  static_cast<void>(guarded("VecRestoreArray_Krait", [&] { wait_for_krait(*context_); }));
  const auto** only_read = const_cast<const PetscScalar**>(&data_);
  if (access_ == Access::read) {
    static_cast<void>(may_be_on_device_ ? VecRestoreArrayReadAndMemType(source_, only_read)
                                        : VecRestoreArrayRead(source_, only_read));
  } else if (access_ == Access::write) {
    static_cast<void>(may_be_on_device_ ? VecRestoreArrayWriteAndMemType(source_, &data_)
                                        : VecRestoreArrayWrite(source_, &data_));
  } else {
    static_cast<void>(may_be_on_device_ ? VecRestoreArrayAndMemType(source_, &data_)
                                        : VecRestoreArray(source_, &data_));
  }
}

std::span<Scalar> Wrapped::Array::entries() const {
  return scalars(data_, get(VecGetLocalSize, source_));
}

Wrapped::Wrapped(const Context& context, const RowLayout& layout, Vec source, Access access)
    : array_(context, source, access),
      vector_(Vector<Scalar>::wrap(layout, array_.entries(), array_.side())) {}

void copy(const Context& context, Vec from, Vector<Scalar>& to) {
  to = *Wrapped(context, to.layout(), from, Access::read);
}

void copy(const Context& context, const Vector<Scalar>& from, Vec to) {
  Wrapped wrapped(context, from.layout(), to, Access::write);
  *wrapped = from;
  wrapped.finish();
}

std::vector<Vector<Scalar>> vectors_of(const Context& context, const RowLayout& layout,
                                       MatNullSpace space) {
  std::vector<Vector<Scalar>> vectors;
  if (space == nullptr) return vectors;
  const auto [has_constant, count, given] = get_all(MatNullSpaceGetVecs, space);
  if (has_constant == PETSC_TRUE) vectors.emplace_back(layout, Scalar{1});
  for (Vec vector : std::span(given, count)) copy(context, vector, vectors.emplace_back(layout));
  if (vectors.empty()) {
    throw Error(Error::Kind::bad_input, "a null space must be given as vectors or as the constant");
  }
  return vectors;
}

}  // namespace krait::petsc

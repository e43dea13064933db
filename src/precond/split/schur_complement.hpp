#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "core/errors.hpp"
#include "precond/arguments.hpp"

namespace krait::detail {

/// S = A11 - A10 inverse(A00) A01, which is never stored. Its parts must outlive its use.
template <class T>
class SchurComplement final : public MatrixBase<T> {
 public:
  struct Parts {
    const SparseMatrix<T>* a00;
    const SparseMatrix<T>* a01;
    const SparseMatrix<T>* a10;
    const SparseMatrix<T>* a11;
    InnerSolver<T>* solver;  // for A00
  };

  explicit SchurComplement(const Parts& parts)
      : MatrixBase<T>(parts.a11->shape()),
        parts_(parts),
        b_(work_vector<T>(parts.a00->shape().rows)),
        x_(work_vector<T>(b_.layout())),
        direct_(work_vector<T>(this->shape().rows)) {}

  const Parts& parts() const { return parts_; }

  /// For new values, in the same layouts.
  void take(const Parts& parts) {
    parts_ = parts;
    ++version_;
  }

  void apply(const Vector<T>& x, Vector<T>& y) const override {
    parts_.a01->apply(x, b_);
    parts_.solver->solve(b_, x_, true);
    parts_.a11->apply(x, direct_);
    parts_.a10->apply_residual(direct_, x_, y);
  }

  void prepare() const override { parts_.a11->prepare(); }
  std::uint64_t version() const override { return version_; }
  void describe(Section& section) const override {
    section.say("type: {type}\n", "schurcomplement");
  }

  const MatrixBase<T>& transpose() const override {
    reject("a Schur complement has no transpose, so its method can't be bicg or lsqr");
  }

  const SparseMatrix<T>& as_sparse() const override {
    reject(
        "a Schur complement is not stored, so only none, lsc, pw or a shell can precondition from "
        "it. Use -pc_fieldsplit_schur_precondition selfp or a11");
  }

 private:
  Parts parts_;
  std::uint64_t version_ = 1;
  mutable Vector<T> b_;
  mutable Vector<T> x_;
  mutable Vector<T> direct_;
};

/// The complement that a preconditioner of that `type` is for, whatever matrix it was `given`.
template <class T>
const SchurComplement<T>& complement_for(const Surroundings<T>& surroundings,
                                         const Matrix<T>& given, std::string_view type,
                                         const std::string& prefix) {
  const auto* complement = dynamic_cast<const SchurComplement<T>*>(
      surroundings.system != nullptr ? surroundings.system : &base_of(given));
  if (complement == nullptr)
    reject("-{}pc_type {} is only for split 1 of -pc_fieldsplit_type schur", prefix, type);
  return *complement;
}

}  // namespace krait::detail

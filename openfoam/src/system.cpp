// SPDX-License-Identifier: GPL-3.0-or-later

#include "system.hpp"

#include <Hasher.H>
#include <polyMesh.H>

namespace krait::foam {
namespace {

enum Change : label { none, values, pattern };  // NOLINT(performance-enum-size): it is reduced

Change greatest_of_all_ranks(Change change, const Equation& equation) {
  return static_cast<Change>(Foam::returnReduce<label>(
      change, Foam::maxOp<label>(), Foam::UPstream::msgType(), equation.communicator()));
}

/// A polyMesh drops its systems when its faces change. Other meshes, such as that of several
/// regions in one matrix, change without a word.
unsigned face_hash(const Equation& equation) {
  unsigned hash = equation.addressing().lowerAddr().size();
  if (dynamic_cast<const Foam::polyMesh*>(&equation.mesh()) != nullptr) return hash;
  for (const auto* cells : {&equation.addressing().lowerAddr(), &equation.addressing().upperAddr()})
    hash = Foam::Hasher(cells->cdata(), cells->size_bytes(), hash);
  return hash;
}

/// OpenFOAM's own arrays. In a symmetric matrix, lower() is upper().
ValueArrays<double> values_of(const Foam::lduMatrix& matrix, const Couplings& couplings) {
  return {span_of(matrix.diag()), span_of(matrix.upper()), span_of(matrix.lower()),
          couplings.values};
}

ValueWatch::Arrays distinct_values_of(const Foam::lduMatrix& matrix, const Couplings& couplings) {
  return {span_of(matrix.diag()), span_of(matrix.upper()),
          matrix.hasLower() ? span_of(matrix.lower()) : std::span<const double>(),
          couplings.values};
}

/// The rows or the columns of all entries, in the order of values_of().
std::vector<label> indices(const Foam::labelList& numbers, const Foam::labelUList& of_upper,
                           const Foam::labelUList& of_lower, const std::vector<label>& of_patches) {
  std::vector<label> all;
  all.reserve(numbers.size() + (2 * span_of(of_upper).size()) + of_patches.size());
  all.assign(numbers.begin(), numbers.end());
  for (const label cell : of_upper) all.push_back(numbers[cell]);
  for (const label cell : of_lower) all.push_back(numbers[cell]);
  all.insert(all.end(), of_patches.begin(), of_patches.end());
  return all;
}

Foam::labelList numbers_in(const RowLayout& layout) {
  if (layout.size() > Foam::labelMax)
    throw std::runtime_error("the mesh has more cells than OpenFOAM's labels can number");
  return Foam::identity(layout.local_size(), static_cast<label>(layout.first_row()));
}

}  // namespace

System::System(const Context& context, const Equation& equation, const std::string& solver_options)
    : layout_(RowLayout::from_local_size(context, equation.addressing().size())),
      numbers_(numbers_in(layout_)),
      face_hash_(face_hash(equation)),
      couplings_(couplings_of(equation, numbers_)),
      matrix_(assemble(equation)),
      solver_(matrix_, solver_options) {
  watch_.are_new(distinct_values_of(equation.matrix, couplings_));
  verify_once(equation);
}

bool System::fits(const Equation& equation) const {
  const bool is_same =
      equation.addressing().size() == numbers_.size() && face_hash(equation) == face_hash_;
  return greatest_of_all_ranks(is_same ? none : pattern, equation) == none;
}

void System::follow(const Equation& equation) {
  const Couplings before = std::exchange(couplings_, couplings_of(equation, numbers_));
  Change change = watch_.are_new(distinct_values_of(equation.matrix, couplings_)) ? values : none;
  if (couplings_.rows != before.rows || couplings_.columns != before.columns) change = pattern;
  change = greatest_of_all_ranks(change, equation);

  if (change == values) matrix_.set_values(values_of(equation.matrix, couplings_));
  if (change == pattern) {
    matrix_ = assemble(equation);
    solver_.set_matrix(matrix_);
    verified_components_.clear();
  }
  verify_once(equation);
}

/// A rotation gives each component other entries.
void System::verify_once(const Equation& equation) {
  if (verified_components_.insert(equation.component).second)
    verify(couplings_, equation, numbers_);
}

CsrMatrix<double> System::assemble(const Equation& equation) const {
  const Foam::labelUList& owners = equation.addressing().lowerAddr();
  const Foam::labelUList& neighbours = equation.addressing().upperAddr();
  return CsrMatrix<double>::from_coo(layout_,
                                     indices(numbers_, owners, neighbours, couplings_.rows),
                                     indices(numbers_, neighbours, owners, couplings_.columns),
                                     values_of(equation.matrix, couplings_));
}

}  // namespace krait::foam

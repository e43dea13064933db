// SPDX-License-Identifier: GPL-3.0-or-later

#include "couplings.hpp"

#include <cmath>
#include <numbers>
#include <stdexcept>

#include <cyclicAMILduInterface.H>
#include <cyclicAMILduInterfaceField.H>
#include <cyclicLduInterfaceField.H>
#include <polyMesh.H>
#include <processorLduInterface.H>
#include <processorLduInterfaceField.H>

namespace krait::foam {
namespace {

constexpr auto non_blocking = Foam::UPstream::commsTypes::nonBlocking;

[[noreturn]] void reject(const Equation& equation, label patch) {
  const auto* mesh = dynamic_cast<const Foam::polyMesh*>(&equation.mesh());
  const bool is_named = mesh != nullptr && patch < mesh->boundaryMesh().size();
  const std::string name = is_named ? mesh->boundaryMesh()[patch].name() : Foam::name(patch);
  throw std::runtime_error("patch " + name + " has the type " + equation.patches[patch].type() +
                           ", whose coupling Krait can't put in a matrix. Use one of OpenFOAM's "
                           "own solvers for this field");
}

/// The patch's side of the mesh, if it is of that kind.
template <class Kind>
const Kind* side_as(const Equation& equation, label patch) {
  const Foam::lduInterfaceField* field = equation.patches.get(patch);
  return field != nullptr ? dynamic_cast<const Kind*>(&field->interface()) : nullptr;
}

Foam::labelList numbers_at(const Equation& equation, label patch, const Foam::labelList& numbers) {
  return {numbers, equation.addressing().patchAddr(patch)};
}

/// What multiplies the value across each face. A rotation scales a component of a vector.
template <class Kind>
Foam::scalarField face_entries(const Equation& equation, label patch, const Kind& field) {
  Foam::scalarField entries(-equation.patch_coefficients[patch]);
  field.transformCoupleField(entries, equation.component);
  return entries;
}

void add(Couplings& couplings, label row, label column, double value) {
  couplings.rows.push_back(row);
  couplings.columns.push_back(column);
  couplings.values.push_back(value);
}

void add_matching_faces(Couplings& couplings, const Foam::labelList& rows,
                        const Foam::labelList& columns, const Foam::scalarField& entries) {
  forAll(rows, face) add(couplings, rows[face], columns[face], entries[face]);
}

/// A face sees a weighted sum of the cells that it overlaps, which any rank may hold. A face whose
/// weights add up to less than lowWeightCorrection sees its own cell.
void add_overlapping_faces(Couplings& couplings, const Foam::labelList& rows,
                           Foam::labelList columns, const Foam::cyclicAMILduInterface& side,
                           const Foam::scalarField& entries,
                           const Foam::scalarField& coefficients) {
  const bool is_source = side.owner();
  const Foam::AMIInterpolation& ami = is_source ? side.AMI() : side.neighbPatch().AMI();
  if (ami.distributed()) (is_source ? ami.tgtMap() : ami.srcMap()).distribute(columns);
  const Foam::labelListList& overlaps = is_source ? ami.srcAddress() : ami.tgtAddress();
  const Foam::scalarListList& weights = is_source ? ami.srcWeights() : ami.tgtWeights();
  const Foam::scalarField& sums = is_source ? ami.srcWeightsSum() : ami.tgtWeightsSum();

  forAll(rows, face) {
    if (ami.applyLowWeightCorrection() && sums[face] < ami.lowWeightCorrection()) {
      add(couplings, rows[face], rows[face], -coefficients[face]);
      continue;
    }
    forAll(overlaps[face], k) {
      add(couplings, rows[face], columns[overlaps[face][k]], weights[face][k] * entries[face]);
    }
  }
}

void add_patch(Couplings& couplings, const Equation& equation, label patch,
               const Foam::labelList& numbers) {
  const Foam::lduInterfaceField& field = equation.patches[patch];
  const Foam::labelList rows = numbers_at(equation, patch, numbers);
  const auto* processor = dynamic_cast<const Foam::processorLduInterfaceField*>(&field);
  const auto* processor_side = side_as<Foam::processorLduInterface>(equation, patch);
  const auto* cyclic = dynamic_cast<const Foam::cyclicLduInterfaceField*>(&field);
  const auto* ami = dynamic_cast<const Foam::cyclicAMILduInterfaceField*>(&field);
  const auto* ami_side = side_as<Foam::cyclicAMILduInterface>(equation, patch);

  if (processor != nullptr && processor_side != nullptr) {
    add_matching_faces(couplings, rows, processor_side->receive<label>(non_blocking, rows.size()),
                       face_entries(equation, patch, *processor));
  } else if (cyclic != nullptr) {
    add_matching_faces(couplings, rows,
                       field.interface().internalFieldTransfer(non_blocking, numbers),
                       face_entries(equation, patch, *cyclic));
  } else if (ami != nullptr && ami_side != nullptr) {
    add_overlapping_faces(couplings, rows, numbers_at(equation, ami_side->neighbPatchID(), numbers),
                          *ami_side, face_entries(equation, patch, *ami),
                          equation.patch_coefficients[patch]);
  } else {
    reject(equation, patch);
  }
}

/// From 1 to 2, and unlike for nearby cells.
double test_value(label cell) { return 1 + std::fmod(cell * std::numbers::phi, 1.0); }

}  // namespace

Couplings couplings_of(const Equation& equation, const Foam::labelList& numbers) {
  const label first_request = Foam::UPstream::nRequests();
  forAll(equation.patches, patch) {
    if (const auto* side = side_as<Foam::processorLduInterface>(equation, patch))
      side->send(non_blocking, numbers_at(equation, patch, numbers));
  }
  Foam::UPstream::waitRequests(first_request);

  Couplings couplings;
  forAll(equation.patches, patch) {
    if (equation.patches.get(patch) != nullptr) add_patch(couplings, equation, patch, numbers);
  }
  return couplings;
}

void verify(const Couplings& couplings, const Equation& equation, const Foam::labelList& numbers) {
  Foam::scalarField x(numbers.size());
  forAll(x, cell) x[cell] = test_value(numbers[cell]);

  Foam::scalarField difference(x.size(), 0.0);
  const label first_request = Foam::UPstream::nRequests();
  const auto& [field, matrix, patches, coefficients, component] = equation;
  matrix.initMatrixInterfaces(true, coefficients, patches, x, difference, component);
  matrix.updateMatrixInterfaces(true, coefficients, patches, x, difference, component,
                                first_request);

  Foam::scalarField size(x.size(), 0.0);
  for (std::size_t k = 0; k < couplings.rows.size(); ++k) {
    const label cell = couplings.rows[k] - numbers.front();
    difference[cell] -= couplings.values[k] * test_value(couplings.columns[k]);
    size[cell] += std::abs(couplings.values[k]);
  }

  constexpr double rounding = 1e-6;  // under floatTransfer, patches send single precision
  forAll(patches, patch) {
    if (patches.get(patch) == nullptr) continue;
    for (const label cell : equation.addressing().patchAddr(patch)) {
      if (std::abs(difference[cell]) > rounding * size[cell]) reject(equation, patch);
    }
  }
}

}  // namespace krait::foam

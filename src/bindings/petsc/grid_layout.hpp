#pragma once

#include <petscmat.h>

#include <optional>

#include <krait/layout.hpp>

namespace krait::petsc {

/// The layout of a Grid like the DMDA that a matrix was made by, which Krait's geometric multigrid
/// needs. Empty without a DMDA. Throws if the ranks divide the two grids differently. Collective.
std::optional<RowLayout> grid_layout_of(const Context& context, Mat matrix);

}  // namespace krait::petsc

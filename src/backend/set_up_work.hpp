#pragma once

// What the steps of a set-up add to Device::work.

#include <cstdint>

#include "backend/device.hpp"

namespace krait::detail {

/// Each step names the amount that its time grows with.
enum class SetUpStep : std::uint8_t {
  copy,             ///< Entries that are gathered from another matrix
  filter,           ///< Entries of the pattern that some are chosen from
  ranking,          ///< Entries among which each row's largest are found
  strength,         ///< Entries of the matrix
  independent_set,  ///< Nodes and edges of the graph
  second_pass,      ///< Paths of two edges in the graph
  interpolation,    ///< Entries of the matrix, or of a tentative prolongator
  transpose,        ///< Entries
  product_pattern,  ///< Terms of the product
  product_values,   ///< Terms of the product
  local_solves,     ///< Entries of all the small dense systems
  triangles,        ///< Entries that are laid out for triangular solves
  elimination,      ///< Entries of incomplete factors, and their updates
  host_graph,       ///< Entries that the host orders, matches, or fills in
  dense_factors,    ///< Multiplications
  sparse_analysis,  ///< Entries of the matrix
  sparse_factors,   ///< Entries of the factors
};

/// Counts the bytes that a sparse product would move in the step's time.
void count_work(Device& device, SetUpStep step, double amount);

}  // namespace krait::detail

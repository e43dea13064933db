#include "precond/shift.hpp"

#include <cmath>

#include "backend/for_each.hpp"

namespace krait::detail {
namespace {

/// What the diagonal lacks to outweigh the rest of every row.
template <class T>
double lack_of_dominance(Device& device, const SparseRows<T>& block, double sign) {
  const auto worst = reduce<Largest>(device, block.rows, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    Largest largest;
    for (const Index row : rows) {
      double lack = 0;
      for (Index p = block.begins[row]; p < block.ends[row]; ++p) {
        lack += block.columns[p] == row ? -sign * real_part(block.values[p])
                                        : magnitude(block.values[p]);
      }
      largest = largest + Largest{lack};
    }
    return largest;
  });
  return worst.value;
}

}  // namespace

ShiftPolicy::ShiftPolicy(const Options& options, const char* default_type)
    : type_(options.choice("-pc_factor_shift_type", default_type, "What to do at a bad pivot",
                           {"none", "nonzero", "positive_definite", "inblocks"})) {
  if (type_ != "nonzero" && type_ != "inblocks") return;
  amount_ =
      options.real("-pc_factor_shift_amount", 0,
                   "The first shift; 0 is sqrt(epsilon) of each row's largest entry", {.least = 0});
}

template <class T>
std::optional<Shift> ShiftPolicy::at(int attempt, Device& device, const SparseRows<T>& block,
                                     double sign) const {
  // A smaller shift would leave the factors so large that a solve with them kept no digits.
  const double least_part = std::sqrt(epsilon<T>);
  const Shift first{.amount = amount_, .part_of_row = amount_ > 0 ? 0 : least_part};
  const bool positive = type_ == "positive_definite";
  if (attempt == 0 && type_ != "inblocks") return Shift{.needs_positive_pivots = positive};
  if (attempt == 0) {
    return Shift{
        .amount = first.amount, .part_of_row = first.part_of_row, .only_at_zero_pivots = true};
  }
  if (type_ == "nonzero" && attempt <= 16) {
    const double growth = std::pow(10, attempt - 1);
    return Shift{.amount = growth * first.amount, .part_of_row = growth * first.part_of_row};
  }
  if (positive && attempt <= 6) {
    // PETSc's steps toward a shift that is sure to do: 1/2, 3/4, ... of it, then all.
    const double part = attempt == 6 ? 1 : 1 - std::ldexp(1, -attempt);
    return Shift{.amount = part * 1.1 * lack_of_dominance(device, block, sign),
                 .part_of_row = least_part,
                 .needs_positive_pivots = true};
  }
  return std::nullopt;
}

#define KRAIT_INSTANTIATE(T) \
  template std::optional<Shift> ShiftPolicy::at(int, Device&, const SparseRows<T>&, double) const;
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail

#include "precond/auxiliary/space.hpp"

#include <utility>

#include "backend/indices.hpp"

namespace krait::detail {
namespace {

template <class T>
RowLayout layout_of_all(const Interpolations<T>& parts) {
  const RowLayout& columns = parts.front()->shape().columns;
  return joined_layout(std::vector(parts.size(), columns));
}

template <class T>
std::shared_ptr<const SparseMatrix<T>> side_by_side(const Interpolations<T>& parts,
                                                    const Shape& shape) {
  std::vector<PlacedBlock<T>> blocks;
  for (int k = 0; const auto& part : parts) blocks.push_back({part.get(), 0, k++});
  const auto whole = assemble_blocks(shape, blocks);
  whole->forget_input_order();
  return whole;
}

/// The diagonal of R D R', where D is A's diagonal. Each entry of R A R' is a sum of
/// terms about that large.
template <class T>
Vector<T> sizes_of_terms(const SparseMatrix<T>& restriction, const SparseMatrix<T>& system) {
  const Vector<T> diagonal = system.diagonal();
  ColumnLookup<T> lookup(restriction.pattern());
  const ByColumn<T> d = lookup.of(reading(diagonal));
  const SparseRows<T> r = restriction.rows();
  Vector<T> sizes = work_vector<T>(restriction.shape().rows);
  T* size = writing(sizes);
  for_each(device_of(sizes.layout()), r.rows, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    for (const Index row : rows) {
      T sum{};
      for (Index p = r.begins[row]; p < r.ends[row]; ++p)
        sum += squared_magnitude(r.values[p]) * d[r.columns[p]];
      size[row] = sum;
    }
  });
  return sizes;
}

/// Where the system has no mass term, the rows of its gradients cancel to rounding errors. Such
/// rows become those of a diagonal matrix. The others are shifted by a little more than their
/// rounding errors, so that a conductor that floats in such a region leaves the matrix definite.
template <class T>
void mend_cancelled_rows(SparseMatrix<T>& matrix, const Vector<T>& sizes, Vector<T>& has_energy) {
  // Rounding leaves about one epsilon. Double precision can afford a wide margin, and single can't:
  // a weak mass term on a fine mesh is only a few epsilons.
  const Real<T> rounding = (is_single<T> ? 8 : 8192) * epsilon<T>;
  // Multigrid goes by the sign of a diagonal's real part. Under an imaginary mass term, the shift
  // alone must settle that sign.
  const Real<T> shift = rounding / (is_complex<T> ? 2 : 8);
  Device& device = device_of(sizes.layout());
  const SparseRows<T> a = matrix.rows();
  const T* size = reading(sizes);
  T* flags = writing(has_energy);
  for_each(device, a.rows, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    for (const Index row : rows)
      flags[row] = magnitude(diagonal_of(a, row)) <= rounding * magnitude(size[row]) ? T{} : T{1};
  });

  ColumnLookup<T> lookup(matrix.pattern());
  const ByColumn<T> is_kept = lookup.of(flags);
  T* values = updating(matrix.values());
  for_each(device, a.rows, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    for (const Index row : rows) {
      for (Index p = a.begins[row]; p < a.ends[row]; ++p) {
        if (a.columns[p] != row) {
          values[p] *= is_kept[row] * is_kept[a.columns[p]];
        } else if (is_kept[row] != T{}) {
          values[p] += shift * size[row];
        } else {
          values[p] = size[row] != T{} ? size[row] : T{1};
        }
      }
    }
  });
}

/// How many times its own size to add to a negative mass. A real shift can only turn it round. An
/// imaginary one must absorb waves as the system does, and then took a third of the iterations.
template <class T>
T shift_for_waves(const SparseMatrix<T>& system) {
  if constexpr (is_complex<T>) {
    const T trace = system.diagonal().dot(system.make_vector(T{1}));
    return {1, trace.real() * trace.imag() < 0 ? Real<T>{-1} : Real<T>{1}};
  } else {
    return 2;
  }
}

/// A gradient's energy is all mass, and so shows its sign. A constant field has no curl either, so
/// the sum of an axis's row is its lumped mass.
template <class T>
void shift_negative_masses(SparseMatrix<T>& matrix, Index vertices, const Vector<T>& has_energy,
                           T shift) {
  constexpr Real<T> clearly = 0.1;  // for a mass that is all but imaginary
  const SparseRows<T> a = matrix.rows();
  const Index of_axes = a.rows - vertices;
  const T* is_kept = reading(has_energy);
  T* values = updating(matrix.values());
  for_each(device_of(has_energy.layout()), of_axes, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    for (const Index row : rows) {
      const Index of_gradient = of_axes + (row % vertices);
      const Index diagonal = find(a.columns, a.begins[row], a.ends[row], row);
      const Real<T> sign = real_part(values[diagonal]) < 0 ? -1 : 1;
      const T mass = is_kept[of_gradient] * diagonal_of(a, of_gradient);
      if (sign * real_part(mass) >= -clearly * magnitude(mass)) continue;
      Real<T> sum = 0;
      for (Index p = a.begins[row]; p < a.ends[row]; ++p) sum += real_part(values[p]);
      if (sign * sum < 0) values[diagonal] -= sum * shift;
    }
  });
}

}  // namespace

template <class T>
AuxiliarySpace<T>::AuxiliarySpace(const SparseMatrix<T>& system, Interpolations<T> parts)
    : system_(&system),
      parts_(std::move(parts)),
      layout_(layout_of_all(parts_)),
      interpolation_(side_by_side(parts_, {system.shape().rows, layout_})),
      restriction_(&interpolation_->transpose()),
      ap_(system.pattern(), parts_.front()->pattern()),
      projection_(parts_.front()->transpose().pattern(), *ap_.pattern()),
      has_energy_(work_vector<T>(layout_)),
      b_(work_vector<T>(layout_)),
      y_(work_vector<T>(layout_)) {
  interpolation_->prepare();
  restriction_->prepare();
}

template <class T>
void AuxiliarySpace<T>::update() {
  // A vertex that no edge touches needs a place on the diagonal too.
  SparseMatrix<T> diagonal(block_diagonal_pattern(layout_, 1, 1));
  diagonal.set_to_zero();
  std::vector<PlacedBlock<T>> blocks{{&diagonal}};
  std::vector<std::unique_ptr<SparseMatrix<T>>> projected;
  const Buffer<T> ap(device_of(layout_), ap_.pattern()->entries());
  for (int k = 0; const auto& part : parts_) {
    SparseMatrix<T>& block =
        *projected.emplace_back(std::make_unique<SparseMatrix<T>>(projection_.pattern()));
    ap_.multiply(reading(system_->values()), reading(part->values()), ap.data());
    projection_.multiply(reading(part->transpose().values()), ap.data(), writing(block.values()));
    blocks.push_back({&block, k, k});
    ++k;
  }
  if (matrix_) {
    load_blocks(*matrix_, blocks);
  } else {
    matrix_ = assemble_blocks(layout_, blocks);
  }
  mend_cancelled_rows(*matrix_, sizes_of_terms(*restriction_, *system_), has_energy_);
}

template <class T>
void AuxiliarySpace<T>::damp_waves() {
  shift_negative_masses(*matrix_, parts_.front()->shape().columns.local_size(), has_energy_,
                        shift_for_waves(*system_));
}

KRAIT_INSTANTIATE_CLASS(AuxiliarySpace)

}  // namespace krait::detail

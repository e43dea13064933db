#include "matrix/sparse_matrix.hpp"

#include <functional>
#include <utility>
#include <vector>

#include "backend/event.hpp"
#include "backend/team.hpp"
#include "core/errors.hpp"
#include "matrix/triangle.hpp"
#include "matrix/wrapped_values.hpp"
#include "vector/reductions.hpp"
#include "vector/vector.hpp"

namespace krait::detail {
namespace {

/// y += (the off-process block) ghosts
template <class T>
void add_ghost_product(Device& device, const Pattern& pattern, const T* values, const T* ghosts,
                       const Epilogue<T>& epilogue, T* y) {
  const Index* rows = pattern.boundary_rows.data();
  const Index* begins = pattern.local_ends();
  const Index* ends = reading(pattern.offsets) + 1;
  const Index* columns = reading(pattern.columns);
  const Index own_columns = pattern.shape.columns.local_size();
  for_each(device, pattern.boundary_rows.count(), [=] KRAIT_HOST_DEVICE(IndexRange range) {
    for (const Index i : range) {
      const Index row = rows[i];
      T sum{};
      for (Index p = begins[row]; p < ends[row]; ++p) {
        sum += values[p] * ghosts[columns[p] - own_columns];
      }
      y[row] += epilogue.factor(row) * sum;
    }
  });
}

template <class T>
ByColumn<T> by_column(const Vector<T>& x, Halo<T>& halo) {
  return {reading(x), x.layout().local_size(), halo.exchange(reading(x))};
}

/// Sums each stored entry from the inputs that name it, this rank's before those received.
template <class T>
void sum_sources(Device& device, const ValueSources& sources, const T* given, const T* received,
                 Mirrored<T>& stored) {
  const Index* starts = sources.starts.data();
  const Index* positions = sources.positions.data();
  const Index given_count = sources.given;
  T* values = writing(stored);
  if (values == given && positions == nullptr) return;  // they are where they belong
  for_each(device, static_cast<Index>(stored.size()), [=] KRAIT_HOST_DEVICE(IndexRange range) {
    const auto input = [&](Index p) {
      return p < given_count ? given[p] : received[p - given_count];
    };
    for (const Index entry : range) {
      if (starts == nullptr) {
        values[entry] = input(positions != nullptr ? positions[entry] : entry);
        continue;
      }
      T sum = input(positions[starts[entry]]);
      for (Index s = starts[entry] + 1; s < starts[entry + 1]; ++s) sum += input(positions[s]);
      values[entry] = sum;
    }
  });
}

}  // namespace

template <class T>
SparseMatrix<T>::SparseMatrix(std::shared_ptr<const Pattern> pattern, ValueSources sources,
                              T* borrowed)
    : MatrixBase<T>(pattern->shape),
      pattern_(std::move(pattern)),
      sources_(std::move(sources)),
      values_(device_of(pattern_->shape.rows), pattern_->entries(), matrix_copies, {borrowed}),
      halo_(pattern_->halo) {
  if (!sources_.routes) forget_input_order();
}

template <class T>
SparseMatrix<T>::SparseMatrix(const Shape& shape, std::shared_ptr<SparseMatrix> on_host)
    : MatrixBase<T>(shape),
      on_host_(std::move(on_host)),
      pattern_(std::make_shared<Pattern>(shape, on_host_->pattern_)),
      values_(device_of(shape.rows), pattern_->entries(), matrix_copies,
              {updating(on_host_->values_), Memory::host}) {}

template <class T>
SparseRows<T> SparseMatrix<T>::local_block() const {
  SparseRows<T> block = rows();
  block.ends = pattern_->local_ends();
  return block;
}

template <class T>
void SparseMatrix<T>::apply_magnitudes(const Vector<T>* x, Vector<T>& y) const {
  Device& device = device_of(y.layout());
  const Event event(device, "MatRowSumAbs", 0, bytes_of<T>(pattern_->entries()));
  const SparseRows<T> a = rows();
  const bool has_x = x != nullptr;  // whose own part may be empty, and so null
  const ByColumn<T> in = has_x ? by_column(*x, halo()) : ByColumn<T>{};
  T* out = writing(y);
  for_each_in_teams(
      device, a.rows, pattern_->members_for(4), [=] KRAIT_HOST_DEVICE(Index row, Team team) {
        Real<T> sum = 0;
        for (Index p = a.begins[row] + team.member; p < a.ends[row]; p += team.size) {
          sum += rough_magnitude(has_x ? a.values[p] * in[a.columns[p]] : a.values[p]);
        }
        sum = team.sum(sum);
        if (team.member == 0) out[row] = sum;
      });
}

template <class T>
void SparseMatrix<T>::apply_residual_in_double(const Vector<T>& b, const Vector<T>& x,
                                               Vector<T>& r) const {
  Device& device = device_of(r.layout());
  const double entries = pattern_->entries();
  const Event event(device, "MatResidual", product_flops(),
                    bytes_of<T>(entries + (3.0 * pattern_->rows())) + bytes_of<Index>(entries));
  const SparseRows<T> a = rows();
  const ByColumn<T> in = by_column(x, halo());
  const T* right_side = reading(b);
  T* out = writing(r);
  for_each_in_teams(device, a.rows, pattern_->members_for(4),
                    [=] KRAIT_HOST_DEVICE(Index row, Team team) {
                      Double<T> sum{};
                      for (Index p = a.begins[row] + team.member; p < a.ends[row]; p += team.size)
                        sum += Double<T>{a.values[p]} * Double<T>{in[a.columns[p]]};
                      sum = team.sum(sum);
                      if (team.member == 0)
                        out[row] = static_cast<T>(Double<T>{right_side[row]} - sum);
                    });
}

template <class T>
void SparseMatrix<T>::set_to_scaled(const Vector<T>& left, const SparseMatrix& a,
                                    const Vector<T>& right) {
  Device& device = device_of(left.layout());
  const Event event(device, "MatScale", flops_of<T>(2.0 * pattern_->entries()),
                    bytes_of<T>(2.0 * pattern_->entries()));
  const SparseRows<T> from = a.rows();
  const T* l = reading(left);
  const ByColumn<T> r = by_column(right, halo());
  T* values = writing(values_);
  for_each_in_teams(
      device, from.rows, pattern_->mean_length(), [=] KRAIT_HOST_DEVICE(Index row, Team team) {
        for (Index p = from.begins[row] + team.member; p < from.ends[row]; p += team.size) {
          values[p] =
              l[row] * r[from.columns[p]] * from.values[p];  // in this order, symmetry stays
        }
      });
}

template <class T>
void SparseMatrix<T>::copy_to(DenseBlock<T> block) const {
  Device& device = device_of(this->shape().rows);
  const Event event(device, "MatConvert");
  for_each(device, block.rows * block.columns, [=] KRAIT_HOST_DEVICE(IndexRange entries) {
    for (const Index p : entries) block.first[p] = T{};
  });
  const SparseRows<T> from = rows();
  for_each_in_teams(
      device, from.rows, pattern_->mean_length(), [=] KRAIT_HOST_DEVICE(Index row, Team team) {
        for (Index p = from.begins[row] + team.member; p < from.ends[row]; p += team.size) {
          block(row, from.columns[p]) = from.values[p];
        }
      });
}

template <class T>
std::shared_ptr<MatrixBase<OtherPrecision<T>>> SparseMatrix<T>::in_other_precision() const {
  return std::make_shared<SparseMatrix<OtherPrecision<T>>>(pattern_);
}

template <class T>
void SparseMatrix<T>::set_to_zero() {
  Device& device = device_of(this->shape().rows);
  T* values = writing(values_);
  const Event event(device, "MatZeroEntries", 0, bytes_of<T>(pattern_->entries()));
  for_each(device, pattern_->entries(), [=] KRAIT_HOST_DEVICE(IndexRange entries) {
    for (const Index p : entries) values[p] = T{};
  });
}

// NOLINTBEGIN(misc-no-recursion): once, to the matrix on the host
template <class T>
void SparseMatrix<T>::set_values(const ValueArrays<T>& values, Memory side) {
  const Runtime& runtime = runtime_of(this->shape().rows);
  Device& device = *runtime.device;
  const Event event(device, "MatSetValuesCOO", Event::whole_scope);
  if (on_host_) {
    set_values_on_host(values, side);
    return;
  }
  const bool is_at_hand = values.arrays().size() == 1 && device.reaches(side);
  const bool goes_straight = !device.reaches(side) && sources_.positions.size() == 0 &&
                             sources_.given == pattern_->entries();
  SpareArray room;
  runtime.communicator->share_errors([&] {
    require_values_for(sources_.given, values.size());
    for (const std::span<const T> array : values.arrays())
      device.require_side(array.data(), side, "values");
    if (!is_at_hand && !goes_straight) room = landing_.open(device, values.size() * sizeof(T));
    if (sources_.routes && !routed_) routed_.emplace(sources_.routes);
  });

  if (goes_straight) room.memory = writing(values_);
  if (!is_at_hand) join_on_device(device, values, side, room);
  const T* given = is_at_hand ? values.arrays().front().data() : static_cast<T*>(room.memory);
  sum_sources(device, sources_, given, routed_ ? routed_->exchange(given) : nullptr, values_);
  conjugate_triangle(*pattern_, sources_.conjugated, updating(values_));
  if (this->wrapped) this->wrapped->note_new_values(values, given);
  landing_.close(device);
}

template <class T>
void SparseMatrix<T>::set_values_on_host(const ValueArrays<T>& values, Memory side) {
  const Runtime& runtime = runtime_of(this->shape().rows);
  std::vector<T> fetched;
  runtime.communicator->share_errors([&] {
    const View<T> own = values_.update(Memory::host);  // so that an error loses no newer values
    for (const std::span<const T> array : values.arrays()) {
      runtime.device->require_side(array.data(), side, "values");
      if (std::less_equal<const T*>()(own.data(), array.data()) &&
          std::less<const T*>()(array.data(), own.data() + own.size()))
        reject("the values lie in a view of the matrix itself. Copy them, and end that view first");
      if (side == Memory::host) continue;
      fetched.resize(fetched.size() + array.size());
      runtime.device->copy(Memory::host, &*(fetched.end() - array.size()), array.data(),
                           array.size_bytes());
    }
  });
  on_host_->set_values(side == Memory::host ? values : fetched, Memory::host);
  if (this->wrapped) this->wrapped->note_new_values(values, nullptr);
}
// NOLINTEND(misc-no-recursion)

template <class T>
void SparseMatrix<T>::free_intake() {
  landing_ = Landing();
  routed_.reset();
}

template <class T>
void SparseMatrix<T>::forget_input_order() {
  free_intake();
  sources_ = ValueSources();
  sources_.given = pattern_->entries();
}

template <class T>
void SparseMatrix<T>::prepare() const {
  if (form_version_ == version()) return;
  Device& device = device_of(this->shape().rows);
  const SkipWhen never(device, nullptr);
  if (!form_.refill(device, local_block())) {
    const Event event(device, "MatConvert", Event::whole_scope);
    form_ = {};  // first, so that there are never two
    form_ = ProductForm<T>(*pattern_, local_block(), form_version_ != 0);
  }
  form_version_ = version();
}

template <class T>
void SparseMatrix<T>::apply_dot(const Vector<T>& x, Vector<T>& y, T* dot) const {
  // On several ranks y is not whole until the halo has come.
  const bool fuses = runtime_of(x.layout()).communicator->size() == 1;
  multiply(x, y, {}, fuses ? dot : nullptr);
  if (!fuses) dot_on_device(y, x, dot);
}

template <class T>
void SparseMatrix<T>::multiply(const Vector<T>& x, Vector<T>& y, const Epilogue<T>& epilogue,
                               T* dot) const {
  require_operands(this->shape(), x, y);
  const T* values = reading(values_);
  prepare();

  Device& device = device_of(this->shape().rows);
  const T* in = reading(x);
  T* out = epilogue.y_weight != 0 ? updating(y) : writing(y);
  const double rows = y.layout().local_size();
  const double vector_entries = x.layout().local_size() + ((1 + epilogue.vectors()) * rows);
  const Event event(device, "MatMult", product_flops(),
                    form_.bytes() + bytes_of<T>(vector_entries));
  const int terms = epilogue.vectors() + (epilogue.x_weight != 0 ? 1 : 0);
  if (terms > 0) device.profiler().add_fused("VecAYPX", flops_of<T>(2 * rows * terms));
  if (dot != nullptr) device.profiler().add_fused("VecDot", flops_of<T>(2 * rows));
  halo().start(in);
  form_.multiply(device, {.x = in, .y = out, .epilogue = epilogue, .dot = dot});
  if (const T* ghosts = halo().finish())
    add_ghost_product(device, *pattern_, values, ghosts, epilogue, out);
}

template <class T>
void SparseMatrix<T>::apply_to_panel(const Panel<T>& x, Panel<T>& y, const Epilogue<T>& epilogue,
                                     T* dots) const {
  const double entries = pattern_->entries();
  const int others = epilogue.vectors() - (epilogue.diagonal != nullptr ? 1 : 0);
  const double panel_rows = x.rows() + ((1.0 + others) * y.rows());
  const double dot_flops = dots != nullptr ? flops_of<T>(2.0 * y.rows()) : 0;
  const Event event(y.device(), "MatMult", panel_width * (product_flops() + dot_flops),
                    bytes_of<T>(entries + (panel_width * panel_rows)) + bytes_of<Index>(entries));
  run(y.device(), PanelProduct<T>{rows(), pattern_->entries(), x.data(), y.data(), epilogue, dots});
}

// The transpose is stored, so that products with it are as fast, and repeat exactly.
template <class T>
const SparseMatrix<T>& SparseMatrix<T>::transpose() const {
  const Runtime& runtime = runtime_of(this->shape().rows);
  if (!runtime.communicator->any(transpose_version_ != version())) return *transpose_;
  const Event event(*runtime.device, "MatTranspose", Event::whole_scope);
  // The permutation is a third of the transpose's size, and is kept only if values do change.
  const bool is_first = !transpose_;
  if (is_first || !transpose_->sources_.routes) {
    const auto fresh = on_all_or_none(this->shape().rows, [&] {
      auto [pattern, sources] = assemble_transpose(*pattern_);
      return std::make_shared<SparseMatrix>(std::move(pattern), std::move(sources));
    });
    if (is_first) {
      transpose_ = fresh;
    } else {
      transpose_->sources_ = std::move(fresh->sources_);
    }
  }
  transpose_->set_values({reading(values_), values_.size()}, Memory::device);
  if (is_first) transpose_->forget_input_order();
  transpose_->set_near_null_space(this->near_null_space());
  transpose_version_ = version();
  return *transpose_;
}

template <class T>
const SparseMatrix<T>& SparseMatrix<T>::adjoint() const {
  const SparseMatrix& plain = transpose();
  if (!is_complex<T>) return plain;
  if (!adjoint_) adjoint_ = std::make_shared<SparseMatrix>(plain.pattern_);
  copy_conjugates(device_of(this->shape().rows), plain.pattern().entries(), reading(plain.values_),
                  writing(adjoint_->values_));
  return *adjoint_;
}

template <class T>
void SparseMatrix<T>::describe(Section& section) const {
  const auto& [rows, columns] = this->shape();
  section
      .say("type: {type}\nrows={rows}, cols={columns}, bs={block_size}\n", "csr", rows.size(),
           columns.size(), rows.block_size())
      .say("total: nonzeros={nonzeros}\nproducts read: {product_form}\n", pattern_->total_entries,
           product_form().name());
}

KRAIT_INSTANTIATE_CLASS(SparseMatrix)

}  // namespace krait::detail

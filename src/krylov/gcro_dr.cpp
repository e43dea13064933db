// GCRO-DR (Parks, de Sturler, Mackey, Johnson and Maiti, 2006). Each cycle of GMRES also searches a
// space U, whose images C are orthonormal, and keeps its own basis V orthogonal to C:
//
//     A [U Z] = [C V] G,  with G = [I E; 0 H]
//
// On the left side A stands for B A, and Z is V. On the right Z = B V is stored, so B may vary, and
// S stands to U as V does to Z. After a cycle, U becomes the harmonic Ritz vectors of [U Z] with
// the smallest values. U holds steps of x, so it stays of use when B changes.

#include <algorithm>
#include <utility>

#include "krylov/gram_schmidt.hpp"
#include "krylov/recycling.hpp"
#include "krylov/restarted.hpp"
#include "krylov/subspace.hpp"
#include "vector/passes.hpp"

namespace krait::detail {
namespace {

template <class T>
void scale_on_device(Vector<T>& vector, const T* factor) {
  T* v = updating(vector);
  pass(vector, {"VecScale", 1, 2}, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    const T by = *factor;
    for (const Index i : rows) v[i] *= by;
  });
}

/// The columns of E and H, of which the least-squares problem keeps only a factor.
template <class T>
struct RecordedColumns {
  T* entries;
  int height;
  int of_e;  // the rows above those of H

  KRAIT_HOST_DEVICE T* operator[](int j) const { return entries + (std::size_t{1} * j * height); }

  void record(Device& device, int j, const T* h, const SumOfSquares<Real<T>>* below) const {
    T* column = (*this)[j] + of_e;
    for_each(device, j + 2, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
      for (const Index i : rows) column[i] = i <= j ? h[i] : T{below->root()};
    });
  }

  void multiply_by_e(Device& device, int columns, const T* y, T* product) const {
    const RecordedColumns e = *this;
    for_each(device, of_e, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
      for (const Index i : rows) {
        T sum{};
        for (int j = 0; j < columns; ++j) sum += e[j][i] * y[j];
        product[i] = sum;
      }
    });
  }
};

template <class T>
class GcroDr final : public Restarted<T> {
 public:
  GcroDr(const Options& options, const MethodDefaults& defaults, Side side, int size)
      : Restarted<T>(options, defaults),
        gram_schmidt_(options, defaults.orthogonalizes_twice),
        is_right_(side == Side::right),
        size_(size) {}

  void set_up(const RowLayout& layout) override {
    Restarted<T>::set_up(layout);
    Device& device = device_of(layout);
    gram_schmidt_.set_up(device, this->cycle());
    space_ = std::make_unique<Space>(
        Space{.u = Basis<T>(layout, size_),
              .c = Basis<T>(layout, size_),
              .s = Basis<T>(layout, is_right_ ? size_ : 0),
              .z = Basis<T>(layout, is_right_ ? this->cycle() : 0),
              .spare = Basis<T>(layout, size_),
              .columns = Buffer<T>(device, std::size_t{1} * height() * this->cycle()),
              .parts = Buffer<T>(device, size_)});
  }

  void adapt_to(const System<T>& /*system*/) override { may_have_new_b_ = true; }

  void iterate(const System<T>& system, ConvergenceControl& stop) override {
    stopped_ = stop.flag();
    prepare_space(system);
    Restarted<T>::iterate(system, stop);
  }

  /// A cycle in which the solve has ended is left for add_pending(), and for the next solve.
  void before_cycle(int finished) override {
    if (finished == 0 || fetch(device(), stopped_) != 0) return;
    const Event event(device(), "KSPRecycle", Event::whole_scope);
    learn_from_cycle(this->cycle());
  }

  void run_cycle(const System<T>& system, ConvergenceControl& stop) override {
    if (count_ > 0 && stop.keep_going()) search_space(system, stop.next_test());
    arnoldi_cycle(*this, system, stop);
  }

  void extend(const System<T>& system, int j) {
    Basis<T>& v = this->basis();
    if (is_right_) system.precondition(v[j - 1], space_->z[j - 1]);
    apply(system, directions()[j - 1], v[j]);
  }

  void orthogonalize(int j) {
    if (count_ > 0) take_out_images(this->basis()[j], recorded()[j - 1], nullptr);
    gram_schmidt_.orthogonalize(this->basis(), j);
    recorded().record(device(), j - 1, gram_schmidt_.coefficients(), gram_schmidt_.remainder());
  }

  void normalize_and_rotate(int j, const ConvergenceTest& test) {
    this->normalize_and_test(j, gram_schmidt_.coefficients(), gram_schmidt_.remainder(), test);
  }

  /// x += Z y - U E y
  void add_directions(const System<T>& /*system*/, Vector<T>& x, int columns, T* y) override {
    directions().add_to(x, {0, columns}, y);
    if (count_ == 0) return;
    recorded().multiply_by_e(device(), columns, y, space_->parts.data());
    space_->u.subtract_from(x, {0, count_}, space_->parts.data(), nullptr);
  }

  bool is_flexible() const override { return is_right_; }

  int vectors() const override {
    return Restarted<T>::vectors() + (3 * size_) + (is_right_ ? size_ + this->cycle() : 0);
  }

  void describe(Section& section) const override {
    section.say("restart={restart}, using {orthogonalization}\n", this->restart(),
                gram_schmidt_.name());
    describe_recycling(section, count_, size_);
  }

 private:
  struct Space {
    Basis<T> u;
    Basis<T> c;
    Basis<T> s;
    Basis<T> z;
    Basis<T> spare;
    Buffer<T> columns;
    Buffer<T> parts;
  };

  const RowLayout& layout() { return this->work().layout(); }
  Device& device() { return device_of(layout()); }
  int height() const { return size_ + this->cycle() + 1; }
  RecordedColumns<T> recorded() const { return {space_->columns.data(), height(), count_}; }
  Basis<T>& directions() { return is_right_ ? space_->z : this->basis(); }
  Basis<T>& sources() { return is_right_ ? space_->s : space_->u; }

  void apply(const System<T>& system, const Vector<T>& step, Vector<T>& image) {
    is_right_ ? system.multiply(step, image) : system.apply(step, image, this->work());
  }

  void take_out_images(Vector<T>& v, T* parts, SumOfSquares<Real<T>>* left) {
    space_->c.dot({0, count_}, v, parts);
    space_->c.subtract_from(v, {0, count_}, parts, left);
  }

  /// x += U C' r, and the cycle starts anew from the rest of r. This counts as an iteration. It is
  /// done twice, since the rest may be far smaller than r.
  void search_space(const System<T>& system, const ConvergenceTest& test) {
    Vector<T>& r = this->basis()[0];
    scale_on_device(r, this->least_squares().rhs);
    for (int turn = 0; turn < 2; ++turn) {
      take_out_images(r, space_->parts.data(), turn == 1 ? gram_schmidt_.remainder() : nullptr);
      space_->u.add_to(system.x, {0, count_}, space_->parts.data());
    }
    this->normalize_and_test(0, nullptr, gram_schmidt_.remainder(), test);
  }

  /// Takes in the last cycle of the solve before. C is then found afresh even for the same A and B,
  /// so that its rounding errors do not pile up over a long sequence.
  void prepare_space(const System<T>& system) {
    const SkipWhen never(device(), nullptr);
    int* columns = &this->least_squares().cycle->columns;
    const int pending = std::exchange(has_iterated_, true) ? fetch(device(), columns) : 0;
    const int none = 0;
    device().copy(Memory::device, columns, &none, sizeof(none));
    if (pending == 0 && count_ == 0) return;

    const Event event(device(), "KSPRecycle", Event::whole_scope);
    if (pending > 0) learn_from_cycle(pending);
    if (std::exchange(may_have_new_b_, false) && is_right_) rescale_sources(system);
    for (int j = 0; j < count_; ++j) apply(system, space_->u[j], space_->c[j]);
    replace_space(SmallMatrix::identity(count_), 0);
  }

  /// S only serves to rank the vectors, for which B S need only be about as large as U.
  void rescale_sources(const System<T>& system) {
    for (int j = 0; j < count_; ++j) {
      system.precondition(space_->s[j], this->work());
      const SmallMatrix dots = inner_products<T>(layout(), {reading(this->work())},
                                                 {reading(space_->u[j]), reading(this->work())});
      const auto factor = static_cast<Real<T>>(dots(0, 0).real() / dots(0, 1).real());
      if (std::isfinite(factor)) space_->s[j].scale(factor);
    }
  }

  SmallMatrix fetch_g(int columns) const {
    const std::vector<T> entries = space_->columns.to_host();
    SmallMatrix g(count_ + columns + 1, count_ + columns);
    for (int j = 0; j < count_; ++j) g(j, j) = 1;
    for (int j = 0; j < columns; ++j)
      std::copy_n(&entries[std::size_t{1} * j * height()], count_ + j + 2, &g(0, count_ + j));
    return g;
  }

  /// With G T = Q orthonormal, the eigenvalues of Q' [C V]' [S V] T are the reciprocals of the
  /// harmonic Ritz values.
  void learn_from_cycle(int columns) {
    const SmallMatrix g = fetch_g(columns);
    const auto [q, t] = orthonormalize(g, SmallMatrix::identity(g.height), 100 * epsilon<T>);
    const VectorList<T> images = list_of(this->basis(), columns + 1, list_of(space_->c, count_));
    SmallMatrix overlap = inner_products(layout(), images, list_of(sources(), count_));
    overlap.entries.resize(g.entries.size());
    overlap.width = g.width;
    for (int j = count_; j < g.width; ++j) overlap(j, j) = 1;

    const SmallMatrix y = eigenspace(*runtime_of(layout()).communicator, q.adjoint() * overlap * t,
                                     Wanted::largest, size_, !is_complex<T>);
    combine(images, q * y, space_->c, space_->spare);
    replace_space(t * y, columns);
  }

  /// U becomes [U Z] times `weights`, whose images are in C already. C is made orthonormal, which V
  /// is only roughly, and any vector whose image adds nothing is dropped.
  void replace_space(const SmallMatrix& weights, int columns) {
    Space& space = *space_;
    const VectorList<T> images = list_of(space.c, weights.width);
    const SmallMatrix t = orthonormalizer(layout(), images, images);
    const SmallMatrix both = weights * t;
    combine(images, t, space.c, space.spare);
    combine(list_of(directions(), columns, list_of(space.u, count_)), both, space.u, space.spare);
    if (is_right_) {
      combine(list_of(this->basis(), columns, list_of(space.s, count_)), both, space.s,
              space.spare);
    }
    count_ = t.width;
  }

  GramSchmidt<T> gram_schmidt_;
  bool is_right_;
  int size_;
  int count_ = 0;
  bool has_iterated_ = false;
  bool may_have_new_b_ = false;
  const int* stopped_ = nullptr;  // the flag of the solve under way
  std::unique_ptr<Space> space_;
};

}  // namespace

template <class T>
std::unique_ptr<Method<T>> make_gcro_dr(const Options& options, const MethodDefaults& defaults,
                                        Side side, int size) {
  return std::make_unique<GcroDr<T>>(options, defaults, side, size);
}

KRAIT_INSTANTIATE_FUNCTION(make_gcro_dr)

}  // namespace krait::detail

// GMRES for a vector: its plain form, its flexible form (Saad, 1993), its loose form (Baker,
// Jessup and Manteuffel, 2005), and a form with its basis in single precision.

#include <algorithm>

#include "krylov/gram_schmidt.hpp"
#include "krylov/one_pass.hpp"
#include "krylov/restarted.hpp"
#include "krylov/s_step.hpp"
#include "krylov/types.hpp"

namespace krait::detail {
namespace {

bool read_one_pass(const Options& options) {
  return options.flag("-ksp_gmres_one_pass", true,
                      "Make an iteration one kernel, where the matrix allows");
}

/// The textbook's Arnoldi process, for any operator.
template <class T>
class TwoPassGmres : public Restarted<T> {
 public:
  TwoPassGmres(const Options& options, const MethodDefaults& defaults)
      : Restarted<T>(options, defaults), gram_schmidt_(options, defaults.orthogonalizes_twice) {}

  void set_up(const RowLayout& layout) override {
    Restarted<T>::set_up(layout);
    gram_schmidt_.set_up(device_of(layout), this->cycle());
  }

  void describe(Section& section) const override {
    section.say("restart={restart}, using {orthogonalization}\n", this->restart(),
                gram_schmidt_.name());
  }

  // Iteration j moves the matrix and 2 j + 7 vectors with no preconditioner, and sums twice.
  void run_cycle(const System<T>& system, ConvergenceControl& stop) override {
    arnoldi_cycle(*this, system, stop);
  }

  virtual void extend(const System<T>& system, int j) {
    system.apply(this->basis()[j - 1], this->basis()[j], this->work());
  }

  void orthogonalize(int j) { gram_schmidt_.orthogonalize(this->basis(), j); }

  void normalize_and_rotate(int j, const ConvergenceTest& test) {
    this->normalize_and_test(j, gram_schmidt_.coefficients(), gram_schmidt_.remainder(), test);
  }

 protected:
  const GramSchmidt<T>& gram_schmidt() const { return gram_schmidt_; }

 private:
  GramSchmidt<T> gram_schmidt_;
};

/// Takes one pass over the basis wherever a whole iteration fits in one kernel.
template <class T>
class Gmres : public TwoPassGmres<T> {
 public:
  Gmres(const Options& options, const MethodDefaults& defaults)
      : TwoPassGmres<T>(options, defaults),
        may_fuse_(read_one_pass(options) && this->gram_schmidt().is_plain_classical()) {}

  void set_up(const RowLayout& layout) override {
    TwoPassGmres<T>::set_up(layout);
    one_pass_ = std::make_unique<OnePassArnoldi<T, T>>(this->basis(), this->cycle());
  }

  PanelForm panel_form() const override {
    return this->gram_schmidt().is_plain_classical() ? PanelForm::more_passes : PanelForm::none;
  }
  void iterate_on_panel(const PanelSystem<T>& system, PanelTests& tests) const override {
    gmres_on_panel(system, tests, this->cycle());
  }

  // In one pass, iteration j moves the matrix and j + 3 vectors, and sums once.
  void run_cycle(const System<T>& system, ConvergenceControl& stop) override {
    fuses_ = may_fuse_ && stop.norm_kind() == NormKind::two && steps_fuse(system, this->cycle());
    fuses_ ? this->run_one_pass_cycle(*one_pass_, system, stop)
           : TwoPassGmres<T>::run_cycle(system, stop);
  }

  void add_directions(const System<T>& system, Vector<T>& x, int columns, T* y) override {
    fuses_ ? one_pass_->add_to(x, columns, y) : Restarted<T>::add_directions(system, x, columns, y);
  }

 private:
  bool may_fuse_;
  bool fuses_ = false;
  std::unique_ptr<OnePassArnoldi<T, T>> one_pass_;
};

/// Goes on in blocks of iterations from the first restart that finds convergence slow.
class SStepGmres final : public Gmres<double> {
 public:
  using Gmres::Gmres;

  void set_up(const RowLayout& layout) override {
    Gmres::set_up(layout);
    blocks_.reset();
  }

  void iterate(const System<double>& system, ConvergenceControl& stop) override {
    if (!gram_schmidt().is_plain_classical() || stop.norm_kind() != NormKind::two ||
        !stop.tests_norm() || stop.iteration() > 0 || !SStepArnoldi::suits(system, cycle())) {
      blocks_.reset();
    } else if (!blocks_) {
      blocks_ = std::make_unique<SStepArnoldi>(basis(), cycle());
    }
    Gmres::iterate(system, stop);
  }

  bool restarts_after_breakdown() const override { return is_in_blocks_; }  // and without them

  void before_cycle(int finished) override {
    if (blocks_) blocks_->review(finished, least_squares());
  }

  // A block of five iterations from j on moves the matrix five times and 2 j + 27 vectors.
  void run_cycle(const System<double>& system, ConvergenceControl& stop) override {
    is_in_blocks_ = blocks_ && blocks_->takes_next_cycle();
    is_in_blocks_ ? blocks_->run_cycle(system, least_squares(), stop)
                  : Gmres::run_cycle(system, stop);
  }

  void add_directions(const System<double>& system, Vector<double>& x, int columns,
                      double* y) override {
    is_in_blocks_ ? blocks_->add_to(x, columns, y) : Gmres::add_directions(system, x, columns, y);
  }

 private:
  std::unique_ptr<SStepArnoldi> blocks_;  // null unless they suit the system
  bool is_in_blocks_ = false;
};

/// All arithmetic is in T, but the basis is stored in single precision.
template <class T>
class CompressedGmres final : public Restarted<T> {
 public:
  using Restarted<T>::Restarted;

  void set_up(const RowLayout& layout) override {
    Restarted<T>::set_up(layout);
    columns_ = std::make_unique<Basis<T, Single<T>>>(layout, this->cycle() + 1);
    one_pass_ = std::make_unique<OnePassArnoldi<T, Single<T>>>(*columns_, this->cycle());
  }

  int vectors() const override { return (this->cycle() / 2) + 6; }
  bool may_drift(const System<T>& /*system*/) const override { return true; }
  bool tests_any_norm() const override { return false; }  // it never forms a cycle's last vector

  void describe(Section& section) const override {
    section.say(
        "restart={restart}, using {orthogonalization} on a {basis_precision}-precision basis\n",
        this->restart(), "classical Gram-Schmidt", "single");
  }

  void run_cycle(const System<T>& system, ConvergenceControl& stop) override {
    this->run_one_pass_cycle(*one_pass_, system, stop);
  }

  void add_directions(const System<T>& /*system*/, Vector<T>& x, int columns, T* y) override {
    one_pass_->add_to(x, columns, y);
  }

 protected:
  int basis_vectors() const override { return 1; }

 private:
  std::unique_ptr<Basis<T, Single<T>>> columns_;
  std::unique_ptr<OnePassArnoldi<T, Single<T>>> one_pass_;
};

/// Keeps each z = B v, so B may change from one iteration to the next.
template <class T>
class FlexibleGmres final : public TwoPassGmres<T> {
 public:
  using TwoPassGmres<T>::TwoPassGmres;

  void set_up(const RowLayout& layout) override {
    TwoPassGmres<T>::set_up(layout);
    z_ = std::make_unique<Basis<T>>(layout, this->cycle());
  }

  int vectors() const override { return TwoPassGmres<T>::vectors() + this->cycle(); }

  void extend(const System<T>& system, int j) override {
    system.apply(this->basis()[j - 1], this->basis()[j], (*z_)[j - 1]);
  }

  void add_directions(const System<T>& system, Vector<T>& x, int columns, T* y) override {
    (system.has(Side::right) ? *z_ : this->basis()).add_to(x, {0, columns}, y);
  }

  bool is_flexible() const override { return true; }

 private:
  std::unique_ptr<Basis<T>> z_;
};

/// The last iterations of a cycle search along the steps of earlier cycles.
template <class T>
class LooseGmres final : public TwoPassGmres<T> {
 public:
  LooseGmres(const Options& options, const MethodDefaults& defaults)
      : TwoPassGmres<T>(options, defaults),
        kept_(std::min(
            options.integer("-ksp_lgmres_augment", 2,
                            "The earlier cycles' steps that a cycle searches along", {.least = 0}),
            this->cycle() - 1)) {}

  void set_up(const RowLayout& layout) override {
    TwoPassGmres<T>::set_up(layout);
    steps_ = std::make_unique<Basis<T>>(layout, kept_ + 1);
    length_ = Buffer<typename Restarted<T>::Squares>(device_of(layout), 1);
  }

  int vectors() const override { return TwoPassGmres<T>::vectors() + kept_ + 1; }

  void describe(Section& section) const override {
    section.say("restart={restart}, aug. dimension={augmentation}, using {orthogonalization}\n",
                this->restart(), kept_, this->gram_schmidt().name());
  }

  // Until there are enough steps, basis vectors take their places. The columns of H then mean the
  // same in every cycle, as they must: the GPU may stop in an earlier cycle than the host has
  // queued.
  void extend(const System<T>& system, int j) override {
    const int place = j - 1 - plain_columns();
    if (place >= 0 && place < kept_ - cycles_) (*steps_)[place] = this->basis()[j - 1];
    system.apply(place < 0 ? this->basis()[j - 1] : (*steps_)[place], this->basis()[j],
                 this->work());
  }

  void add_directions(const System<T>& /*system*/, Vector<T>& x, int columns, T* y) override {
    Vector<T>& step = (*steps_)[kept_];
    step.fill(T{});
    this->basis().add_to(step, {0, std::min(columns, plain_columns())}, y);
    if (columns > plain_columns())
      steps_->add_to(step, {0, columns - plain_columns()}, y + plain_columns());
    x.axpy(T{1}, step);
  }

  void before_cycle(int finished) override {
    cycles_ = finished;
    if (finished == 0) return;
    normalize((*steps_)[kept_], length_.data());
    for (int place = 0; place < kept_; ++place) (*steps_)[place] = (*steps_)[place + 1];
  }

 private:
  int plain_columns() const { return this->cycle() - kept_; }

  int kept_;
  int cycles_ = 0;
  std::unique_ptr<Basis<T>> steps_;  // the oldest first, and this cycle's last
  Buffer<typename Restarted<T>::Squares> length_;
};

}  // namespace

template <class T>
std::unique_ptr<Method<T>> make_gmres(const Options& options, const MethodDefaults& defaults) {
  const bool compresses =
      options.choice("-ksp_gmres_basis_precision", "double", "The most that the stored basis has",
                     {"double", "single"}) == "single";
  if (compresses) return std::make_unique<CompressedGmres<T>>(options, defaults);
  const bool takes_blocks = options.flag("-ksp_gmres_s_step", read_one_pass(options),
                                         "Orthogonalise five vectors at once, in a slow solve");
  if constexpr (std::is_same_v<T, double>) {
    if (takes_blocks) return std::make_unique<SStepGmres>(options, defaults);
  }
  return std::make_unique<Gmres<T>>(options, defaults);
}

KRAIT_INSTANTIATE_FUNCTION(make_gmres)
KRAIT_DEFINE_METHOD(lgmres, std::make_unique<LooseGmres<T>>(options, defaults))
KRAIT_DEFINE_METHOD(fgmres, std::make_unique<FlexibleGmres<T>>(options, defaults))

}  // namespace krait::detail

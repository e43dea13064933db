// Auxiliary-space preconditioners (Hiptmair and Xu, 2007): ams for edge elements (Kolev and
// Vassilevski, 2009), and ads for face elements (Kolev and Vassilevski, 2012).
//
// A smoother leaves two kinds of error: smooth fields, which the vertices can hold, and fields that
// the derivative takes to zero. Those are gradients on edges, and curls on faces. All are corrected
// from one residual, between two smoothings. On three magnetic problems, correcting them in turn
// saved at most a third of the iterations, for two more residuals and two more cycles in each.

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <utility>

#include "precond/auxiliary/space.hpp"
#include "precond/types.hpp"

// NOLINTBEGIN(misc-no-recursion): once, from the faces to the edges

namespace krait::detail {
namespace {

/// A smooth gradient lies in two spaces, and would be corrected twice. 2/3 centres 1 and 2 on 1.
constexpr double correction_weight = 2.0 / 3;

/// `curls` is the system on the edges under one on faces. It takes each gradient to zero.
enum class Unknowns : std::uint8_t { edges, faces, curls };

/// On edges, a third step took about the same time on smooth coefficients, and saved up to a third
/// of the iterations at ragged jumps. On faces it saved one in twenty. Each least eigenvalue is the
/// best of three or more that were tried.
///
/// l1-Jacobi needs no estimate of eigenvalues. Its divisors are real, though, so an imaginary mass
/// term would leave eigenvalues far from the real axis, where Chebyshev's polynomial grows.
template <class T>
SolverDefaults smoother_for(Unknowns unknowns) {
  const bool is_long = unknowns == Unknowns::edges;
  SolverDefaults steps = smoother("chebyshev", is_long ? 3 : 2,
                                  {.type = "jacobi", .relaxation = {.is_l1 = !is_complex<T>}});
  if (!is_complex<T>) steps.method.eigenvalues = {is_long ? 0.04 : 0.1, 1};
  return steps;
}

/// One light classical cycle took as few iterations as an exact solve did. Aggregation took up to
/// half as many again.
template <class T>
SolverDefaults solver_on_vertices() {
  return preonly({.type = "gamg",
                  .multigrid = {.is_classical = true,
                                .smoothing_steps = is_complex<T> ? 2 : 1,
                                .l1_floor = is_complex<T> ? std::nullopt : std::optional(0.25)}});
}

template <class T>
class HiptmairXu final : public Preconditioner<T> {
 public:
  HiptmairXu(const PreconditionerArguments<T>& arguments, const std::string& name,
             Unknowns unknowns)
      : Preconditioner<T>(arguments.shape),
        surroundings_(arguments.surroundings),
        unknowns_(unknowns),
        smoother_(arguments.solver(name + "_smoother", smoother_for<T>(unknowns),
                                   empty_layout(arguments.shape.rows))),
        nodal_solver_(arguments.solver(name + "_nodal", solver_on_vertices<T>(),
                                       empty_layout(arguments.shape.rows))) {
    if (unknowns == Unknowns::faces)
      on_edges_ = std::make_unique<HiptmairXu>(arguments, name + "_edge", Unknowns::curls);
  }

  void set_up(const Matrix<T>& matrix) override { update(matrix, Update::set_up); }

  void update(const Matrix<T>& given, Update depth) override {
    const SparseMatrix<T>& matrix = sparse_of(given);
    if (!std::exchange(is_complete_, false) || &matrix != matrix_) depth = Update::afresh;
    if (depth == Update::afresh || (depth == Update::set_up && has_other_spaces())) {
      lay_out(matrix);
      depth = Update::afresh;
    }
    matrix.prepare();
    smoother_->update(
        matrix, {},
        depth < Update::coarse_values ? Update::smoothers : std::max(depth, Update::set_up));
    if (depth >= Update::coarse_values) {
      spaces_->nodal.update();
      if (has_gradients()) spaces_->nodal.damp_waves();
      nodal_solver_->update(spaces_->nodal.matrix(), {}, depth);
      if (spaces_->edges) {
        spaces_->edges->update();
        on_edges_->update(spaces_->edges->matrix(), depth);
      }
    }
    is_complete_ = true;
  }

  /// The residuals are those of the matrix itself, and the smoother must match that.
  void reuse() override { smoother_->update(*matrix_, {}, Update::set_up); }

  void apply(const Vector<T>& b, Vector<T>& x) const override {
    constexpr auto weight = static_cast<Real<T>>(correction_weight);
    Spaces& s = *spaces_;
    smoother_->solve(b, x, true);
    matrix_->apply_residual(b, x, s.residual);
    s.nodal.correct(s.residual, weight, x,
                    [&](const Vector<T>& r, Vector<T>& y) { nodal_solver_->solve(r, y, true); });
    if (s.edges) {
      s.edges->correct(s.residual, weight, x,
                       [&](const Vector<T>& r, Vector<T>& y) { on_edges_->apply(r, y); });
    }
    smoother_->solve(b, x, false);
  }

  PreconditionerTraits traits() const override {
    PreconditionerTraits all{.is_asynchronous = true, .matrix_copies = on_edges_ ? 8 : 4};
    take_on(all, smoother_->traits());
    take_on(all, nodal_solver_->traits());
    if (on_edges_) take_on(all, on_edges_->traits());
    return all;
  }

  void describe(Section& section) const override {
    if (is_complete_) {
      section.say("on {elements}, of a mesh with {vertices} vertices in {dimensions} dimensions\n",
                  spaces_->edges ? "faces" : "edges", mesh().gradient->shape().columns.size(),
                  mesh().coordinates->layout().block_size());
    }
    section.say("Smoother, before and after:\n{smoother:indent}", section_of(*smoother_))
        .say("On the vertices:\n{nodal:indent}", section_of(*nodal_solver_));
    if (on_edges_ && (!spaces_ || spaces_->edges))
      section.say("On the edges:\n{edge:indent}", section_of(*on_edges_));
  }

 private:
  using Versions = std::array<std::uint64_t, 2>;

  struct Spaces {
    Versions versions;  // of the mesh's operators
    Vector<T> coupled;  // the rows that the spaces reach
    AuxiliarySpace<T> nodal;
    std::unique_ptr<AuxiliarySpace<T>> edges;  // null unless the unknowns are on faces
    Vector<T> residual;
  };

  const MeshOperators<T>& mesh() const { return surroundings_->mesh; }

  Versions versions() const {
    return {mesh().gradient->version(), mesh().curl ? mesh().curl->version() : 0};
  }

  /// Whether the mesh's operators have new values, or the walls have moved.
  bool has_other_spaces() const {
    if (runtime_of(spaces_->coupled.layout()).communicator->any(versions() != spaces_->versions))
      return true;
    Vector<T> change = coupled_rows(*matrix_);
    change.axpy(T{-1}, spaces_->coupled);
    return change.norm() > 0;
  }

  /// In a plane, the faces are the edges, and their elements differ only by a quarter turn.
  Elements elements() const {
    const bool is_plane = mesh().coordinates && mesh().coordinates->layout().block_size() == 2;
    return unknowns_ == Unknowns::faces && !is_plane ? Elements::faces : Elements::edges;
  }

  bool has_gradients() const {
    return elements() == Elements::edges && unknowns_ != Unknowns::curls;
  }

  void lay_out(const SparseMatrix<T>& matrix) {
    const RowLayout& rows = matrix.shape().rows;
    spaces_.reset();
    if (unknowns_ != Unknowns::curls) require_mesh(mesh(), rows, elements());
    Vector<T> coupled = coupled_rows(matrix);
    Interpolations<T> nodal = nodal_interpolations(mesh(), elements(), coupled);
    std::unique_ptr<AuxiliarySpace<T>> edges;
    if (elements() == Elements::faces) {
      edges = std::make_unique<AuxiliarySpace<T>>(
          matrix, Interpolations<T>{with_row_weights(mesh().curl->as_sparse(), coupled)});
    } else if (has_gradients()) {
      nodal.push_back(with_row_weights(mesh().gradient->as_sparse(), coupled));
    }
    spaces_ = std::make_unique<Spaces>(Spaces{versions(), std::move(coupled),
                                              AuxiliarySpace<T>(matrix, std::move(nodal)),
                                              std::move(edges), work_vector<T>(rows)});
    matrix_ = &matrix;
  }

  std::shared_ptr<const Surroundings<T>> surroundings_;
  Unknowns unknowns_;
  const SparseMatrix<T>* matrix_ = nullptr;
  bool is_complete_ = false;
  std::unique_ptr<Spaces> spaces_;
  std::unique_ptr<InnerSolver<T>> smoother_;
  std::unique_ptr<InnerSolver<T>> nodal_solver_;
  PreconditionerPointer<T> on_edges_;  // null unless for faces, whose shape it has and never reads
};

}  // namespace

KRAIT_DEFINE_PRECONDITIONER(ams, std::make_unique<HiptmairXu<T>>(arguments, "ams", Unknowns::edges))
KRAIT_DEFINE_PRECONDITIONER(ads, std::make_unique<HiptmairXu<T>>(arguments, "ads", Unknowns::faces))

}  // namespace krait::detail

// NOLINTEND(misc-no-recursion)

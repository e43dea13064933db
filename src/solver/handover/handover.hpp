#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "solver/handover/gathered_operators.hpp"
#include "solver/krylov_solver.hpp"

namespace krait::detail {

/// A solver for ranks that share a GPU. They hand their rows to the rank that owns it, where an
/// ordinary solver works on them, and get their part of x back. The program's monitors and tests
/// still run on every rank.
template <class T>
class Handover final : public SolverBase<T> {
 public:
  Handover(const Shape& shape, Options options, std::shared_ptr<Overrides> overrides, int depth);

  static bool is_possible(const Shape& shape, const Overrides& overrides);

  const Shape& shape() const override { return shape_; }
  const std::shared_ptr<Overrides>& overrides() const override { return overrides_; }
  const Operators<T>& operators() const override { return operators_; }

  bool was_set_up_on_owner() const override { return was_set_up_; }
  bool can_take(const Operators<T>& operators) const override;
  std::shared_ptr<KrylovSolver<T>> with_rows_in_place() const override;
  std::shared_ptr<const NullSpace<T>> make_null_space(
      const RowLayout& layout, std::span<const Vector<T>> vectors) const override;

  void set_operators(Operators<T> operators) override;
  void configure(std::string_view options) override;
  void replace_matrix(std::shared_ptr<const MatrixBase<T>> system) override;
  void set_uses_guess(bool uses_guess) override;
  void set_tolerances(const Tolerances& tolerances) override;
  Tolerances tolerances() override { return overrides_->tolerances.value_or(settings_.tolerances); }
  void set_listener(IterateListener<T> listener) override { listener_ = std::move(listener); }

  void set_up(const Requirements& required) override;
  SolveResult solve(const Vector<T>& b, Vector<T>& x, const Requirements& required) override;
  SolveResult solve_transpose(const Vector<T>& b, Vector<T>& x,
                              const Requirements& required) override;
  std::vector<SolveResult> solve_many(std::span<const Vector<T>> b,
                                      std::span<Vector<T>> x) override;
  void set_up_to_apply(Update depth) override;
  void apply(const Vector<T>& b, Vector<T>& x, bool from_zero) override;
  const Vector<T>& residual() override;

  std::string warning() override { return solver_ ? solver_->warning() : ""; }
  void describe(Section& section) override;

 private:
  /// What all ranks must know of the owner's solver.
  struct OwnersSettings {
    Tolerances tolerances;
    bool uses_guess = false;
  };

  /// The program's functions, as they were when the solve began.
  struct Callbacks {
    std::function<void(int, double)> monitor;
    ConvergenceFunction test;
    IterateListener<T> listener;
  };

  /// The owner's b and x, for one direction of solving.
  struct Sides {
    const GatheredLayout* of_b;
    const GatheredLayout* of_x;
    std::size_t count = 0;
    std::vector<Vector<T>> b = {};
    std::vector<Vector<T>> x = {};
  };

  using Solve =
      std::function<std::vector<SolveResult>(std::span<Vector<T>> b, std::span<Vector<T>> x)>;

  void on_owner(const std::function<void()>& work, const Vector<T>* solution = nullptr);
  void pass_on_overrides();
  std::optional<LinearReason> call_program(const RankGroup::Call& call, const Vector<T>* iterate);
  void take(Operators<T> operators, const std::function<void(Operators<T>)>& give);
  std::vector<SolveResult> solve_on_owner(Sides& sides, std::span<const Vector<T>> b,
                                          std::span<Vector<T>> x, bool may_use_guess,
                                          const Solve& solve);
  void require_idle(std::string_view action) const;

  /// One rank may describe Newton's method by itself, so all then keep the description up to date.
  bool serves_newton() const { return depth_ > 0; }
  void copy_description();

  Shape shape_;  // first, since it keeps the device alive
  RankGroup* group_;
  Options options_;
  std::shared_ptr<Overrides> overrides_;
  int depth_;
  Operators<T> operators_;  // the program's, with its null spaces on the host
  IterateListener<T> listener_;
  OwnersSettings settings_;
  Section description_;  // of the owner's solver
  bool was_set_up_ = false;
  Callbacks callbacks_;
  const Vector<T>* solution_ = nullptr;  // the program's, during a solve
  std::optional<Vector<T>> residual_;

  GatheredOperators<T> gathered_;
  Sides plain_;
  Sides transposed_;
  std::unique_ptr<KrylovSolver<T>> solver_;  // on the owner
};

}  // namespace krait::detail

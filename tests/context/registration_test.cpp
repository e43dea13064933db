// A program's own preconditioners and methods, against Krait's own that do the same sums.

#include <memory>
#include <string>
#include <vector>

#include "support/solve.hpp"

namespace krait::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using Reals = std::vector<double>;

/// Jacobi's, with a damping factor. It warns of a diagonal entry above 100.
template <class T>
class OwnJacobi final : public Preconditioner<T> {
 public:
  OwnJacobi(const Shape& shape, const Options& options)
      : Preconditioner<T>(shape),
        damping_(static_cast<T>(options.real("-pc_own_damping", 1, "Scales the result"))),
        diagonal_(shape.rows) {}

  void set_up(const Matrix<T>& matrix) override {
    diagonal_ = matrix.diagonal();
    is_large_ = false;
    for (const T entry : diagonal_.read()) is_large_ = is_large_ || entry > 100;
    ++set_ups;
  }

  void apply(const Vector<T>& x, Vector<T>& y) const override {
    y = Vector<T>(x);  // a whole new vector, which must not take y out of a basis
    y.pointwise_divide(y, diagonal_);
    y.scale(damping_);
  }
  void apply_transpose(const Vector<T>& x, Vector<T>& y) const override { apply(x, y); }

  PreconditionerTraits traits() const override { return {.warning = is_large_ ? "large!" : ""}; }
  std::string description() const override { return "bytes=" + std::to_string(sizeof(T)); }

  int set_ups = 0;

 private:
  T damping_;
  Vector<T> diagonal_;
  bool is_large_ = false;
};

/// B = 2 I - A / 4, which needs only products.
class OwnPolynomial final : public Preconditioner<double> {
 public:
  OwnPolynomial(const Shape& shape, const Options& /*options*/) : Preconditioner(shape) {}

  void set_up(const Matrix<double>& matrix) override { a_ = &matrix; }
  void apply(const Vector<double>& x, Vector<double>& y) const override {
    a_->apply(x, y);
    y.scale(-0.25);
    y.axpy(2, x);
  }
  PreconditionerTraits traits() const override { return {.is_asynchronous = true}; }

 private:
  const Matrix<double>* a_ = nullptr;
};

template <class T>
class OwnRichardson final : public KrylovMethod<T> {
 public:
  OwnRichardson(const Shape& shape, const Options& options)
      : fault_(options.choice("-ksp_own_fault", "none", "For tests",
                              {"none", "fail", "return", "lie"})),
        r_(shape.rows),
        z_(shape.rows) {}

  void solve(KrylovIteration<T>& iteration, const Vector<T>& b, Vector<T>& x) override {
    for (;; x.axpy(1, z_)) {
      iteration.matrix().residual(b, x, r_);
      iteration.precondition(r_, z_);
      if (!iteration.keep_going(r_.norm()) || fault_ == "return") return;
      if (fault_ == "fail") iteration.fail(LinearReason::diverged_indefinite_mat);
      if (fault_ == "lie") iteration.fail(LinearReason::converged_rtol);
    }
  }
  std::string description() const override { return "fault=" + fault_; }

 private:
  std::string fault_;
  Vector<T> r_;
  Vector<T> z_;
};

class Registered : public BackendTest {
 protected:
  void SetUp() override {
    BackendTest::SetUp();
    if (IsSkipped()) return;
    context().register_preconditioner<OwnJacobi>("own");
    context().register_preconditioner<OwnJacobi<double>>("own_double");
    context().register_preconditioner<OwnPolynomial>("polynomial");
    context().register_method<OwnRichardson>("own");
  }

  /// Expects the same solve with either word after `options`.
  void expect_same(const std::string& options, const std::string& own, const std::string& kraits,
                   double tolerance, const Reals& guess = {}) {
    SCOPED_TRACE(options + own);
    const Solved expected = solve(context(), a, b, options + kraits, guess);
    const Solved solved = solve(context(), a, b, options + own, guess);
    EXPECT_EQ(solved.reason, expected.reason);
    EXPECT_EQ(solved.iterations, expected.iterations);
    EXPECT_THAT(solved.x, near(expected.x, tolerance));
  }

  const Triplets a = convection_diffusion(20, 0.2);
  const Reals b = Random(81).reals(a.height);
};

KRAIT_RUN_ON_EACH_BACKEND(Registered);

TEST_P(Registered, APreconditionerWorksWhereverANameDoes) {
  for (const char* place : {"-pc_type ", "-ksp_type bcgs -pc_type ",
                            "-pc_type bjacobi -sub_pc_type ", "-pc_type asm -sub_pc_type ",
                            "-pc_type gamg -mg_levels_ksp_type richardson -mg_levels_pc_type ",
                            "-pc_type gamg -mg_levels_pc_type asm -mg_levels_sub_pc_type ",
                            "-pc_type gamg -mg_coarse_pc_type "}) {
    const std::string options =
        std::string("-ksp_max_it 8 -ksp_rtol 1e-14 -ksp_gmres_one_pass off ") + place;
    expect_same(options, "own", "jacobi", 1e-9);
    expect_same("-pc_precision single " + options, "own", "jacobi", 1e-3);
    expect_same("-pc_precision single " + options, "own_double", "jacobi", 1e-3);
  }
}

TEST_P(Registered, APreconditionerReadsItsOptionsAndIsDescribed) {
  const auto matrix = a.assemble(context());
  LinearSolver solver(matrix,
                      "-ksp_type preonly -pc_type bjacobi -sub_pc_type own -sub_pc_own_damping 8");
  Vector x = matrix.make_vector();
  solver.solve(matrix.make_vector(4.2), x);
  EXPECT_THAT(entries_of(x), near(Reals(a.height, 8), 1e-14));
  EXPECT_EQ(solver.describe().at("pc/solver/pc/type"), "own");
  EXPECT_EQ(solver.describe().at("pc/solver/pc/description"), "bytes=8");
  const Description narrow = description_of(context(), a, "-pc_type own -pc_precision single");
  EXPECT_EQ(narrow.at("pc/type"), "own");
  EXPECT_EQ(narrow.at("pc/description"), "bytes=4");
  EXPECT_EQ(narrow.at("pc/precision"), "single");
  const Description wide = description_of(context(), a, "-pc_type own_double -pc_precision single");
  EXPECT_EQ(wide.at("pc/precision"), "single");
  EXPECT_EQ(wide.at("pc/registered_precision"), "double");

  const std::string help = output_of(context(), [&] {
    Context asking(with_device("-help"));
    asking.register_preconditioner<OwnJacobi>("own");
    asking.register_method<OwnRichardson>("mine");
    const LinearSolver listed(a.assemble(asking), "-pc_type gamg -mg_levels_pc_type own");
  });
  EXPECT_THAT(help, AllOf(HasSubstr("shell, own\n"), HasSubstr("preonly, mine\n"),
                          HasSubstr("-mg_levels_pc_own_damping <1>")));
}

TEST_P(Registered, APreconditionerMayNeedOnlyProducts) {
  const auto matrix = std::make_shared<CsrMatrix<double>>(a.assemble(context()));
  const auto shell =
      make_operator(matrix->shape(), [&](const auto& x, auto& y) { matrix->apply(x, y); });
  const Vector rhs = vector_of(matrix->shape().rows, b);
  Vector x = matrix->make_vector();
  LinearSolver(shell, "-ksp_type preonly -pc_type polynomial").solve(rhs, x);
  Reals expected = a.times(b);
  for (int i = 0; i < a.height; ++i) expected[i] = (2 * b[i]) - (expected[i] / 4);
  EXPECT_THAT(entries_of(x), near(expected, 1e-14));

  // With the stored matrix, a GPU runs ahead of the host.
  const int iterations = LinearSolver(shell, "-pc_type polynomial").solve(rhs, x).iterations;
  const Solved stored = solve(context(), a, b, "-pc_type polynomial");
  EXPECT_EQ(stored.iterations, iterations);
  EXPECT_THAT(stored.x, near(entries_of(x), 1e-10));
  EXPECT_THAT(error_of([&] { LinearSolver(shell, "-pc_type own").set_up(); }),
              HasSubstr("set_preconditioner_matrix()"));
}

TEST_P(Registered, AGivenPreconditionerIsSetUpForNewValues) {
  auto matrix = a.assemble(context());
  const auto own = std::make_shared<OwnJacobi<double>>(matrix.shape(), context().options());
  LinearSolver solver(matrix, "-ksp_type preonly");
  solver.set_preconditioner(own);
  Vector x = matrix.make_vector();
  solver.solve_transpose(matrix.make_vector(4.2), x);
  solver.solve(matrix.make_vector(4.2), x);
  EXPECT_EQ(own->set_ups, 1);
  for (double& value : matrix.update_values()) value *= 2;
  solver.solve(matrix.make_vector(4.2), x);
  EXPECT_EQ(own->set_ups, 2);
  EXPECT_THAT(entries_of(x), near(Reals(a.height, 0.5), 1e-15));
}

TEST_P(Registered, AWarningReachesTheOuterResultOnEveryRank) {
  Triplets stiff = a;
  stiff.add(a.height - 1, a.height - 1, 1000);  // on the last rank alone
  for (const std::string place :
       {"-pc_type ", "-pc_precision single -pc_type ", "-pc_type asm -sub_pc_type ",
        "-pc_type gamg -mg_levels_pc_type bjacobi -mg_levels_sub_pc_type "}) {
    EXPECT_EQ(solve(context(), stiff, b, "-ksp_pc_side right " + place + "own").warning, "large!")
        << place;
    EXPECT_EQ(solve(context(), a, b, place + "own").warning, "") << place;
  }

  const auto matrix = stiff.assemble(context());
  LinearSolver outer(matrix, "-ksp_type fgmres");
  outer.set_preconditioner(
      std::make_shared<LinearSolver<double>>(matrix, "-pc_type own", "inner_"));
  Vector x = matrix.make_vector();
  EXPECT_EQ(outer.solve(matrix.make_vector(1), x).warning, "large!");
  EXPECT_EQ(outer.solve_transpose(matrix.make_vector(1), x).warning, "large!");
}

TEST_P(Registered, AMethodWorksWhereverANameDoes) {
  const std::string kraits = "richardson -ksp_norm_type unpreconditioned";
  expect_same("-pc_type gamg -ksp_type ", "own", kraits, 1e-12);
  expect_same("-pc_type gamg -ksp_type ", "own", kraits, 1e-12, Random(82).reals(a.height));
  expect_same("-pc_type jacobi -ksp_max_it 3 -ksp_type ", "own", kraits, 1e-12);
  expect_same("-pc_type gamg -mg_levels_ksp_type ", "own", "richardson", 1e-10);
  expect_same(
      "-ksp_type fgmres -ksp_max_it 4 -pc_precision single -pc_type gamg -mg_levels_ksp_type ",
      "own", "richardson", 1e-3);
  expect_same("-pc_type asm -sub_ksp_norm_type none -sub_ksp_max_it 2 -sub_ksp_type ", "own",
              "richardson", 1e-10);
}

TEST_P(Registered, AMethodIsMonitoredAndDescribed) {
  const auto lines = [&](const std::string& method) {
    return output_of(context(), [&] {
      solve(context(), tridiagonal(4, 0, 2, 0), Reals(4, 1),
            "-pc_type jacobi -ksp_norm_type unpreconditioned -ksp_monitor_true_residual "
            "-ksp_converged_reason -ksp_type " +
                method);
    });
  };
  EXPECT_EQ(lines("own"), lines("richardson"));
  EXPECT_THAT(lines("own -ksp_view"), HasSubstr("type: own\n    fault=none\n"));
}

TEST_P(Registered, AMethodMayFailButNotEndInAnyOtherWay) {
  const auto with = [&](const std::string& fault) {
    return solve(context(), a, b, "-ksp_type own -ksp_own_fault " + fault);
  };
  EXPECT_EQ(with("fail").reason, LinearReason::diverged_indefinite_mat);
  EXPECT_THAT(error_of([&] { with("return"); }), HasSubstr("returned before keep_going()"));
  EXPECT_THAT(error_of([&] { with("lie"); }), HasSubstr("can't fail with CONVERGED_RTOL"));
}

TEST_P(Registered, ANameReplacesKraitsOwnInThatContextOnly) {
  context().register_preconditioner<OwnJacobi>("ilu");
  expect_same("-ksp_max_it 5 -pc_type ", "ilu", "jacobi", 1e-10);
  const Context other(with_device(""));
  EXPECT_THAT(error_of([&] { solve(other, a, b, "-pc_type own"); }), HasSubstr("'own' is unknown"));
}

TEST_P(Registered, MisuseNamesItsCause) {
  const auto error_for = [&](const char* name) {
    return error_of([&] { context().register_preconditioner<OwnJacobi>(name); });
  };
  EXPECT_THAT(error_for("My PC"), HasSubstr("lower-case letters"));
  EXPECT_THAT(error_for("shell"), HasSubstr("set_preconditioner()"));
  EXPECT_THAT(error_of([&] { solve(context(), a, b, "-pc_type polynomal"); }),
              HasSubstr("did you mean polynomial"));

  context().register_preconditioner<OwnJacobi<float>>("own_float");
  EXPECT_THAT(error_of([&] { solve(context(), a, b, "-pc_type own_float"); }),
              HasSubstr("not registered for double"));
  EXPECT_TRUE(solve(context(), a, b, "-pc_type own_float -pc_precision single").converged());

  context().register_preconditioner<double>("null",
                                            [](const Shape&, const Options&) { return nullptr; });
  EXPECT_THAT(error_of([&] { solve(context(), a, b, "-pc_type null"); }),
              HasSubstr("returned null"));
}

}  // namespace
}  // namespace krait::test

#include "eigen/settings.hpp"

#include <array>
#include <charconv>
#include <cmath>
#include <span>

#include "core/errors.hpp"
#include "core/option_layers.hpp"

namespace krait::detail {
namespace {

struct Flag {
  const char* name;
  const char* help;
};

// Each in the order of its enumeration.
constexpr std::array<std::string_view, 4> method_names{"auto", "lobpcg", "krylovschur", "lapack"};
constexpr std::array which_flags{
    Flag{"-eps_largest_magnitude",
         "Find the eigenvalues furthest from 0; the default with no target"},
    Flag{"-eps_smallest_magnitude", "Find the eigenvalues nearest to 0"},
    Flag{"-eps_largest_real", "Find the eigenvalues with the largest real parts"},
    Flag{"-eps_smallest_real",
         "Find the eigenvalues with the smallest real parts: the lowest modes"},
    Flag{"-eps_largest_imaginary", "Find the eigenvalues with the largest imaginary parts"},
    Flag{"-eps_smallest_imaginary", "Find the eigenvalues with the smallest imaginary parts"},
    Flag{"-eps_target_magnitude",
         "Find the eigenvalues nearest to the target; the default with one"},
    Flag{"-eps_target_real", "Find the eigenvalues whose real parts are nearest to the target's"}};
constexpr std::array criterion_flags{
    Flag{"-eps_conv_norm", "Test a residual against the norms of the matrices; the default"},
    Flag{"-eps_conv_rel", "Test a residual against the eigenvalue"},
    Flag{"-eps_conv_abs", "Test a residual against the tolerance itself"}};
constexpr std::array problem_flags{
    Flag{"-eps_hermitian", "Take the problem to be Hermitian, which is otherwise detected"},
    Flag{"-eps_gen_hermitian", "The same as -eps_hermitian"},
    Flag{"-eps_non_hermitian", "Take the problem not to be Hermitian"},
    Flag{"-eps_gen_non_hermitian", "The same as -eps_non_hermitian"}};

/// The place of the flag that is on. The user's outranks the program's.
std::optional<int> read_one_of(const Options& options, std::span<const Flag> flags) {
  std::optional<int> found;
  const auto is_from_user = [&](int place) {
    return OptionLayers::is_from_user(options, flags[place].name);
  };
  for (int place = 0; place < std::ssize(flags); ++place) {
    if (!options.flag(flags[place].name, false, flags[place].help)) continue;
    if (found && is_from_user(*found) == is_from_user(place))
      reject("{} and {} contradict each other", flags[*found].name, flags[place].name);
    if (!found || is_from_user(place)) found = place;
  }
  return found;
}

/// A number such as 3, 2i or 1-2i.
std::optional<Eigenvalue> read_target(const Options& options, bool is_real) {
  const std::string text = options.text("-eps_target", "none",
                                        "The point to find eigenvalues near, such as 2.5 or 1+2i");
  if (text == "none") return std::nullopt;
  Eigenvalue target;
  std::string_view rest = text;
  bool is_number = !rest.empty();
  while (is_number && !rest.empty()) {
    if (rest.front() == '+') rest.remove_prefix(1);
    double part = 0;
    const auto [end, error] = std::from_chars(rest.data(), rest.data() + rest.size(), part);
    rest.remove_prefix(end - rest.data());
    const bool is_imaginary = rest.starts_with('i') || rest.starts_with('j');
    rest.remove_prefix(is_imaginary ? 1 : 0);
    target += is_imaginary ? Eigenvalue(0, part) : Eigenvalue(part);
    const bool imaginary_part_follows = !is_imaginary && rest.find_first_of("+-") == 0 &&
                                        (rest.ends_with('i') || rest.ends_with('j'));
    is_number =
        error == std::errc() && std::isfinite(part) && (rest.empty() || imaginary_part_follows);
  }
  if (!is_number)
    reject("-{}eps_target: '{}' is not a number such as 2.5 or 1+2i", options.prefix(), text);
  if (is_real && target.imag() != 0) {
    reject("-{}eps_target {}: a complex target needs matrices of complex scalars", options.prefix(),
           text);
  }
  return target;
}

EigenMethod read_method(const Options& options) {
  const std::string name = options.choice("-eps_type", "auto", "The eigensolver",
                                          {method_names.begin(), method_names.end()});
  return static_cast<EigenMethod>(std::ranges::find(method_names, name) - method_names.begin());
}

int read_size(const Options& options, const char* name, const char* help) {
  return options.integer(name, 0, fmt::format("{}; 0 leaves it to Krait", help),
                         {.least = 0, .most = 100'000'000});
}

}  // namespace

std::string_view name_of(EigenMethod method) {
  return method_names.at(static_cast<std::size_t>(method));
}

EigenSettings::EigenSettings(const Runtime& runtime, const Options& options, bool has_real_scalars,
                             double rounding)
    : prefix(options.prefix()),
      is_real(has_real_scalars),
      method(read_method(options)),
      wanted(options.integer("-eps_nev", 1, "The number of eigenpairs to find",
                             {.least = 1, .most = 100'000'000})),
      basis_size(read_size(options, "-eps_ncv", "The most vectors in the basis of Krylov-Schur")),
      lobpcg_block(
          read_size(options, "-eps_lobpcg_blocksize", "The vectors that LOBPCG improves together")),
      krylov_block(read_size(options, "-eps_krylovschur_blocksize",
                             "The vectors that Krylov-Schur starts from")),
      max_iterations(read_size(options, "-eps_max_it", "The most iterations, or restarts")),
      tolerance(options.real("-eps_tol", default_tolerance(rounding),
                             "The tolerance of each pair's residual; 0 aims at rounding",
                             {.least = 0})),
      criterion(static_cast<Criterion>(read_one_of(options, criterion_flags).value_or(0))),
      monitor(runtime, options, "-eps_monitor",
              "Print the first unconverged eigenvalue at each iteration"),
      reason(runtime, options, "-eps_converged_reason", "Print why each eigensolve ended"),
      view(runtime, options, "-eps_view", "Describe the eigensolver after each solve") {
  if (max_iterations == 0) max_iterations = 10'000;
  if (const auto problem = read_one_of(options, problem_flags)) is_hermitian = *problem < 2;
  const std::string transformation =
      options.choice("-st_type", "auto", "sinvert iterates with the inverse of A - target B",
                     {"auto", "shift", "sinvert", "precond"});
  if (transformation != "auto") inverts = transformation == "sinvert";
  const std::optional<Eigenvalue> given = read_target(options, is_real);
  if (given || inverts == true) which = Which::target_magnitude;
  if (const auto named = read_one_of(options, which_flags)) {
    which = static_cast<Which>(*named);
    if (given && !has_target() && !(wants_nearest() && *given == 0)) {
      const char* const flag = which_flags.at(*named).name;
      const bool is_users_target = OptionLayers::is_from_user(options, "-eps_target");
      if (is_users_target == OptionLayers::is_from_user(options, flag))
        reject("-eps_target and {} contradict each other", flag);
      if (is_users_target) which = Which::target_magnitude;
    }
  }
  if (has_target()) target = given.value_or(0);

  if (inverts == true && !wants_nearest() && which != Which::smallest_real) {
    reject("-{}st_type sinvert finds the eigenvalues nearest to a target, and so can't serve {}",
           prefix, which_flags.at(static_cast<std::size_t>(which)).name);
  }
  if (inverts == true && method == EigenMethod::lobpcg)
    reject("-{0}eps_type lobpcg takes a preconditioner, and no -{0}st_type sinvert", prefix);
  if (basis_size > 0 && basis_size <= wanted)
    reject("-{0}eps_ncv {1} must be more than -{0}eps_nev {2}", prefix, basis_size, wanted);
  if (lobpcg_block > 0 && lobpcg_block < wanted) {
    reject("-{0}eps_lobpcg_blocksize {1} must be at least -{0}eps_nev {2}", prefix, lobpcg_block,
           wanted);
  }
}

/// A real matrix has each complex eigenvalue's conjugate too, so there the sign does not count.
double EigenSettings::key(Eigenvalue value) const {
  const double imaginary = is_real ? std::abs(value.imag()) : value.imag();
  switch (which) {
    case Which::largest_magnitude:
      return -abs(value);
    case Which::largest_real:
      return -value.real();
    case Which::smallest_real:
      return value.real();
    case Which::largest_imaginary:
      return -imaginary;
    case Which::smallest_imaginary:
      return imaginary;
    case Which::target_real:
      return std::abs(value.real() - target.real());
    default:
      return abs(value - target);
  }
}

void EigenSettings::describe(Section& section) const {
  section.say("selected portion of the spectrum: {which}",
              std::string_view(which_flags.at(static_cast<std::size_t>(which)).name).substr(5));
  if (has_target()) section.say(", at {target/real:g}", target.real());
  if (target.imag() != 0) section.say("{target/imaginary:+g}i", target.imag());
  section.say(
      "\nnumber of eigenvalues (nev): {nev}\ntolerance: {tolerance:g}, convergence test: "
      "{criterion}\n",
      wanted, tolerance,
      std::string_view(criterion_flags.at(static_cast<std::size_t>(criterion)).name).substr(10));
}

}  // namespace krait::detail

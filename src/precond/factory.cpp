#include "precond/factory.hpp"

#include <string>
#include <utility>

#include "core/errors.hpp"
#include "core/option_database.hpp"

namespace krait::detail {
namespace {

template <class T>
class Identity final : public Preconditioner<T> {
 public:
  void set_up(const SparseMatrix<T>& /*matrix*/) override {}
  void apply(const Vector<T>& x, Vector<T>& y) const override { y = x; }
  bool needs_matrix() const override { return false; }
  bool is_identity() const override { return true; }
  std::string view() const override { return "type: none\n"; }
};

/// The program's own.
template <class T>
class Shell final : public Preconditioner<T> {
 public:
  Shell(std::shared_ptr<const Operator<T>> given, std::string prefix)
      : given_(std::move(given)), prefix_(std::move(prefix)) {}

  void set_up(const SparseMatrix<T>& /*matrix*/) override {}

  void apply(const Vector<T>& x, Vector<T>& y) const override {
    if (!given_) reject("-{}pc_type shell needs the program to call set_preconditioner()", prefix_);
    given_->apply(x, y);
  }

  bool needs_matrix() const override { return false; }
  bool only_queues() const override { return false; }
  std::string view() const override { return "type: shell\n"; }

 private:
  std::shared_ptr<const Operator<T>> given_;
  std::string prefix_;
};

template <class T>
const char* default_type(const Ingredients<T>& at_hand) {
  if (at_hand.shell) return "shell";
  if (at_hand.storage == Storage::none) return "none";
  if (at_hand.storage == Storage::dense) return "lu";
  return at_hand.ranks == 1 ? "ilu" : "bjacobi";
}

/// The older name of -pc_mg_levels, which also asks for multigrid. It never had a prefix.
int read_dmmg_levels(const Options& options) {
  if (!options.prefix().empty()) return 0;
  return options.integer("-dmmg_nlevels", 0, "Above 1, the same as -pc_type mg -pc_mg_levels",
                         {.least = 0});
}

template <class T>
std::unique_ptr<Preconditioner<T>> make_named(const std::string& type, const Options& options,
                                              const Ingredients<T>& at_hand, int levels) {
  if (type == "jacobi") return make_jacobi<T>();
  if (type == "pbjacobi") return make_pbjacobi<T>(options);
  if (type == "sor") return make_sor<T>(options);
  if (type == "ilu") return make_ilu<T>(options);
  if (type == "icc") return make_icc<T>(options);
  if (type == "lu" || type == "cholesky" || type == "qr") return make_direct<T>(options, type);
  if (type == "mg") return make_mg(options, at_hand, levels);
  if (type == "gamg") return make_gamg(options, at_hand);
  if (type == "bjacobi") return make_schwarz(options, false, at_hand.make_solver);
  if (type == "asm") return make_schwarz(options, true, at_hand.make_solver);
  return std::make_unique<Identity<T>>();
}

/// A grid's equations are compiled for T alone, so `mg` gets none.
template <class T>
std::unique_ptr<Preconditioner<T>> make_rounded(const std::string& type, const Options& options,
                                                const Ingredients<T>& at_hand, int levels) {
  const Ingredients<Single<T>> in_single{.ranks = at_hand.ranks,
                                         .storage = at_hand.storage,
                                         .make_solver = at_hand.make_single_solver};
  auto rounded = make_single_precision<T>(make_named(type, options, in_single, levels));
  if (!rounded->is_direct()) return rounded;
  return make_fallback(std::move(rounded), make_named(type, options, at_hand, levels));
}

}  // namespace

template <class T>
std::unique_ptr<Preconditioner<T>> make_preconditioner(const Options& options,
                                                       const Ingredients<T>& at_hand) {
  const int levels = read_dmmg_levels(options);
  const std::string type = (levels > 1 ? options.with_defaults("-pc_type mg") : options)
                               .choice("-pc_type", default_type(at_hand), "The preconditioner",
                                       {"none", "jacobi", "pbjacobi", "sor", "ilu", "icc", "lu",
                                        "cholesky", "qr", "bjacobi", "asm", "mg", "gamg", "shell"});
  if (levels > 1 && type != "mg")
    reject("-dmmg_nlevels {} needs -pc_type mg, not {}", levels, type);
  const bool is_rounded =
      options.choice("-pc_precision", "double", "The most that the preconditioner has",
                     {"double", "single"}) == "single" &&
      !is_single<T>;
  // The program's call of set_preconditioner() came after its defaults, so only the user outranks
  // it.
  const bool user_chose =
      state_of(options).user->use("-" + options.prefix() + "pc_type") != nullptr;
  if (type == "shell" || (at_hand.shell && !user_chose)) {
    if (is_rounded) {
      reject("-{}pc_precision single can't apply to the program's own preconditioner",
             options.prefix());
    }
    return std::make_unique<Shell<T>>(at_hand.shell, options.prefix());
  }
  if constexpr (!is_single<T>) {
    if (is_rounded && type != "none") return make_rounded(type, options, at_hand, levels);
  }
  return make_named(type, options, at_hand, levels);
}

#define KRAIT_INSTANTIATE(T)                                                      \
  template std::unique_ptr<Preconditioner<T>> make_preconditioner(const Options&, \
                                                                  const Ingredients<T>&);
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail

#include "krylov/method.hpp"

#include <algorithm>
#include <array>
#include <string_view>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/errors.hpp"

namespace krait::detail {
namespace {

constexpr std::array<std::string_view, 2> side_names{"left", "right"};
constexpr std::array<std::string_view, 4> norm_names{"preconditioned", "unpreconditioned",
                                                     "natural", "none"};

struct Way {
  Side side;
  Norm norm;

  std::string_view side_name() const { return side_names.at(static_cast<std::size_t>(side)); }
  std::string_view norm_name() const { return name_of(norm); }
};

template <class T>
struct Offer {
  std::string_view name;
  std::unique_ptr<Method<T>> (*make)(const Options&, const StoppingCriteria&);
  std::vector<Way> ways;  // the default first
};

template <class T>
std::vector<Offer<T>> offers() {
  using enum Side;
  using enum Norm;
  const std::vector<Way> on_either_side{
      {left, preconditioned}, {right, unpreconditioned}, {left, none}, {right, none}};
  const std::vector<Way> on_the_left{
      {left, preconditioned}, {left, unpreconditioned}, {left, none}};
  return {
      {"gmres", make_gmres<T>, on_either_side},
      {"fgmres", make_fgmres<T>, {{right, unpreconditioned}, {right, none}}},
      {"pgmres", make_pgmres<T>, on_either_side},
      {"bcgs", make_bcgs<T>, on_either_side},
      {"tfqmr", make_tfqmr<T>, on_either_side},
      {"cg",
       make_cg<T>,
       {{left, preconditioned}, {left, unpreconditioned}, {left, natural}, {left, none}}},
      {"minres", make_minres<T>, {{left, preconditioned}, {left, natural}, {left, none}}},
      {"richardson", make_richardson<T>, on_the_left},
      {"chebyshev", make_chebyshev<T>, on_the_left},
      {"preonly", make_preonly<T>, {{left, none}, {right, none}}},
  };
}

Way read_way(const Options& options, std::string_view method, const std::vector<Way>& ways) {
  const auto read = [&](std::string_view name, std::string_view help, const auto& names) {
    std::vector<std::string_view> choices{"default"};
    choices.insert(choices.end(), names.begin(), names.end());
    return options.choice(name, "default", help, choices);
  };
  const std::string side = read("-ksp_pc_side", "The preconditioner's side", side_names);
  const std::string norm =
      read("-ksp_norm_type", "The norm that the convergence test sees", norm_names);
  std::vector<std::string> offered;
  for (const Way& way : ways) {
    if ((side == "default" || side == way.side_name()) &&
        (norm == "default" || norm == way.norm_name())) {
      return way;
    }
    offered.push_back(fmt::format("{} with {}", way.side_name(), way.norm_name()));
  }
  reject(
      "-{0}ksp_type {1} can't take -{0}ksp_pc_side {2} with -{0}ksp_norm_type {3}. It takes: {4}",
      options.prefix(), method, side, norm, fmt::join(offered, "; "));
}

std::string remedy_among(const std::vector<Way>& ways, const std::string& prefix) {
  const auto way = std::ranges::find(ways, Norm::unpreconditioned, &Way::norm);
  std::string right = fmt::format("-{}ksp_pc_side right", prefix);
  if (way == ways.end()) return "a method that takes " + right;
  if (way->side == Side::right) return right;
  return fmt::format("-{}ksp_norm_type unpreconditioned, or a method that takes {}", prefix, right);
}

}  // namespace

std::string_view name_of(Norm norm) { return norm_names.at(static_cast<std::size_t>(norm)); }

template <class T>
MethodChoice<T> choose_method(const Options& options, const StoppingCriteria& tolerances) {
  const std::vector<Offer<T>> all = offers<T>();
  std::vector<std::string_view> names(all.size());
  std::ranges::transform(all, names.begin(), &Offer<T>::name);
  const std::string name = options.choice("-ksp_type", "gmres", "The Krylov method", names);
  const Offer<T>& offer = *std::ranges::find(all, name, &Offer<T>::name);
  const auto [side, norm] = read_way(options, name, offer.ways);
  return {.method = offer.make(options, tolerances),
          .side = side,
          .norm = norm,
          .to_test_true_residual = remedy_among(offer.ways, options.prefix())};
}

#define KRAIT_INSTANTIATE(T) \
  template MethodChoice<T> choose_method(const Options&, const StoppingCriteria&);
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail

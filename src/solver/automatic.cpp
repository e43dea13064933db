#include "solver/automatic.hpp"

#include <algorithm>
#include <sstream>

#include <fmt/core.h>

#include "core/option_layers.hpp"
#include "krylov/method_choice.hpp"

namespace krait::detail {

bool AutomaticChoice::is_wanted(const Options& options, bool has_shell) {
  return OptionLayers::peek(options, "-pc_type") == "auto" &&
         (!has_shell || OptionLayers::is_from_user(options, "-pc_type"));
}

template <class T>
void AutomaticChoice::make(const Operators<T>& operators, const Options& options, bool is_inner) {
  const RowLayout& layout = operators.system->shape().columns;
  const int given = read_block_size(options);
  const int block_size = given > 0 ? given : layout.block_size();
  require_whole_blocks(state_of(layout).partition, block_size);
  named_method_ = OptionLayers::peek(options, "-ksp_type").value_or("");
  if (named_method_.empty() && OptionLayers::peek(options, "-ksp_norm_type") == "natural")
    named_method_ = "cg";  // gmres has no such norm
  has_named_norm_ =
      OptionLayers::peek(options, "-ksp_norm_type") || OptionLayers::peek(options, "-ksp_pc_side");

  Facts facts{.system = survey(*operators.system, block_size),
              .second = {},
              .method = named_method_,
              .is_inner = is_inner};
  if (operators.to_precondition() != operators.system)
    facts.second = survey(*operators.to_precondition(), block_size);
  recipes_ = recipes_for(facts);
  if (named_method_.empty() && has_named_norm_) {  // gmres takes either side, and cg only the left
    const bool is_right = OptionLayers::peek(options, "-ksp_pc_side") == "right";
    for (Recipe& recipe : recipes_) {
      if (recipe.method == "fgmres" || (recipe.method == "cg" && is_right)) recipe.method = "gmres";
    }
  }
  step_ = 0;
  ++revision_;
}

void AutomaticChoice::forget() {
  if (is_made()) ++revision_;
  recipes_.clear();
  broken_.clear();
  history_.clear();
  has_failed_ = false;
}

std::string AutomaticChoice::options_of(const Recipe& recipe) const {
  const std::string method = named_method_.empty() ? recipe.method : named_method_;
  std::string words = fmt::format("-ksp_type {} ", method);
  // The true residual of an ill-conditioned problem rises far before it falls.
  if (!has_named_norm_ && can_test_true_residual(method)) {
    words += method == "cg" ? "-ksp_norm_type unpreconditioned -ksp_divtol 1e10 "
                            : "-ksp_norm_type unpreconditioned ";
  }
  return words + fmt::format("-pc_type {} {}", recipe.type, recipe.options);
}

Options AutomaticChoice::apply_to(const Options& options, bool is_square) const {
  if (is_made()) return OptionLayers::with_optional_defaults(options, options_of(recipes_[step_]));
  return is_square ? options : options.with_defaults("-ksp_type lsqr");
}

bool AutomaticChoice::move_on(Setback setback, const std::string& what_happened) {
  if (setback != Setback::stall) broken_.push_back(recipes_[step_]);
  if (recipes_[step_].is_last_resort) setback = Setback::other_error;  // still no direct solve fits
  for (std::size_t next = step_ + 1; next < recipes_.size(); ++next) {
    const Recipe& recipe = recipes_[next];
    const bool is_due =
        recipe.only_after.empty() || std::ranges::count(recipe.only_after, setback) > 0;
    const auto is_same = [&](const Recipe& other) { return recipe.is_same_solver(other); };
    if (!is_due || std::ranges::any_of(broken_, is_same)) continue;
    history_ +=
        fmt::format("gave up {}: {}\n", recipes_[step_].type,
                    what_happened.substr(0, what_happened.find(". ")));  // without its advice
    step_ = next;
    ++revision_;
    return true;
  }
  return false;
}

std::string AutomaticChoice::view(const std::string& prefix) const {
  if (!is_made()) return "type: auto, which has not seen the matrix yet\n";
  std::istringstream words(options_of(recipes_[step_]));
  std::string line;
  for (std::string word; words >> word;)
    line += word.starts_with('-') ? " -" + prefix + word.substr(1) : ' ' + word;
  return "type: auto\n" + indented(fmt::format("{}chose {}, because {}\nthe same solver:{}\n",
                                               history_, type(), recipes_[step_].reason, line));
}

#define KRAIT_INSTANTIATE(T) \
  template void AutomaticChoice::make(const Operators<T>&, const Options&, bool);
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail

#include "precond/split/fields.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/errors.hpp"
#include "core/option_layers.hpp"
#include "grid/equations.hpp"
#include "matrix/constraints.hpp"
#include "vector/index_set.hpp"

namespace krait::detail {
namespace {

using Group = std::vector<int>;

/// Split `number` reads -fieldsplit_NAME_ options, then -fieldsplit_NUMBER_ and -fieldsplit_ ones.
Options options_of_split(const Options& options, std::size_t number, const std::string& name) {
  const std::string numbered = fmt::format("fieldsplit_{}_", number);
  if (name.empty()) return OptionLayers::with_prefix_over(options, numbered, {"fieldsplit_"});
  return OptionLayers::with_prefix_over(options, fmt::format("fieldsplit_{}_", name),
                                        {"fieldsplit_", numbered});
}

/// The groups that -pc_fieldsplit_N_fields lists.
std::vector<Group> read_groups(const Options& options) {
  std::vector<Group> groups;
  for (;;) {
    const std::string name = fmt::format("-pc_fieldsplit_{}_fields", groups.size());
    const auto listed = read_reals(options, name, any_count, "",
                                   "The fields of that split, with commas between them");
    if (!listed) return groups;
    if (std::ranges::any_of(*listed, [](double field) {
          return field < 0 || field > 1e6 || field != std::floor(field);
        })) {
      reject("-{}{}: fields are whole numbers, from 0", options.prefix(), name.substr(1));
    }
    groups.emplace_back(listed->begin(), listed->end());
  }
}

/// The fields that no group lists are one more; without any groups, each is one.
void complete_groups(std::vector<Group>& groups, int fields, const std::string& prefix) {
  Group rest;
  for (int field = 0; field < fields; ++field) rest.push_back(field);
  for (std::size_t number = 0; number < groups.size(); ++number) {
    for (const int field : groups[number]) {
      if (field >= fields || std::ranges::count(groups[number], field) > 1) {
        reject("-{}pc_fieldsplit_{}_fields lists field {}{}, and the fields are 0 to {}", prefix,
               number, field, field < fields ? " twice" : "", fields - 1);
      }
      std::erase(rest, field);
    }
  }
  if (!groups.empty() && !rest.empty()) groups.push_back(rest);
  if (!groups.empty()) return;
  for (const int field : rest) groups.push_back({field});
}

ConstraintRule read_constraint_rule(const Options& options, ConstraintRule usual, int block_size) {
  return {.sign = options.integer("-pc_fieldsplit_constraint_sign", usual.sign,
                                  "A diagonal of this sign marks a constraint too; 0 for neither",
                                  {.least = -1, .most = 1}),
          .field = options.integer("-pc_fieldsplit_constraint_field", usual.field,
                                   "The unknown of each node that is a constraint; -1 for none",
                                   {.least = -1, .most = block_size - 1})};
}

template <class T>
std::vector<SplitPlan<T>> saddle_point_splits(const Options& options, ConstraintRule rule,
                                              int block_size) {
  std::vector<SplitPlan<T>> plans;
  for (const int number : {0, 1}) {
    const auto rows = [=, prefix = options.prefix()](const MatrixBase<T>& matrix) {
      const RowLayout& whole = matrix.shape().rows;
      if (rule.field >= 0) require_whole_blocks(state_of(whole).partition, block_size);
      IndexSet set =
          own_subset(whole, rows_of_kind(matrix.as_sparse(), rule, block_size, number == 1));
      if (set.layout().size() > 0 || whole.size() == 0) return set;
      reject(
          "-{}pc_fieldsplit_detect_saddle_point found {} {}. Give the fields by "
          "a block size, or by set_fields()",
          prefix, number == 1 ? "no" : "only",
          rule == ConstraintRule() ? "zeros on the diagonal" : "constraints");
    };
    plans.push_back(
        {fmt::format("fieldsplit_{}", number), options_of_split(options, number, ""), rows});
  }
  return plans;
}

/// Fields of one of the three kinds.
struct FieldSource {
  int count = 0;
  std::vector<std::string> names;  // empty for none
  std::function<IndexSet(const Group&)> rows;
};

FieldSource from_sets(int count, std::function<IndexSet(int)> set_of) {
  return {count, {}, [set_of = std::move(set_of)](const Group& group) {
            std::vector<IndexSet> sets;
            std::ranges::transform(group, std::back_inserter(sets), set_of);
            return joined_sets(sets);
          }};
}

template <class T>
FieldSource find_fields(const PreconditionerArguments<T>& arguments, int given_block_size) {
  const RowLayout layout = arguments.shape.rows;
  if (const auto fields = arguments.surroundings->fields) {
    FieldSource source = from_sets(static_cast<int>(fields->size()),
                                   [fields](int field) { return (*fields)[field].rows; });
    for (const Field& field : *fields) source.names.push_back(field.name);
    return source;
  }
  if (const auto parts = static_cast<int>(state_of(layout).parts.size());
      parts > 1 && given_block_size == 0) {
    return from_sets(parts, [layout](int part) { return IndexSet::of_block(layout, part); });
  }
  const int block_size = given_block_size > 0 ? given_block_size : layout.block_size();
  FieldSource source{block_size, {}, [layout, block_size](const Group& group) {
                       require_whole_blocks(state_of(layout).partition, block_size);
                       return subset_of_fields(layout, block_size, group);
                     }};
  if (arguments.linearization)
    source.names = state_of(arguments.linearization->equations).compiled.field_names;
  if (std::ssize(source.names) != block_size ||
      !std::ranges::all_of(source.names, can_name_options))
    source.names.clear();
  return source;
}

}  // namespace

template <class T>
std::vector<SplitPlan<T>> plan_splits(const PreconditionerArguments<T>& arguments,
                                      bool detects_saddle_point) {
  const Options& options = arguments.options;
  const bool has_own_fields = arguments.surroundings->fields != nullptr;
  if (detects_saddle_point) {
    const auto& saddle = arguments.defaults.saddle_point;
    const int given = read_block_size(options);
    const int block_size = given > 0 ? given : arguments.shape.rows.block_size();
    const ConstraintRule rule =
        read_constraint_rule(options, saddle ? saddle->constraints : ConstraintRule(), block_size);
    const bool ignores_fields =
        options.flag("-pc_fieldsplit_ignore_fields", saddle && saddle->ignores_fields,
                     "Detect the saddle point, though the program has given fields");
    const bool do_fields_serve = has_own_fields && rule == ConstraintRule() &&
                                 (!ignores_fields || !read_groups(options).empty());
    if (!do_fields_serve) return saddle_point_splits<T>(options, rule, block_size);
  }

  const FieldSource fields =
      find_fields(arguments, options.integer("-pc_fieldsplit_block_size", read_block_size(options),
                                             "The interleaved fields; 0 leaves it to the matrix",
                                             {.least = 0, .most = 1024}));
  std::vector<Group> groups = read_groups(options);
  if (fields.count < 2) return {};
  const bool is_grouped = !groups.empty();
  complete_groups(groups, fields.count, options.prefix());

  std::vector<SplitPlan<T>> plans;
  for (std::size_t number = 0; number < groups.size(); ++number) {
    const std::string name = is_grouped || fields.names.empty() ? "" : fields.names[number];
    plans.push_back(
        {"fieldsplit_" + (has_own_fields && !name.empty() ? name : std::to_string(number)),
         options_of_split(options, number, name),
         [rows = fields.rows, group = groups[number]](const MatrixBase<T>& /*matrix*/) {
           return rows(group);
         }});
  }
  return plans;
}

KRAIT_INSTANTIATE_FUNCTION(plan_splits)

}  // namespace krait::detail

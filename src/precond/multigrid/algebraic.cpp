// The options of gamg and air.

#include <string>
#include <utility>

#include "core/errors.hpp"
#include "precond/multigrid/classical.hpp"
#include "precond/types.hpp"

namespace krait::detail {
namespace {

CoarseningKind read_coarsening(const Options& options, std::string_view name,
                               std::string_view fallback) {
  return options.choice(name, fallback, "dense keeps more points, and takes fewer iterations",
                        {"pmis", "dense"}) == "pmis"
             ? CoarseningKind::pmis
             : CoarseningKind::dense;
}

int read_coarse_limit(const Options& options, std::string_view name) {
  return options.integer(name, 256, "A level with no more rows is solved directly",
                         {.least = 1, .most = 8192});
}

double read_strong_threshold(const Options& options, std::string_view name) {
  return options.real(name, 0.25, "A connection is weak up to this fraction of its row's strongest",
                      {.least = 0, .most = 0.99});
}

Truncation read_truncation(const Options& options, const std::string& start) {
  return {.most_entries = options.integer(
              start + "p_max", 4, "The most entries in a row of the interpolation; 0 for no limit",
              {.least = 0}),
          .fraction = options.real(start + "truncation_factor", 0,
                                   "Drop weights below this fraction of their row's largest",
                                   {.least = 0, .most = 1})};
}

ClassicalSettings read_classical(const Options& options, bool is_dense) {
  return {.dependence = {.threshold = read_strong_threshold(options, "-pc_gamg_threshold"),
                         .most_row_sum = options.real(
                             "-pc_gamg_classical_max_row_sum", 0.9,
                             "Leave a row to the smoother if its sum is more of its diagonal",
                             {.least = 0, .most = 1})},
          .coarsening = read_coarsening(options, "-pc_gamg_classical_coarsen_type",
                                        is_dense ? "dense" : "pmis"),
          .truncation = read_truncation(options, "-pc_gamg_classical_"),
          .aggressive_levels =
              options.integer("-pc_gamg_aggressive_coarsening", 0,
                              "The levels that are coarsened twice over", {.least = 0})};
}

AirSettings read_air(const Options& options, bool is_light) {
  std::string relaxed = options.text("-pc_air_smooth_type", "ffc",
                                     "The points of each Jacobi step; mg_levels for that smoother");
  if (relaxed == "mg_levels") {
    relaxed.clear();
  } else if (relaxed.empty() || relaxed.find_first_not_of("fc") != std::string::npos) {
    reject("-{}pc_air_smooth_type: '{}' is neither mg_levels, nor letters f and c such as ffc",
           options.prefix(), relaxed);
  }
  return {
      .reach = {.steps =
                    options.integer("-pc_air_lair_distance", 2, "How far the restriction reaches",
                                    {.least = 1, .most = 4}),
                .most_entries = options.integer("-pc_air_r_max", is_light ? light_air_reach : 24,
                                                "The most F-points in a row of the restriction",
                                                {.least = 1, .most = longest_local_solve - 1}),
                .is_lower = false},
      .threshold = options.real(
          "-pc_air_strong_r_threshold", 0.05,
          "The restriction passes over entries up to this fraction of their row's largest",
          {.least = 0, .most = 0.99}),
      .drop = options.real("-pc_air_a_drop", is_light ? light_air_drop : 1e-3,
                           "Add coarse entries up to this fraction of the diagonal to it",
                           {.least = 0, .most = 0.5}),
      .relaxed = std::move(relaxed)};
}

}  // namespace

template <class T>
PreconditionerPointer<T> make_gamg(const PreconditionerArguments<T>& arguments) {
  const Options& options = arguments.options;
  const std::string kind = options.choice(
      "-pc_gamg_type", arguments.defaults.multigrid.is_classical ? "classical" : "agg",
      "The kind of algebraic multigrid", {"agg", "classical"});
  Coarsening<T> coarsening{
      .type = "gamg",
      .most_levels = read_most_levels(options, 0),
      .few_enough_rows = read_coarse_limit(options, "-pc_gamg_coarse_eq_limit")};
  if (kind == "agg") return make_aggregation(arguments, std::move(coarsening));
  return make_classical(arguments,
                        read_classical(options, arguments.defaults.multigrid.coarsens_densely),
                        std::move(coarsening));
}

template <class T>
PreconditionerPointer<T> make_air(const PreconditionerArguments<T>& arguments) {
  const Options& options = arguments.options;
  const bool is_light = arguments.defaults.multigrid.is_light_air;
  const AirSettings air = read_air(options, is_light);
  const ClassicalSettings settings{
      .dependence = {.threshold = read_strong_threshold(options, "-pc_air_strong_threshold"),
                     .most_row_sum = 1},
      .coarsening = read_coarsening(options, "-pc_air_coarsen_type", is_light ? "pmis" : "dense"),
      .interpolates_one_point = options.flag("-pc_air_one_point_classical_prolong", false,
                                             "Interpolate from one C-point, and not by extended+i"),
      .truncation = read_truncation(options, "-pc_air_"),
      .air = air};
  return make_classical<T>(
      arguments, settings,
      {.type = "air",
       .most_levels = read_most_levels(options, 0),
       .few_enough_rows = read_coarse_limit(options, "-pc_air_coarse_eq_limit"),
       .smooths_before = air.relaxed.empty()});
}

KRAIT_INSTANTIATE_FUNCTION(make_gamg)
KRAIT_INSTANTIATE_FUNCTION(make_air)

}  // namespace krait::detail

#pragma once

#include <algorithm>
#include <optional>

namespace krait::detail {

/// The work of some iterations, and the digits that they gained.
struct Effort {
  double work = 0;
  double digits = 0;

  double per_digit() const { return work / digits; }
};

/// When it pays to renew one part of a preconditioner, such as multigrid's coarse matrices. A cycle
/// lasts from one renewal to the next. The part's age counts the changes of values in that time,
/// and a rate is the work for a digit.
class Ageing {
 public:
  /// The work of a renewal.
  double cost = 0;

  bool is_current() const { return cycle_.age == 0; }
  void note_new_values();

  /// Starts a cycle. The renewal `is_own` unless a greater part has been renewed too.
  void renew(bool is_own);

  /// Whether the part's own last renewal left the rate as it was, so that the cause lies elsewhere.
  bool is_futile() const { return reluctance_ > 1; }

  void add_solve(Effort effort);

  /// The renewal of a lesser part belongs to this part's cycle.
  void add_upkeep(double work) { cycle_.upkeep += work; }

  /// The rates of the cycle: at its best, and with all that it has cost.
  double best_rate() const { return cycle_.best_rate; }
  double mean_rate() const {
    return (cost + cycle_.upkeep + cycle_.solves.work) / cycle_.solves.digits;
  }

  /// What a solve of so many digits would have taken at the cycle's best.
  double usual_work(double digits) const {
    return std::max(best_rate() * digits, cycle_.least_mean);
  }

  /// Whether to renew now, given that the cycle could go on at a rate of `at_most`.
  bool is_due(double at_most) const;

  /// The solve with the latest values has cost `loss` more than it would have after a renewal. A
  /// solve of `usual` work was to be expected.
  void regret(double loss, double usual);

  /// Whether to renew on a warning that the part will fail. `usual` is the work of a solve.
  bool heeds_warning(double usual);

 private:
  struct Cycle {
    int age = 0;
    int count = 0;  // of its solves
    Effort solves = {};
    Effort recent = {};  // the last quarter of the solves, roughly
    double upkeep = 0;
    double best_rate = 0;
    double least_mean = 0;  // of the work of a solve
  };

  bool has_expired() const { return credit_ >= cost && cycle_.age >= lifetime_ && lifetime_ > 0; }
  bool has_lost_for_long() const;

  Cycle cycle_;
  double rate_to_beat_ = 0;  // before the last renewal, if that is yet to be judged
  double reluctance_ = 1;    // times which a renewal's cost counts, after futile ones
  int lifetime_ = 0;         // the age that was regretted last; 0 for none
  double credit_ = 0;  // the work that may go into renewals at that age, before it is tried again
  double trust_ = 1;   // which grows each time that the lifetime proves true
  std::optional<double> warnings_left_;  // to heed, before the part is tried all the same
};

}  // namespace krait::detail

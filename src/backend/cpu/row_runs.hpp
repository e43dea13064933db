#pragma once

#include <functional>
#include <vector>

#include "backend/kernels.hpp"

namespace krait::detail {

/// A sweep over a triangle's rows, cut into runs of consecutive rows for threads to share. A run
/// waits only for the runs that it needs, so on a grid the threads follow each other line by line.
///
/// Step i of a sweep is row i if it goes downward, and else the i-th row from the end.
class RowRuns {
 public:
  RowRuns(const RowPattern& triangle, bool downward);

  /// Whether there are enough runs that don't wait for each other.
  bool suits_threads() const;

  /// Calls `work` with the steps of each run, once the calls for the rows that they need have
  /// ended.
  void sweep(CpuDevice& device, const std::function<void(IndexRange steps)>& work) const;

  /// The same on at most `threads` threads, where `work` also gets its thread's number.
  void sweep(CpuDevice& device, int threads,
             const std::function<void(int thread, IndexRange steps)>& work) const;

 private:
  std::vector<Index> first_steps_;  // of each run, and one more
  std::vector<Index> first_needs_;  // likewise, in needs_
  std::vector<Index> needs_;
  std::vector<Index> by_level_;
  Index levels_ = 0;
};

}  // namespace krait::detail

#pragma once

#include <chrono>
#include <string_view>

namespace krait::detail {

/// A line on the terminal that is written over, on standard error.
class ProgressLine {
 public:
  void show(std::string_view text);
  void clear() noexcept;

 private:
  bool showing_ = false;
};

/// One task's use of that line, if there is one. A short task never shows.
class Progress {
 public:
  explicit Progress(ProgressLine* line) : line_(line) {}
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() {
    if (shown_) line_->clear();
  }

  bool is_on() const { return line_ != nullptr; }

  /// Calls `describe` for the text only when it is time to show some.
  template <class Describe>
  void update(const Describe& describe) const {
    if (!is_on() || Clock::now() < due_) return;
    line_->show(describe());
    shown_ = true;
    due_ = Clock::now() + std::chrono::milliseconds(200);
  }

 private:
  using Clock = std::chrono::steady_clock;

  ProgressLine* line_;
  mutable Clock::time_point due_ = Clock::now() + std::chrono::milliseconds(500);
  mutable bool shown_ = false;
};

}  // namespace krait::detail

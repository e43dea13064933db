#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <krait/error.hpp>
#include <krait/types.hpp>

namespace krait::detail {

/// Lists for, or from, a few ranks. They are in the order of the ranks, however they arrived.
template <class T>
using ByRank = std::map<int, std::vector<T>>;

/// Those lists, one after another.
template <class T>
std::vector<T> concatenated(const ByRank<T>& lists) {
  std::vector<T> all;
  for (const auto& [rank, list] : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

/// An error as bytes for another rank, and back again.
std::string packed(const Error& error);
Error unpacked_error(std::string_view bytes);

/// The ranks of a context. This class is the case of one rank, which needs no MPI.
///
/// All ranks must call each function together, unless it says otherwise. None sends a message to
/// every rank, and only gather_all() holds something for each.
class Communicator {
 public:
  struct Place {
    int rank = 0;
    int size = 1;
    int rank_on_node = 0;
    int ranks_on_node = 1;
    int ranks_sharing_cores = 1;  // that may run where this one may, itself included
  };

  struct Message {
    int rank;
    std::span<std::byte> bytes;
  };

  enum class Precision : std::uint8_t { single, full };

  Communicator() = default;
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  virtual ~Communicator() = default;

  int rank() const { return place_.rank; }
  int size() const { return place_.size; }
  const Place& place() const { return place_; }

  double seconds_to_start = 0;  // of MPI, if Krait started it for this communicator

  // Reductions

  /// Sums reals over the ranks, in place.
  virtual void sum(std::span<std::byte> /*values*/, Precision /*precision*/) {}

  /// The sum over the ranks of a double, or of a struct or array that holds only doubles.
  template <class Doubles>
  Doubles summed(Doubles own) {
    static_assert(std::is_trivially_copyable_v<Doubles> && sizeof(own) % sizeof(double) == 0);
    sum(std::as_writable_bytes(std::span(&own, 1)), Precision::full);
    return own;
  }

  /// As sum(), while other work goes on. One such sum may be under way at a time.
  virtual void start_sum(std::span<std::byte> /*values*/, Precision /*precision*/) {}
  virtual void finish_sum() {}

  /// Replaces each value, which must not be NaN, with the largest of any rank.
  virtual void keep_largest(std::span<double> /*values*/) {}

  double largest(double value) {
    keep_largest({&value, 1});
    return value;
  }

  /// Whether it holds on any rank.
  bool any(bool holds) { return largest(holds ? 1 : 0) > 0; }

  /// The sum over all ranks, and over those before this one.
  virtual GlobalIndex total(GlobalIndex count) { return count; }
  virtual GlobalIndex total_before(GlobalIndex /*count*/) { return 0; }

  /// Folds the ranks' `bytes` together up a tree, in their order. Only the first gets the result.
  std::string fold(std::string bytes,
                   const std::function<std::string(std::string_view, std::string_view)>& join);

  // Messages

  /// Starts messages between ranks that expect them. Only those take part, after all have called
  /// check_others(). One exchange may be under way at a time.
  virtual void start_exchange(std::span<const Message> /*sends*/,
                              std::span<const Message> /*receives*/) {}
  virtual void finish_exchange() {}

  /// Sends lists to ranks that need not expect them, and returns those that came here. Empty ones
  /// are not sent. For set-up, not for loops.
  template <class T>
  ByRank<T> deliver(ByRank<T> outgoing) {
    static_assert(std::is_trivially_copyable_v<T>);
    ByRank<T> incoming;
    std::vector<Message> sends;
    for (auto& [to, list] : outgoing) {
      if (list.empty()) continue;
      if (to == rank()) {
        incoming[to] = std::move(list);
      } else {
        sends.push_back({to, std::as_writable_bytes(std::span(list))});
      }
    }
    exchange_sparsely(sends, [&](int from, std::size_t bytes) {
      incoming[from].resize(bytes / sizeof(T));
      return static_cast<void*>(incoming[from].data());
    });
    return incoming;
  }

  /// The `bytes` of rank `from`, on all ranks.
  virtual std::string broadcast(std::string bytes, int /*from*/) { return bytes; }

  /// The first rank's `value`, on all ranks.
  template <class T>
  T from_first(T value) {
    static_assert(std::is_trivially_copyable_v<T>);
    char* bytes = reinterpret_cast<char*>(&value);
    broadcast({bytes, sizeof(T)}, 0).copy(bytes, sizeof(T));
    return value;
  }

  /// The first rank's `words`, on all ranks.
  std::vector<std::string> words_of_first(const std::vector<std::string>& words);

  /// Each rank's `count`, on all ranks. It grows with their number, and so is only for row ranges.
  virtual std::vector<GlobalIndex> gather_all(GlobalIndex count) { return {count}; }

  /// The ranks of this node that give the same `key`, in order, with this rank among them.
  virtual std::vector<int> ranks_on_node_with(std::uint64_t /*key*/) { return {0}; }

  /// The ranks that give the same `colour`, in order. Null on a rank that gives none.
  virtual std::shared_ptr<Communicator> split(std::optional<int> colour) {
    return colour ? std::make_shared<Communicator>() : nullptr;
  }

  // Errors

  /// Runs `work`. If it throws an Error or runs out of memory on any rank, all ranks throw the
  /// first such rank's error. It may communicate, since each step that does is then preceded by
  /// check_others(), where a rank that has failed meets the rest.
  void share_errors(const std::function<void()>& work);

  /// Within share_errors(), throws if another rank has failed. Call it before waiting for other
  /// ranks by any means but this class, and before a `try` whose handler lets them all go on.
  void check_others() {
    if (is_watchful_) call_roll(nullptr);
  }

  bool is_checked() const { return is_watchful_; }

  /// How many errors all ranks have thrown together so far.
  int shared_errors() const { return shared_errors_; }

  /// A scope without those checks, whose errors are not shared. It is for a loop that allocates
  /// nothing, and for a program's own code, which may wait for other ranks in its own way.
  class Unchecked {
   public:
    explicit Unchecked(Communicator& ranks);
    Unchecked(const Unchecked&) = delete;
    Unchecked& operator=(const Unchecked&) = delete;
    ~Unchecked();

   private:
    Communicator* ranks_;
    bool was_watchful_;
    int exceptions_at_start_;
  };

  /// Called by a rank that has failed, whether or not the others have. Has `report` called on one
  /// rank, and returns only if all have failed; otherwise it ends them all with `status`.
  virtual void fail_all(const std::function<void()>& report, int /*status*/) { report(); }

  // Faults of a Link, after which ranks may wait for each other anywhere

  /// From now on, a rank that waits for the others to start a step calls `look` while that lives,
  /// and gives up if it throws or there is an alarm.
  void look_while_waiting(std::weak_ptr<std::function<void()>> look) {
    std::erase_if(lookouts_, [](const auto& each) { return each.expired(); });
    lookouts_.push_back(std::move(look));
  }

  /// One rank calls it by itself. All ranks then hear the alarm, and keep hearing it.
  virtual void raise_alarm() {}
  virtual bool hears_alarm() { return false; }

  // Any rank may ask these by itself.

  /// For a library in Fortran; nothing on one rank, or once MPI has ended.
  virtual std::optional<int> fortran_handle() const { return std::nullopt; }

  /// Whether messages may lie in a GPU's memory.
  virtual bool reaches_device_memory() const { return true; }

 protected:
  /// Gives a message its place.
  using Room = std::function<void*(int from, std::size_t bytes)>;

  explicit Communicator(Place place) : place_(place) {}

  virtual void exchange_sparsely(std::span<const Message> /*sends*/, const Room& /*room*/) {}

  const std::vector<std::weak_ptr<std::function<void()>>>& lookouts() const { return lookouts_; }

 private:
  void call_roll(const std::string* failure);

  Place place_;
  bool is_watchful_ = false;  // within share_errors(), until an error is on its way out of that
  int shared_errors_ = 0;
  std::vector<std::weak_ptr<std::function<void()>>> lookouts_;
};

}  // namespace krait::detail

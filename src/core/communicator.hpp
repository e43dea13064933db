#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace krait::detail {

/// The ranks of a context. This class is the case of one rank, which needs no MPI.
///
/// All ranks must call each function together, unless it says otherwise.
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

  /// Sums reals over the ranks, in place.
  virtual void sum(std::span<std::byte> /*values*/, Precision /*precision*/) {}

  /// The same, while other work goes on. One such sum may be under way at a time.
  virtual void start_sum(std::span<std::byte> /*values*/, Precision /*precision*/) {}
  virtual void finish_sum() {}

  /// Starts messages with neighbours only. One exchange may be under way at a time.
  virtual void start_exchange(std::span<const Message> /*sends*/,
                              std::span<const Message> /*receives*/) {}
  virtual void finish_exchange() {}

  /// Sends outgoing[r] to rank r, and returns what each rank sent here. For set-up, not for loops.
  virtual std::vector<std::string> all_to_all(std::vector<std::string> outgoing) {
    return outgoing;
  }

  /// Called by a rank that has failed, whether or not the others have. Has `report` called on one
  /// rank, and returns only if all have failed; otherwise it ends them all with `status`.
  virtual void fail_all(const std::function<void()>& report, int /*status*/) { report(); }

  /// For a library in Fortran; nothing on one rank, or once MPI has ended. Any rank may ask by
  /// itself.
  virtual std::optional<int> fortran_handle() const { return std::nullopt; }

  /// Whether messages may lie in a GPU's memory. Any rank may ask by itself.
  virtual bool reaches_device_memory() const { return true; }

  template <class T>
  std::vector<std::vector<T>> all_to_all_values(const std::vector<std::vector<T>>& outgoing) {
    std::vector<std::string> packed;
    packed.reserve(outgoing.size());
    for (const std::vector<T>& values : outgoing) {
      packed.emplace_back(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T));
    }
    std::vector<std::vector<T>> incoming;
    for (const std::string& bytes : all_to_all(std::move(packed))) {
      std::vector<T>& values = incoming.emplace_back(bytes.size() / sizeof(T));
      bytes.copy(reinterpret_cast<char*>(values.data()), bytes.size());
    }
    return incoming;
  }

  /// Each rank's `values`, on the first rank. The others get empty lists.
  template <class T>
  std::vector<std::vector<T>> gather(std::vector<T> values) {
    std::vector<std::vector<T>> outgoing(size());
    outgoing.front() = std::move(values);
    return all_to_all_values(outgoing);
  }

  /// Each rank's `value`, on all ranks.
  template <class T>
  std::vector<T> gather_all(const T& value) {
    std::vector<T> values;
    for (const auto& one : all_to_all_values(std::vector(size(), std::vector{value}))) {
      values.push_back(one.front());
    }
    return values;
  }

  /// Whether it holds on any rank.
  bool any(bool holds) {
    float count = holds ? 1 : 0;
    sum(std::as_writable_bytes(std::span(&count, 1)), Precision::single);
    return count > 0;
  }

  /// Runs `work`, which must not communicate. If it throws an Error on any rank, all ranks throw
  /// the first such rank's.
  void share_errors(const std::function<void()>& work);

 protected:
  explicit Communicator(Place place) : place_(place) {}

 private:
  Place place_;
};

}  // namespace krait::detail

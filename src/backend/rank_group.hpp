#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "backend/device.hpp"
#include "backend/link.hpp"
#include "core/partition.hpp"
#include "core/shared_memory.hpp"

namespace krait::detail {

/// The ranks that share a device. The first of these members owns the device, and solves for all.
/// All members must call each function together, unless it says otherwise.
class RankGroup {
 public:
  /// What the owner asks all members to do in the middle of its work.
  struct Call {
    int function;
    int iteration;
    double norm;
  };

  /// `all_owners` has the owner of each group, and is null on other members. `rank` is this
  /// member's in the context.
  RankGroup(std::shared_ptr<Communicator> members, std::shared_ptr<Communicator> all_owners,
            int rank);
  RankGroup(const RankGroup&) = delete;
  RankGroup& operator=(const RankGroup&) = delete;
  ~RankGroup();

  /// The owner calls it by itself, before any array travels.
  void open(std::shared_ptr<Device> device);

  Communicator& members() const { return *members_; }
  const std::vector<GlobalIndex>& ranks() const { return ranks_; }  // in the context
  bool is_owner() const { return members_->rank() == 0; }

  /// The owner's rank and size among `owners`.
  const Communicator::Place& place() const { return place_; }

  /// The owners do `work` together, while the other members sleep, or `answer` its calls. If `work`
  /// throws on any owner, all ranks throw.
  void on_owner(const std::function<void()>& work,
                const std::function<void(const Call&)>& answer = {});

  /// The owner calls it by itself, within on_owner().
  void call(const Call& call);

  /// The members' `counts`, as the parts of one array.
  Partition shares(GlobalIndex count) const { return Partition(members_->gather_all(count)); }

  /// Joins the members' host arrays in `whole`, on the owner's device.
  template <class T>
  void gather(const Partition& shares, const T* own, T* whole) {
    move(Memory::device, shares, sizeof(T), const_cast<T*>(own), whole);
  }

  template <class T>
  void scatter(const Partition& shares, const T* whole, T* own) {
    move(Memory::host, shares, sizeof(T), own, const_cast<T*>(whole));
  }

  const std::shared_ptr<Communicator> owners;
  std::shared_ptr<Link> link;  // between the owners

 private:
  struct News;
  struct Board;

  News meet(const News& news);
  void meet_after(const std::function<void()>& work,
                  const std::function<void(const Call&)>& answer);
  void move(Memory to, const Partition& shares, std::size_t entry_bytes, void* own, void* whole);

  std::shared_ptr<Communicator> members_;
  std::vector<GlobalIndex> ranks_;
  Communicator::Place place_;
  SharedMemory board_;
  SharedMemory window_;
  std::shared_ptr<Device> device_;  // on the owner
  std::uint64_t meetings_ = 0;
};

}  // namespace krait::detail

#include "core/mpi/mpi_communicator.hpp"

#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif
#include <sched.h>

#include <algorithm>
#include <array>
#include <limits>
#include <new>
#include <thread>
#include <utility>

#include "core/mpi/channel.hpp"
#include "core/mpi/mismatch.hpp"
#include "core/mpi/status.hpp"

namespace krait::detail::mpi {
namespace {

using namespace std::chrono_literals;

constexpr int tag = 0;  // the channels are Krait's alone
constexpr int alarm_tag = tag + 1;

int count_of(std::size_t size) {
  if (std::cmp_greater(size, std::numeric_limits<int>::max())) {
    fail(Error::Kind::communication, "a message of {} bytes is more than MPI takes. Use more ranks",
         size);
  }
  return static_cast<int>(size);
}

template <class T>
struct OfNode {
  int rank = 0;           // on the node
  std::vector<T> values;  // of each of its ranks
};

template <class T>
OfNode<T> gather_on_node(MPI_Comm comm, const T& own) {
  const char* const doing = "looking at the ranks";
  MPI_Comm node = MPI_COMM_NULL;
  OfNode<T> found;
  int ranks = 0;
  check(MPI_Comm_split_type(comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node), doing);
  check(MPI_Comm_rank(node, &found.rank), doing);
  check(MPI_Comm_size(node, &ranks), doing);
  found.values.resize(ranks);
  check(MPI_Allgather(&own, sizeof(T), MPI_BYTE, found.values.data(), sizeof(T), MPI_BYTE, node),
        doing);
  check(MPI_Comm_free(&node), doing);
  return found;
}

Communicator::Place find_place(MPI_Comm comm) {
  Communicator::Place place;
  check(MPI_Comm_rank(comm, &place.rank), "looking at the ranks");
  check(MPI_Comm_size(comm, &place.size), "looking at the ranks");

  cpu_set_t own{};
  sched_getaffinity(0, sizeof(own), &own);
  const auto [rank_on_node, cores] = gather_on_node(comm, own);
  place.rank_on_node = rank_on_node;
  place.ranks_on_node = static_cast<int>(cores.size());

  const auto overlaps = [&](cpu_set_t other) {
    CPU_AND(&other, &other, &own);
    return CPU_COUNT(&other) > 0;
  };
  place.ranks_sharing_cores = std::max(1, static_cast<int>(std::ranges::count_if(cores, overlaps)));
  return place;
}

class MpiCommunicator final : public Communicator {
 public:
  explicit MpiCommunicator(MPI_Comm comm)
      : Communicator(find_place(comm)), work_(comm), failures_(comm) {}

  ~MpiCommunicator() override {
    if (!has_alarm_) return;
    for (Channel* channel : {&work_, &failures_}) channel->abandon();
  }

  void sum(std::span<std::byte> values, Precision precision) override {
    const auto [type, count] = describe(values, precision);
    check(MPI_Allreduce(MPI_IN_PLACE, values.data(), count, type, MPI_SUM, all()), "summing");
  }

  void start_sum(std::span<std::byte> values, Precision precision) override {
    const auto [type, count] = describe(values, precision);
    MPI_Comm comm = all();
    check(MPI_Iallreduce(MPI_IN_PLACE, values.data(), count, type, MPI_SUM, comm,
                         &sums_.emplace_back()),
          "summing");
  }

  void finish_sum() override { wait_for(sums_); }

  void keep_largest(std::span<double> values) override {
    check(MPI_Allreduce(MPI_IN_PLACE, values.data(), count_of(values.size()), MPI_DOUBLE, MPI_MAX,
                        all()),
          "comparing");
  }

  GlobalIndex total(GlobalIndex count) override {
    check(MPI_Allreduce(MPI_IN_PLACE, &count, 1, MPI_INT64_T, MPI_SUM, all()), "summing");
    return count;
  }

  GlobalIndex total_before(GlobalIndex count) override {
    GlobalIndex with_own = 0;
    check(MPI_Scan(&count, &with_own, 1, MPI_INT64_T, MPI_SUM, all()), "summing");
    return with_own - count;
  }

  void start_exchange(std::span<const Message> sends, std::span<const Message> receives) override {
    for (const auto& [from, bytes] : receives) {
      check(MPI_Irecv(bytes.data(), count_of(bytes.size()), MPI_BYTE, from, tag, work_.get(),
                      &messages_.emplace_back()),
            "receiving");
    }
    for (const auto& [to, bytes] : sends) {
      check(MPI_Isend(bytes.data(), count_of(bytes.size()), MPI_BYTE, to, tag, work_.get(),
                      &messages_.emplace_back()),
            "sending");
    }
  }

  void finish_exchange() override { wait_for(messages_); }

  std::string broadcast(std::string bytes, int from) override {
    std::uint64_t length = bytes.size();
    check(MPI_Bcast(&length, 1, MPI_UINT64_T, from, all()), "broadcasting");
    bytes.resize(length);
    check(MPI_Bcast(bytes.data(), count_of(length), MPI_BYTE, from, all()), "broadcasting");
    return bytes;
  }

  std::vector<GlobalIndex> gather_all(GlobalIndex count) override {
    std::vector<GlobalIndex> counts(size());
    check(MPI_Allgather(&count, 1, MPI_INT64_T, counts.data(), 1, MPI_INT64_T, all()), "gathering");
    return counts;
  }

  std::vector<int> ranks_on_node_with(std::uint64_t key) override {
    using Keyed = std::array<std::uint64_t, 2>;
    std::vector<int> ranks;
    const auto on_node = gather_on_node(all(), Keyed{key, static_cast<std::uint64_t>(rank())});
    for (const auto [other_key, other] : on_node.values) {
      if (other_key == key) ranks.push_back(static_cast<int>(other));
    }
    return ranks;
  }

  std::shared_ptr<Communicator> split(std::optional<int> colour) override {
    MPI_Comm part = MPI_COMM_NULL;
    check(MPI_Comm_split(all(), colour.value_or(MPI_UNDEFINED), 0, &part), "splitting the ranks");
    if (part == MPI_COMM_NULL) return nullptr;
    const std::shared_ptr<Communicator> ranks = join(part);
    check(MPI_Comm_free(&part), "splitting the ranks");
    return ranks;
  }

  void fail_all(const std::function<void()>& report, int status) override {
    if (failures_.all_arrive_within(2s)) {
      if (rank() == 0) report();
      return;
    }
    // Some ranks are waiting for this one, so the job has to be aborted. MPI's statuses no longer
    // matter. Of the ranks that have failed, the lowest speaks.
    for (int higher = rank() + 1; higher < size(); ++higher) {
      MPI_Isend(nullptr, 0, MPI_BYTE, higher, tag, failures_.get(), &messages_.emplace_back());
    }
    if (hears_from_lower_rank()) std::this_thread::sleep_for(10s);
    report();
    MPI_Abort(MPI_COMM_WORLD, status);  // on any other, MPICH may lose the status
  }

  void raise_alarm() override {
    if (std::exchange(has_alarm_, true) || !is_running()) return;
    // MPI's statuses no longer matter, and a rank that has died takes no message.
    std::vector<MPI_Request> sends(size(), MPI_REQUEST_NULL);
    for (int other = 0; other < size(); ++other) {
      if (other != rank())
        MPI_Isend(nullptr, 0, MPI_BYTE, other, alarm_tag, failures_.get(), &sends[other]);
    }
    const auto deadline = std::chrono::steady_clock::now() + 2s;
    for (int sent = 0; sent == 0 && std::chrono::steady_clock::now() < deadline;)
      MPI_Testall(size(), sends.data(), &sent, MPI_STATUSES_IGNORE);
  }

  bool hears_alarm() override {
    if (has_alarm_ || !is_running()) return has_alarm_;
    int has_come = 0;
    MPI_Message alarm = MPI_MESSAGE_NULL;
    check(MPI_Improbe(MPI_ANY_SOURCE, alarm_tag, failures_.get(), &has_come, &alarm,
                      MPI_STATUS_IGNORE),
          "receiving");
    has_alarm_ = has_come != 0;
    if (has_alarm_) check(MPI_Mrecv(nullptr, 0, MPI_BYTE, &alarm, MPI_STATUS_IGNORE), "receiving");
    return has_alarm_;
  }

  std::optional<int> fortran_handle() const override {
    if (!is_running()) return std::nullopt;
    return MPI_Comm_c2f(work_.get());
  }

  bool reaches_device_memory() const override {
#ifdef MPIX_CUDA_AWARE_SUPPORT
    return MPIX_Query_cuda_support() == 1;
#elif defined(MPIX_GPU_SUPPORT_CUDA)  // MPICH's, from 4.0
    int has_support = 0;
    return MPIX_GPU_query_support(MPIX_GPU_SUPPORT_CUDA, &has_support) == MPI_SUCCESS &&
           has_support != 0;
#else
    return false;
#endif
  }

 protected:
  /// The non-blocking consensus of Hoefler, Siebert and Lumsdaine (2010). A rank enters a barrier
  /// once its own messages have been taken, and takes those of others until all have entered it.
  void exchange_sparsely(std::span<const Message> sends, const Room& room) override {
    std::vector<MPI_Request> requests;
    requests.reserve(sends.size() + 1);
    for (const Message& message : sends) count_of(message.bytes.size());  // or throw
    MPI_Comm comm = all();
    // A rank that has left the barrier may start the next round while others are still in this one.
    const int round_tag = tag + 1 + static_cast<int>(rounds_++ % 2);
    for (const auto& [to, bytes] : sends) {
      check(MPI_Issend(bytes.data(), count_of(bytes.size()), MPI_BYTE, to, round_tag, comm,
                       &requests.emplace_back()),
            "sending");
    }
    bool has_had_room = true;
    while (!have_ended(requests)) has_had_room &= receive_any(round_tag, room);
    requests.resize(1);
    check(MPI_Ibarrier(comm, requests.data()), "waiting for other ranks");
    while (!have_ended(requests)) has_had_room &= receive_any(round_tag, room);
    if (!has_had_room) throw std::bad_alloc();
  }

 private:
  static std::pair<MPI_Datatype, int> describe(std::span<std::byte> values, Precision precision) {
    if (precision == Precision::single) return {MPI_FLOAT, count_of(values.size() / sizeof(float))};
    return {MPI_DOUBLE, count_of(values.size() / sizeof(double))};
  }

  /// The communicator for a step that all ranks take, if none has failed.
  MPI_Comm all() {
    check_others();
    if (!lookouts().empty() && !is_checked()) meet();  // a check has just met them
    return work_.get();
  }

  /// A barrier that a fault of a Link can end.
  void meet() {
    std::vector<MPI_Request> barrier;
    do {
      for (const auto& lookout : lookouts()) {
        if (const auto look = lookout.lock()) (*look)();
      }
      if (hears_alarm()) fail(Error::Kind::communication, "NCCL has failed on another rank");
      if (barrier.empty())
        check(MPI_Ibarrier(work_.get(), &barrier.emplace_back()), "waiting for other ranks");
    } while (!have_ended(barrier));
  }

  /// Takes one message with that tag, if one has come. False if there was no room for it, in which
  /// case it is dropped, so that its sender can go on.
  bool receive_any(int round_tag, const Room& room) {
    int has_come = 0;
    MPI_Message message = MPI_MESSAGE_NULL;
    MPI_Status status;
    check(MPI_Improbe(MPI_ANY_SOURCE, round_tag, work_.get(), &has_come, &message, &status),
          "receiving");
    if (has_come == 0) return true;
    int bytes = 0;
    check(MPI_Get_count(&status, MPI_BYTE, &bytes), "receiving");
    try {
      check(MPI_Mrecv(room(status.MPI_SOURCE, bytes), bytes, MPI_BYTE, &message, MPI_STATUS_IGNORE),
            "receiving");
      return true;
    } catch (const std::bad_alloc&) {
      char first = 0;
      MPI_Mrecv(&first, 1, MPI_BYTE, &message, MPI_STATUS_IGNORE);
      return false;
    }
  }

  static bool have_ended(std::vector<MPI_Request>& requests) {
    int ended = 0;
    check(MPI_Testall(count_of(requests.size()), requests.data(), &ended, MPI_STATUSES_IGNORE),
          "waiting for other ranks");
    return ended != 0;
  }

  static void wait_for(std::vector<MPI_Request>& requests) {
    const int status = MPI_Waitall(count_of(requests.size()), requests.data(), MPI_STATUSES_IGNORE);
    requests.clear();
    check(status, "waiting for other ranks");
  }

  bool hears_from_lower_rank() const {
    int heard = 0;
    for (int tries = 0; tries < 50 && heard == 0; ++tries) {
      std::this_thread::sleep_for(10ms);
      MPI_Iprobe(MPI_ANY_SOURCE, tag, failures_.get(), &heard, MPI_STATUS_IGNORE);
    }
    return heard != 0;
  }

  Channel work_;
  Channel failures_;
  std::vector<MPI_Request> sums_;
  std::vector<MPI_Request> messages_;
  unsigned rounds_ = 0;  // of sparse exchanges
  bool has_alarm_ = false;
};

}  // namespace

std::shared_ptr<Communicator> join(MPI_Comm comm) {
  require_matching_mpi();
  if (!is_running()) reject("MPI must be initialised, and not finalised, to make a context on it");
  if (comm == MPI_COMM_NULL) reject("a context can't be made on MPI_COMM_NULL");
  int size = 0;
  check(MPI_Comm_size(comm, &size), "looking at the ranks");
  if (size == 1) return std::make_shared<Communicator>();
  return std::make_shared<MpiCommunicator>(comm);
}

}  // namespace krait::detail::mpi

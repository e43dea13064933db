#include "core/mpi/mpi_communicator.hpp"

#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif
#include <sched.h>

#include <algorithm>
#include <limits>
#include <thread>
#include <utility>

#include "core/mpi/channel.hpp"
#include "core/mpi/status.hpp"

namespace krait::detail::mpi {
namespace {

using namespace std::chrono_literals;

constexpr int tag = 0;  // the channels are Krait's alone

int count_of(std::size_t size) {
  if (std::cmp_greater(size, std::numeric_limits<int>::max())) {
    fail(Error::Kind::communication, "a message of {} bytes is more than MPI takes. Use more ranks",
         size);
  }
  return static_cast<int>(size);
}

Communicator::Place find_place(MPI_Comm comm) {
  const char* const doing = "looking at the ranks";
  Communicator::Place place;
  check(MPI_Comm_rank(comm, &place.rank), doing);
  check(MPI_Comm_size(comm, &place.size), doing);

  MPI_Comm node = MPI_COMM_NULL;
  check(MPI_Comm_split_type(comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node), doing);
  check(MPI_Comm_rank(node, &place.rank_on_node), doing);
  check(MPI_Comm_size(node, &place.ranks_on_node), doing);
  cpu_set_t own{};
  sched_getaffinity(0, sizeof(own), &own);
  std::vector<cpu_set_t> cores(place.ranks_on_node);
  check(MPI_Allgather(&own, sizeof(own), MPI_BYTE, cores.data(), sizeof(own), MPI_BYTE, node),
        doing);
  check(MPI_Comm_free(&node), doing);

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

  void sum(std::span<std::byte> values, Precision precision) override {
    const auto [type, count] = describe(values, precision);
    check(MPI_Allreduce(MPI_IN_PLACE, values.data(), count, type, MPI_SUM, work_.get()), "summing");
  }

  void start_sum(std::span<std::byte> values, Precision precision) override {
    const auto [type, count] = describe(values, precision);
    check(MPI_Iallreduce(MPI_IN_PLACE, values.data(), count, type, MPI_SUM, work_.get(),
                         &sums_.emplace_back()),
          "summing");
  }

  void finish_sum() override { wait_for(sums_); }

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

  std::vector<std::string> all_to_all(std::vector<std::string> outgoing) override {
    std::vector<int> sizes(size());
    std::ranges::transform(outgoing, sizes.begin(), count_of, &std::string::size);
    check(MPI_Alltoall(MPI_IN_PLACE, 1, MPI_INT, sizes.data(), 1, MPI_INT, work_.get()),
          "exchanging sizes");
    std::vector<std::string> incoming;
    incoming.reserve(sizes.size());
    for (const int bytes : sizes) incoming.emplace_back(bytes, '\0');
    start_exchange(as_messages(outgoing), as_messages(incoming));
    finish_exchange();
    return incoming;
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
    MPI_Abort(work_.get(), status);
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

 private:
  static std::pair<MPI_Datatype, int> describe(std::span<std::byte> values, Precision precision) {
    if (precision == Precision::single) return {MPI_FLOAT, count_of(values.size() / sizeof(float))};
    return {MPI_DOUBLE, count_of(values.size() / sizeof(double))};
  }

  static std::vector<Message> as_messages(std::vector<std::string>& by_rank) {
    std::vector<Message> messages;
    for (int other = 0; std::string& bytes : by_rank) {
      if (!bytes.empty()) messages.push_back({other, std::as_writable_bytes(std::span(bytes))});
      ++other;
    }
    return messages;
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
};

}  // namespace

std::shared_ptr<Communicator> join(MPI_Comm comm) {
  if (!is_running()) reject("MPI must be initialised, and not finalised, to make a context on it");
  if (comm == MPI_COMM_NULL) reject("a context can't be made on MPI_COMM_NULL");
  int size = 0;
  check(MPI_Comm_size(comm, &size), "looking at the ranks");
  if (size == 1) return std::make_shared<Communicator>();
  return std::make_shared<MpiCommunicator>(comm);
}

}  // namespace krait::detail::mpi

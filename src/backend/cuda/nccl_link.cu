#include "backend/cuda/nccl_link.hpp"

#include <algorithm>
#include <array>
#include <exception>
#include <functional>
#include <list>
#include <mutex>
#include <string_view>
#include <thread>
#include <utility>

#include "backend/cuda/cuda_device.hpp"
#include "backend/cuda/nccl_library.hpp"
#include "backend/cuda/status.cuh"

namespace krait::detail {
namespace {

using nccl::Function;

/// One of NCCL's communicators. Making one is slow, and ending one waits for all its ranks, which a
/// destructor must not do. So each lasts as long as the process, and serves one context at a time.
class Clique {
 public:
  /// One that all these ranks have to spare, or else a new one.
  Clique(Communicator& ranks, int gpu) {
    const auto suits = [&](const Member& member) {
      return member.rank == ranks.rank() && member.size == ranks.size() && member.gpu == gpu;
    };
    std::list<Member> offered = take_spares(suits);
    while (own_.empty() && ranks.from_first(!offered.empty())) {
      const auto id = ranks.from_first(offered.empty() ? nccl::UniqueId{} : offered.front().id);
      const auto found = std::ranges::find(offered, id, &Member::id);
      if (found != offered.end()) own_.splice(own_.end(), offered, found);
      if (ranks.any(own_.empty())) give_back(own_);
    }
    give_back(offered);
    if (own_.empty()) own_.push_back(join(ranks, gpu));
  }

  Clique(const Clique&) = delete;
  Clique& operator=(const Clique&) = delete;
  ~Clique() { give_back(own_); }

  void* get() const { return own_.front().communicator; }

  /// Ends the operations that are under way. The communicator serves no more.
  void abort() {
    void* const communicator = get();
    own_.clear();
    Function<void*>("ncclCommAbort")(communicator);
  }

 private:
  struct Member {
    nccl::UniqueId id;
    int rank;
    int size;
    int gpu;
    void* communicator;
  };

  struct Spares {
    std::mutex mutex;
    std::list<Member> members;
  };

  static Spares& spares() {
    static auto* const all = new Spares;  // a context may outlive any static object
    return *all;
  }

  static std::list<Member> take_spares(const std::function<bool(const Member&)>& suits) {
    auto& [mutex, members] = spares();
    const std::scoped_lock lock(mutex);
    std::list<Member> taken;
    taken.splice(taken.end(), members, std::ranges::partition(members, std::not_fn(suits)).begin(),
                 members.end());
    return taken;
  }

  static void give_back(std::list<Member>& taken) {
    auto& [mutex, members] = spares();
    const std::scoped_lock lock(mutex);
    members.splice(members.end(), taken);
  }

  static Member join(Communicator& ranks, int gpu) {
    Member member{
        .id = {}, .rank = ranks.rank(), .size = ranks.size(), .gpu = gpu, .communicator = nullptr};
    ranks.share_errors([&] {
      if (ranks.rank() == 0) Function<nccl::UniqueId*>("ncclGetUniqueId")(&member.id);
      member.id = ranks.from_first(member.id);
      Function<void**, int, nccl::UniqueId, int>("ncclCommInitRank")(
          &member.communicator, member.size, member.id, member.rank);
    });
    return member;
  }

  std::list<Member> own_;
};

/// For a clean-up after an error, which says more than a second error would.
template <class Work>
void ignoring_errors(const Work& work) {
  try {
    work();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
  }
}

using Marker = std::unique_ptr<CUevent_st, decltype(&cudaEventDestroy)>;

Marker make_marker() {
  cudaEvent_t event = nullptr;
  gpu::check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "making an event");
  return {event, cudaEventDestroy};
}

/// After a fault of the network, NCCL's kernels never end, and only ncclCommGetAsyncError tells of
/// the fault. So the host asks whenever it waits for the GPU, and then aborts the communicator.
/// NCCL need not tell the other ranks, so an alarm through MPI has them do the same.
class NcclLink final : public Link {
 public:
  NcclLink(Communicator& ranks, std::shared_ptr<Device> gpu)
      : ranks_(&ranks), gpu_(std::move(gpu)), clique_(ranks, gpu_->gpu_number()) {
    // Messages go before the blocks of the product that they overlap.
    int lowest = 0;
    int highest = 0;
    gpu::check(cudaDeviceGetStreamPriorityRange(&lowest, &highest), "making a stream");
    cudaStream_t stream = nullptr;
    gpu::check(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, highest),
               "making a stream");
    beside_.reset(stream);
    as_cuda(*gpu_).while_waiting = *look_;
  }

  NcclLink(const NcclLink&) = delete;
  NcclLink& operator=(const NcclLink&) = delete;

  ~NcclLink() override {
    ignoring_errors([&] { gpu_->synchronize(); });
    as_cuda(*gpu_).while_waiting = nullptr;
  }

  const std::shared_ptr<std::function<void()>>& look() const { return look_; }

  std::string name() const override { return "NCCL"; }

  void sum(std::span<const std::byte> values, void* sums, Precision precision) override {
    queue([&] { sum_on(gpu_->stream(), values, sums, precision); });
  }

  void start_sum(std::span<const std::byte> values, void* sums, Precision precision) override {
    queue([&] {
      order(gpu_->stream(), beside_.get());
      sum_on(beside_.get(), values, sums, precision);
    });
  }

  void start_exchange(std::span<const Message> sends, std::span<const Message> receives) override {
    queue([&] {
      order(gpu_->stream(), beside_.get());
      exchange_on(beside_.get(), sends, receives);
    });
  }

  void finish() override {
    const CudaDevice::Current current(as_cuda(*gpu_));
    order(beside_.get(), gpu_->stream());
  }

 private:
  using Transfer = Function<void*, std::size_t, nccl::Type, int, void*, cudaStream_t>;

  /// After one error, the link gives that error for ever.
  template <class Work>
  void abort_on_error(const Work& work) {
    if (failure_) std::rethrow_exception(failure_);
    try {
      work();
    } catch (const Error&) {
      failure_ = std::current_exception();
      ranks_->raise_alarm();  // first, since an abort may wait for the other ranks of the node
      ignoring_errors([&] { clique_.abort(); });
      throw;
    }
  }

  void look_for_fault() {
    abort_on_error([&] {
      if (ranks_->hears_alarm())
        fail(Error::Kind::communication, "NCCL has failed on another rank");
      int status = 0;
      ask_for_fault_(clique_.get(), &status);
      if (status == 0) return;
      fail(Error::Kind::communication, "NCCL has lost its link to another rank: {}",
           nccl::library().function<const char*(int)>("ncclGetErrorString")(status));
    });
  }

  template <class Work>
  void queue(const Work& work) {
    const CudaDevice::Current current(as_cuda(*gpu_));
    keep_queue_short();
    abort_on_error(work);
  }

  /// A launch into a full queue waits in the driver, where the host can't look for a fault. So at
  /// most 32 operations wait, which with the kernels between them is far from the queue's size.
  void keep_queue_short() {
    constexpr unsigned stretch = 16;
    if (++operations_ % stretch != 0) return;
    cudaEvent_t milestone = milestones_[operations_ / stretch % 2].get();
    while (cudaEventQuery(milestone) == cudaErrorNotReady) {
      look_for_fault();
      std::this_thread::yield();
    }
    gpu::check(cudaEventRecord(milestone, gpu_->stream()), "recording an event");
  }

  /// What is queued on `later` from now on waits for what `earlier` holds now.
  void order(cudaStream_t earlier, cudaStream_t later) const {
    gpu::check(cudaEventRecord(event_.get(), earlier), "recording an event");
    gpu::check(cudaStreamWaitEvent(later, event_.get(), 0), "ordering two streams");
  }

  void sum_on(cudaStream_t stream, std::span<const std::byte> values, void* sums,
              Precision precision) const {
    const bool is_single = precision == Precision::single;
    all_reduce_(values.data(), sums, values.size() / (is_single ? sizeof(float) : sizeof(double)),
                is_single ? nccl::Type::real_32 : nccl::Type::real_64, nccl::Operation::sum,
                clique_.get(), stream);
  }

  void exchange_on(cudaStream_t stream, std::span<const Message> sends,
                   std::span<const Message> receives) const {
    start_group_();
    try {
      for (const auto& [from, bytes] : receives)
        receive_(bytes.data(), bytes.size(), nccl::Type::bytes, from, clique_.get(), stream);
      for (const auto& [to, bytes] : sends)
        send_(bytes.data(), bytes.size(), nccl::Type::bytes, to, clique_.get(), stream);
    } catch (const Error&) {
      ignoring_errors(
          end_group_);  // an open group would hold back all of this thread's later calls
      throw;
    }
    end_group_();
  }

  Function<const void*, void*, std::size_t, nccl::Type, nccl::Operation, void*, cudaStream_t>
      all_reduce_{"ncclAllReduce"};
  Transfer send_{"ncclSend"};
  Transfer receive_{"ncclRecv"};
  Function<> start_group_{"ncclGroupStart"};
  Function<> end_group_{"ncclGroupEnd"};
  Function<void*, int*> ask_for_fault_{"ncclCommGetAsyncError"};

  Communicator* ranks_;
  std::shared_ptr<Device> gpu_;
  Clique clique_;
  std::unique_ptr<CUstream_st, decltype(&cudaStreamDestroy)> beside_{nullptr, cudaStreamDestroy};
  Marker event_ = make_marker();
  std::array<Marker, 2> milestones_{make_marker(), make_marker()};
  unsigned operations_ = 0;
  std::exception_ptr failure_;
  std::shared_ptr<std::function<void()>> look_ =
      std::make_shared<std::function<void()>>([this] { look_for_fault(); });
};

}  // namespace

bool has_nccl() { return nccl::library() != nullptr; }

std::uint64_t identity_of_gpu(const Device& gpu) {
  // The instances of a GPU that MIG has split share an address, and NCCL takes them for one.
  std::array<char, 32> address{};
  gpu::check(cudaDeviceGetPCIBusId(address.data(), address.size(), gpu.gpu_number()),
             "asking about the GPU");
  return std::hash<std::string_view>()(address.data());
}

std::shared_ptr<Link> make_nccl_link(Communicator& ranks, std::shared_ptr<Device> gpu) {
  std::shared_ptr<NcclLink> link;
  ranks.share_errors([&] {
    const CudaDevice::Current current(as_cuda(*gpu));
    link = std::make_shared<NcclLink>(ranks, std::move(gpu));
  });
  ranks.look_while_waiting(link->look());
  return link;
}

}  // namespace krait::detail

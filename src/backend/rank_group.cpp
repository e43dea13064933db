#include "backend/rank_group.hpp"

#include <algorithm>
#include <array>
#include <exception>
#include <new>
#include <utility>

namespace krait::detail {

struct RankGroup::News {
  enum class Kind : std::uint8_t { done, failure, call };

  Kind kind = Kind::done;
  Call call = {};
};

struct RankGroup::Board {
  SleepingBarrier barrier;
  std::array<News, 2> news;  // the owner may write the next while a slow member reads the last
};

namespace {

/// The members fill or drain one half of the window while the device copies the other.
constexpr std::size_t half_window = std::size_t{8} << 20;

/// Bytes of a gathered array that pass through the window together.
struct Piece {
  std::size_t in_window;
  std::size_t in_whole;
  std::size_t bytes;
};

/// Each round takes the same fraction of each member's share, so that all members copy at once.
std::vector<Piece> pieces_of_round(const Partition& shares, std::size_t entry_bytes,
                                   std::size_t round, std::size_t rounds) {
  std::vector<Piece> pieces;
  std::size_t in_window = round % 2 * half_window;
  for (int member = 0; member < shares.parts(); ++member) {
    const std::size_t share = shares.size(member) * entry_bytes;
    const std::size_t done = share * round / rounds;
    pieces.push_back({.in_window = in_window,
                      .in_whole = (shares.first(member) * entry_bytes) + done,
                      .bytes = (share * (round + 1) / rounds) - done});
    in_window += pieces.back().bytes;
  }
  return pieces;
}

void copy_piece(Device& device, Memory to, const Piece& piece, std::byte* window,
                std::byte* whole) {
  std::byte* shared = window + piece.in_window;
  std::byte* there = whole + piece.in_whole;
  to == Memory::device ? device.copy(to, there, shared, piece.bytes)
                       : device.copy(to, shared, there, piece.bytes);
}

/// The exception in flight, as the other members are to throw it.
Error error_in_flight() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return {Error::Kind::out_of_memory, "out of host memory"};
  } catch (...) {
    return {Error::Kind::communication,
            "the rank that owns this rank's GPU has thrown an exception"};
  }
}

}  // namespace

RankGroup::RankGroup(std::shared_ptr<Communicator> members,
                     std::shared_ptr<Communicator> all_owners, int rank)
    : owners(std::move(all_owners)),
      members_(std::move(members)),
      ranks_(members_->gather_all(rank)),
      place_(members_->from_first(owners ? owners->place() : Communicator::Place())),
      board_(*members_, sizeof(Board)),
      window_(*members_, 2 * half_window) {}

RankGroup::~RankGroup() {
  if (device_) device_->unpin(window_.bytes());
}

void RankGroup::open(std::shared_ptr<Device> device) {
  device_ = std::move(device);
  device_->open();
  device_->pin(window_.bytes());
}

/// Returns the owner's `news` to all members.
RankGroup::News RankGroup::meet(const News& news) {
  Board& board = *reinterpret_cast<Board*>(board_.bytes().data());
  News& posted = board.news.at(meetings_++ % 2);
  if (is_owner()) posted = news;
  // MPI moves a rank's earlier messages on only within its calls.
  board.barrier.wait(members_->size(), [&] { members_->hears_alarm(); });
  return posted;
}

void RankGroup::meet_after(const std::function<void()>& work,
                           const std::function<void(const Call&)>& answer) {
  if (is_owner()) {
    try {
      work();
    } catch (...) {
      meet({.kind = News::Kind::failure});
      members_->broadcast(packed(error_in_flight()), 0);
      throw;
    }
    meet({});
    return;
  }

  // A member whose answer throws must still follow the owner to the end of its work.
  std::exception_ptr own_failure;
  News news = meet({});
  for (; news.kind == News::Kind::call; news = meet({})) {
    try {
      answer(news.call);
    } catch (...) {
      if (!own_failure) own_failure = std::current_exception();
    }
  }
  const std::string failure = news.kind == News::Kind::failure ? members_->broadcast({}, 0) : "";
  if (own_failure) std::rethrow_exception(own_failure);
  if (!failure.empty()) throw unpacked_error(failure);
}

void RankGroup::on_owner(const std::function<void()>& work,
                         const std::function<void(const Call&)>& answer) {
  meet_after([&] { owners->share_errors(work); }, answer);
}

void RankGroup::call(const Call& call) { meet({.kind = News::Kind::call, .call = call}); }

void RankGroup::move(Memory to, const Partition& shares, std::size_t entry_bytes, void* own,
                     void* whole) {
  const bool is_upload = to == Memory::device;
  const std::size_t total = shares.total() * entry_bytes;
  const std::size_t rounds = (total / (half_window - shares.parts())) + 1;
  std::byte* const window = window_.bytes().data();

  // Each round enters the window in one step, and leaves it in the next. A round that is past
  // either end has no pieces.
  const auto copy_on_host = [&](std::size_t round) {
    if (round >= rounds) return;
    const int member = members_->rank();
    const Piece piece = pieces_of_round(shares, entry_bytes, round, rounds).at(member);
    std::byte* mine =
        static_cast<std::byte*>(own) + (piece.in_whole - (shares.first(member) * entry_bytes));
    std::byte* shared = window + piece.in_window;
    is_upload ? std::copy_n(mine, piece.bytes, shared) : std::copy_n(shared, piece.bytes, mine);
  };
  const auto copy_on_device = [&](std::size_t round) {
    if (round >= rounds) return;
    for (const Piece& piece : rounds == 1 ? std::vector<Piece>{{0, 0, total}}
                                          : pieces_of_round(shares, entry_bytes, round, rounds)) {
      copy_piece(*device_, to, piece, window, static_cast<std::byte*>(whole));
    }
  };
  for (std::size_t step = 0; step <= rounds; ++step) {
    const auto [on_host, on_device] =
        is_upload ? std::pair(step, step - 1) : std::pair(step - 1, step);
    if (!is_owner()) copy_on_host(on_host);
    const auto owners_part = [&] {
      copy_on_device(on_device);
      copy_on_host(on_host);
      device_->synchronize();
    };
    meet_after(owners_part, {});
  }
}

}  // namespace krait::detail

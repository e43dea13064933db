// Ranks that share a device, and the memory that they share.

#include "backend/rank_group.hpp"

#include <chrono>
#include <numeric>
#include <stdexcept>
#include <thread>

#include "backend/buffer.hpp"
#include "backend/runtime.hpp"
#include "support/backend.hpp"
#include "support/reference.hpp"

namespace krait::test {
namespace {

using detail::RankGroup;
using testing::ElementsAre;
using testing::HasSubstr;

class Groups : public GroupTest {
 protected:
  RankGroup& group() const { return *detail::state_of(*shared).group; }
};

KRAIT_RUN_ON_EACH_BACKEND(Groups);

TEST_P(Groups, ArraysOfAnySizesArriveWholeAndInOrder) {
  detail::Device& device = *detail::state_of(*shared).device;
  Random random(5);
  for (const int most : {1, 2, 1000, 1'500'000, 4'000'000}) {  // the last need several rounds
    std::vector<GlobalIndex> counts(shared->ranks());
    for (GlobalIndex& count : counts) count = random.below(most);
    const detail::Partition shares = group().shares(counts[shared->rank()]);
    std::vector<GlobalIndex> own(counts[shared->rank()]);
    std::iota(own.begin(), own.end(), shares.first(shared->rank()));

    const detail::Buffer<GlobalIndex> whole(device, group().is_owner() ? shares.total() : 0);
    group().gather(shares, own.data(), whole.data());
    std::vector<GlobalIndex> counting(whole.size());
    std::iota(counting.begin(), counting.end(), 0);
    EXPECT_TRUE(whole.to_host() == counting);

    std::vector<GlobalIndex> returned(own.size(), -1);
    group().scatter(shares, whole.data(), returned.data());
    EXPECT_TRUE(returned == own);
  }
}

TEST_P(Groups, SleepingMembersAnswerEachCallInOrder) {
  std::vector<int> heard;
  const auto work = [&] {
    for (const int iteration : {3, 1, 2}) {
      std::this_thread::sleep_for(std::chrono::milliseconds(iteration * 10));
      group().call({0, iteration, 0});
      heard.push_back(iteration);
    }
  };
  group().on_owner(work, [&](const RankGroup::Call& call) { heard.push_back(call.iteration); });
  EXPECT_THAT(heard, ElementsAre(3, 1, 2));
}

TEST_P(Groups, TheOwnersExceptionsReachEveryRank) {
  EXPECT_EQ(error_of([&] { group().on_owner([] { throw Error(Error::Kind::file, "lost"); }); }),
            "lost");
  try {
    group().on_owner([] { throw std::logic_error("odd"); });
    ADD_FAILURE() << "nothing was thrown";
  } catch (const std::exception& error) {
    EXPECT_THAT(error.what(), HasSubstr(group().is_owner() ? "odd" : "owns this rank's GPU"));
  }
}

TEST_P(Groups, ByDefaultOnlyRanksThatShareAGpuFormOne) {
  const Context usual(with_device("-comm_group_size 0"));
  EXPECT_EQ(detail::state_of(usual).group != nullptr, on_cuda());
  EXPECT_THAT(error_of([] { const Context refused(with_device("-comm_group_size -1")); }),
              HasSubstr("-comm_group_size"));
}

}  // namespace
}  // namespace krait::test

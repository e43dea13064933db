#include "backend/mirror.hpp"

#include <algorithm>
#include <cstring>
#include <map>
#include <vector>

#include "support/backend.hpp"
#include "support/reference.hpp"

namespace krait::test {
namespace {

using detail::Mirrored;
using testing::HasSubstr;

/// Two memories that are both the host's.
class CountingSpaces final : public detail::MemorySpaces {
 public:
  bool has_two_sides() const override { return true; }

  void* allocate(Memory /*side*/, std::size_t bytes) override {
    std::vector<std::byte> block(bytes, std::byte{0xff});
    void* memory = block.data();
    blocks[memory] = std::move(block);
    return memory;
  }

  void release(Memory /*side*/, void* memory, std::size_t /*bytes*/) noexcept override {
    blocks.erase(memory);
  }

  void transfer(const char* /*name*/, Memory /*to*/, void* target, const void* source,
                std::size_t bytes) override {
    std::memcpy(target, source, bytes);
    ++copies;
  }

  void upload_beside_queue(const char* name, void* target, const void* source,
                           std::size_t bytes) override {
    transfer(name, Memory::device, target, source, bytes);
    ++copies_beside_queue;
  }

  std::map<void*, std::vector<std::byte>> blocks;
  int copies_beside_queue = 0;
  int copies = 0;
};

constexpr detail::CopyEvents copy_events{.to_device = "to", .to_host = "from"};

TEST(Mirror, AllocatesEachSideOnFirstUseAndFreesBoth) {
  CountingSpaces spaces;
  {
    Mirrored<int> array(spaces, 1, copy_events);
    EXPECT_EQ(spaces.blocks.size(), 0);
    array.write(Memory::device)[0] = 5;
    EXPECT_EQ(spaces.blocks.size(), 1);
    EXPECT_EQ(array.read(Memory::host)[0], 5);
    EXPECT_EQ(spaces.blocks.size(), 2);
  }
  EXPECT_EQ(spaces.blocks.size(), 0);
}

TEST(Mirror, ASpareArrayIsIdleOnlyUntilItsFirstUse) {
  for (const bool is_idle : {false, true}) {
    CountingSpaces spaces;
    int own = 5;
    int spare = 0;
    Mirrored<int> array(spaces, 1, copy_events, {&own, Memory::host});
    array.use_on_device({.memory = &spare, .is_idle = is_idle});
    array.read(Memory::device);
    EXPECT_EQ(spare, 5);
    array.write(Memory::host)[0] = 6;
    array.read(Memory::device);
    EXPECT_EQ(spare, 6);
    EXPECT_EQ(spaces.copies_beside_queue, is_idle ? 1 : 0);
    EXPECT_EQ(spaces.blocks.size(), 0);
  }
}

TEST(Mirror, AnyOrderOfViewsSeesTheLastWriteWithTheFewestCopies) {
  CountingSpaces spaces;
  Mirrored<int> array(spaces, 1, copy_events);
  array.write(Memory::host)[0] = 0;
  int value = 0;
  int copies = 0;
  std::map<Memory, bool> fresh{{Memory::host, true}, {Memory::device, false}};

  Random random(1);
  for (int step = 1; step < 500; ++step) {
    const Memory side = random.below(2) == 0 ? Memory::host : Memory::device;
    const auto access = static_cast<detail::Access>(random.below(3));
    const auto version = array.version();
    if (access != detail::Access::write && !fresh[side]) ++copies;
    if (access == detail::Access::write) array.write(side)[0] = value = step;
    if (access == detail::Access::update) array.update(side)[0] += 1, ++value;
    if (access != detail::Access::read) fresh.clear();
    fresh[side] = true;

    ASSERT_EQ(array.read(side)[0], value);
    ASSERT_EQ(spaces.copies, copies);
    ASSERT_EQ(array.version() != version, access != detail::Access::read);
  }
}

TEST(Mirror, AnOpenViewBarsWritesFromTheOtherSide) {
  CountingSpaces spaces;
  Mirrored<int> array(spaces, 1, copy_events);
  {
    const auto view = array.write(Memory::host);
    view[0] = 3;
    EXPECT_THAT(error_of([&] { array.read(Memory::device); }), HasSubstr("end that view first"));
  }
  const auto view = array.read(Memory::host);
  EXPECT_EQ(array.read(Memory::device)[0], 3);
  EXPECT_THAT(error_of([&] { array.update(Memory::device); }), HasSubstr("end that view first"));
}

}  // namespace
}  // namespace krait::test

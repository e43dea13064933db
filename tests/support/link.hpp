#pragma once

// A Link that needs no NCCL, to check its callers on any back end.

#include <cstddef>
#include <list>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <krait/context.hpp>

#include "backend/link.hpp"
#include "vector/layout.hpp"

namespace krait::test {

/// Like NCCL, it takes no notice of a solve's end or of a rank that has failed, for it has a
/// communicator of its own.
class LinkOverMpi final : public detail::Link {
 public:
  explicit LinkOverMpi(const detail::Runtime& runtime) : device_(runtime.device.get()) {}

  std::string name() const override { return "a test"; }

  void sum(std::span<const std::byte> values, void* sums, Precision precision) override {
    start_sum(values, sums, precision);
    finish();
  }

  void start_sum(std::span<const std::byte> values, void* sums, Precision precision) override {
    ranks_->sum(stage(values, sums), precision);
  }

  void start_exchange(std::span<const Message> sends, std::span<const Message> receives) override {
    std::vector<Message> outgoing;
    std::vector<Message> incoming;
    for (const auto& [to, bytes] : sends) outgoing.push_back({to, stage(bytes, nullptr)});
    for (const auto& [from, bytes] : receives)
      incoming.push_back({from, stage(bytes, bytes.data())});
    ranks_->start_exchange(outgoing, incoming);
  }

  void finish() override {
    ranks_->finish_exchange();
    for (const auto& [bytes, target] : std::exchange(staged_, {})) {
      if (target != nullptr) device_->copy(Memory::device, target, bytes.data(), bytes.size());
    }
  }

  /// Whether all that was started has been finished.
  bool is_idle() const { return staged_.empty(); }

 private:
  std::span<std::byte> stage(std::span<const std::byte> source, void* target) {
    auto& bytes = staged_.emplace_back(std::vector<std::byte>(source.size()), target).first;
    device_->copy(Memory::host, bytes.data(), source.data(), source.size());
    return bytes;
  }

  Context own_{"-device cpu"};
  detail::Communicator* ranks_ = detail::state_of(own_).communicator.get();
  detail::Device* device_;
  std::list<std::pair<std::vector<std::byte>, void*>> staged_;
};

}  // namespace krait::test

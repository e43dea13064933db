#include "backend/runtime.hpp"

#include <cstdio>

#include <fmt/core.h>

#include "backend/cpu/cpu_device.hpp"
#include "backend/rank_group.hpp"

namespace krait::detail {

std::shared_ptr<Runtime> Runtime::alone() const {
  auto copy = std::make_shared<Runtime>(*this);
  copy->communicator = std::make_shared<Communicator>();
  copy->link = nullptr;
  copy->group = nullptr;
  return copy;
}

std::shared_ptr<Runtime> Runtime::among_owners() const {
  if (!group->is_owner()) return nullptr;
  auto copy = alone();
  copy->communicator = group->owners;
  copy->link = group->link;
  return copy;
}

std::shared_ptr<Runtime> Runtime::on_host() const {
  auto copy = alone();
  copy->communicator = communicator;
  copy->device = std::make_shared<CpuDevice>(communicator->place().ranks_sharing_cores);
  return copy;
}

void Runtime::print(std::string_view text, const std::filesystem::path& file) const {
  if (communicator->rank() != 0) return;
  if (progress) progress->clear();
  output->write(file, text);
}

void Runtime::warn(std::string_view line) const {
  if (communicator->rank() == 0) fmt::print(stderr, "warning: {}\n", line);
}

}  // namespace krait::detail

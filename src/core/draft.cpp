#include "core/draft.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <mutex>
#include <random>

#include <fmt/core.h>

namespace krait::detail {
namespace {

std::array<std::atomic<const char*>, 64> open_drafts;  // a signal handler may read nothing else
std::mutex drafts_mutex;

void remove_drafts_and_end(int number) {
  for (const auto& draft : open_drafts) {
    if (const char* path = draft.load()) unlink(path);
  }
  static_cast<void>(std::signal(number, SIG_DFL));
  static_cast<void>(std::raise(number));
}

void replace_handlers(void (*from)(int), void (*to)(int)) {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction present = {};
    sigaction(number, nullptr, &present);
    if (present.sa_handler == from) static_cast<void>(std::signal(number, to));
  }
}

void replace_draft(const char* from, const char* to) {
  const std::scoped_lock lock(drafts_mutex);
  auto* const place =
      std::ranges::find(open_drafts, from, [](const auto& draft) { return draft.load(); });
  if (place != open_drafts.end()) *place = to;
  if (std::ranges::any_of(open_drafts, [](const auto& draft) { return draft.load() != nullptr; })) {
    replace_handlers(SIG_DFL, remove_drafts_and_end);
  } else {
    replace_handlers(remove_drafts_and_end, SIG_DFL);
  }
}

}  // namespace

Draft::Draft(const std::filesystem::path& folder)
    : path_(folder / fmt::format(".krait-{:08x}.part", std::random_device{}())) {
  replace_draft(nullptr, path_.c_str());
}

Draft::~Draft() {
  unlink(path_.c_str());
  replace_draft(path_.c_str(), nullptr);
}

}  // namespace krait::detail

#include "core/communicator.hpp"

#include <exception>
#include <new>
#include <sstream>

namespace krait::detail {

std::string packed(const Error& error) {
  return static_cast<char>(error.kind()) + std::string(error.what());
}

Error unpacked_error(std::string_view bytes) {
  return {static_cast<Error::Kind>(bytes.front()), std::string(bytes.substr(1))};
}

std::string Communicator::fold(
    std::string bytes, const std::function<std::string(std::string_view, std::string_view)>& join) {
  for (int step = 1; step < size(); step *= 2) {
    ByRank<char> outgoing;
    if (rank() % (2 * step) == step) outgoing[rank() - step].assign(bytes.begin(), bytes.end());
    for (const auto& [from, later] : deliver(std::move(outgoing)))
      bytes = join(bytes, {later.data(), later.size()});
  }
  return rank() == 0 ? bytes : "";
}

std::vector<std::string> Communicator::words_of_first(const std::vector<std::string>& words) {
  std::string joined;
  for (const std::string& word : words) joined += word + '\0';
  std::istringstream first(broadcast(std::move(joined), 0));
  std::vector<std::string> received;
  for (std::string word; std::getline(first, word, '\0');) received.push_back(word);
  return received;
}

void Communicator::share_errors(const std::function<void()>& work) {
  const bool was_watchful = std::exchange(is_watchful_, size() > 1);
  try {
    work();
  } catch (const Error& error) {
    const std::string failure = packed(error);
    if (is_watchful_) call_roll(&failure);
    throw;
  } catch (const std::bad_alloc&) {
    if (!is_watchful_) throw;
    const std::string failure = packed({Error::Kind::out_of_memory, "out of host memory"});
    call_roll(&failure);
    throw unpacked_error(failure);
  } catch (...) {
    is_watchful_ = false;
    throw;
  }
  call_roll(nullptr);
  is_watchful_ = was_watchful;
}

/// Throws the first failure, unless that is this rank's own, which keeps its type by being thrown
/// again.
void Communicator::call_roll(const std::string* failure) {
  const bool was_watchful = std::exchange(is_watchful_, false);
  const int first = size() - static_cast<int>(largest(failure != nullptr ? size() - rank() : 0));
  if (first == size()) {
    is_watchful_ = was_watchful;
    return;
  }
  const std::string shared = broadcast(failure != nullptr ? *failure : "", first);
  ++shared_errors_;
  if (failure == nullptr || *failure != shared) throw unpacked_error(shared);
}

Communicator::Unchecked::Unchecked(Communicator& ranks)
    : ranks_(&ranks),
      was_watchful_(ranks.is_watchful_),
      exceptions_at_start_(std::uncaught_exceptions()) {
  ranks.check_others();
  ranks.is_watchful_ = false;
}

Communicator::Unchecked::~Unchecked() {
  if (std::uncaught_exceptions() == exceptions_at_start_) ranks_->is_watchful_ = was_watchful_;
}

}  // namespace krait::detail

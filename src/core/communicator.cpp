#include "core/communicator.hpp"

#include <krait/error.hpp>

namespace krait::detail {

void Communicator::share_errors(const std::function<void()>& work) {
  std::string failure;  // the kind, then the message
  try {
    work();
  } catch (const Error& error) {
    failure = static_cast<char>(error.kind()) + std::string(error.what());
  }
  for (const std::string& other : all_to_all(std::vector(size(), failure))) {
    if (!other.empty()) throw Error(static_cast<Error::Kind>(other.front()), other.substr(1));
  }
}

}  // namespace krait::detail

#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

#include <krait/detail/export.h>

namespace krait {

/// What Krait throws on misuse or a failed device. A solve that does not converge returns a reason.
class KRAIT_API Error : public std::runtime_error {
 public:
  enum class Kind : std::uint8_t {
    bad_input,      ///< An option, argument or matrix that can't be used.
    out_of_memory,  ///< The context stays usable.
    device,         ///< No such device, or it failed. Results from it are void.
    file,           ///< A file could not be read or written.
    communication,  ///< An MPI call failed.
    zero_pivot,     ///< These values can't be factored, or preconditioned so. Others may do.
    not_converged,  ///< Only under -ksp_error_if_not_converged or -snes_error_if_not_converged.
  };

  Error(Kind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  Kind kind() const noexcept { return kind_; }

 private:
  Kind kind_;
};

}  // namespace krait

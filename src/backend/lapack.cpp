#include "backend/lapack.hpp"

#include "backend/host_memory.hpp"

namespace krait::detail::lapack {

void claim_buffers() {
  constexpr std::size_t bytes = std::size_t{132} << 20;  // OpenBLAS's 128 MiB, and some to spare
  thread_local bool has_buffers = false;
  if (has_buffers) return;
  require_room_to_map("the BLAS's buffers", bytes,
                      "Raise that limit, or set OPENBLAS_NUM_THREADS lower");
  double entry = 1;
  with_info([&](int& info) { potrf<double>('L', 1, &entry, 1, info, one_letter); });
  has_buffers = true;
}

}  // namespace krait::detail::lapack

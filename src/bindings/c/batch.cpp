#include <algorithm>
#include <limits>

#include "bindings/c/handles.hpp"

using namespace krait::detail::c;

krait_status krait_batch_create(const krait_context* context, const krait_csr* pattern,
                                const char* options, const char* prefix, krait_batch** batch) {
  return create(batch, [&] {
    const krait_csr& csr = required(pattern, "pattern");
    if (csr.rows < 1 || csr.entries < 0 || side_of(csr.memory) != krait::Memory::host)
      krait::detail::reject("a batch's pattern needs at least one row, and must be on the host");
    return krait_batch{with_scalar<decltype(krait_batch::typed)>(csr.scalar_type, [&]<class T>(T) {
      return krait::BatchSolver<T>(required(context, "context").context,
                                   indices(csr.offsets, csr.rows + 1, csr.index_type),
                                   indices(csr.columns, csr.entries, csr.index_type),
                                   text_or_none(options), text_or_none(prefix));
    })};
  });
}

void krait_batch_destroy(krait_batch* batch) { delete batch; }

krait_status krait_batch_solve(const krait_batch* batch, int count, const void* values,
                               const void* b, void* x, krait_memory memory, krait_result* results) {
  const auto solve = [&]<class T>(const krait::BatchSolver<T>& solver) -> void {
    const std::span places = cleared(results, count);
    const std::size_t rows = places.size() * solver.rows();
    const std::vector solved =
        solver.solve({static_cast<const T*>(values), places.size() * solver.entries()},
                     {static_cast<const T*>(b), rows}, {static_cast<T*>(x), rows}, side_of(memory));
    std::ranges::transform(solved, places.begin(), [](const krait::BatchResult& one) {
      return as_c_result({.reason = one.reason,
                          .iterations = one.iterations,
                          .residual_norm = one.true_residual_norm,
                          .true_residual_norm = one.true_residual_norm,
                          .first_residual_norm = std::numeric_limits<double>::quiet_NaN()});
    });
  };
  return run([&] { std::visit(solve, required(batch, "batch").typed); });
}

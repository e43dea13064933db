// Prints the GB/s, read and written, of a copy within the GPU: the floor for every kernel.

#include "vendor.cuh"

namespace {

int measure(krait::Context& context) {
  if (!context.uses_cuda()) throw std::runtime_error("this benchmark needs a GPU");
  constexpr std::size_t bytes = 1'000'000'000;
  const auto from = device_array<char>(bytes);
  const auto to = device_array<char>(bytes);
  const double seconds = seconds_for(context, 10, [&] {
    check(cudaMemcpyAsync(to.get(), from.get(), bytes, cudaMemcpyDefault, context.stream()));
  });
  context.print_line(fmt::format("{}", 2e-9 * bytes / seconds));
  return 0;
}

}  // namespace

int main(int argc, char** argv) { return krait::run_program(argc, argv, measure); }

// The same system, in the program's own arrays on the GPU and on its own stream.

#include <thrust/device_vector.h>
#include <thrust/host_vector.h>

#include <iostream>
#include <span>
#include <vector>

#include <krait/krait.hpp>

namespace {

__global__ void double_each(double* values) { values[threadIdx.x] *= 2; }

template <class T>
std::span<T> span_of(thrust::device_vector<T>& array) {
  return {array.data().get(), array.size()};
}

int solve_on(cudaStream_t stream) {
  thrust::device_vector<int> offsets = std::vector{0, 2, 5, 7};
  thrust::device_vector<int> columns = std::vector{0, 1, 0, 1, 2, 1, 2};
  thrust::device_vector<double> values = std::vector<double>{2, -1, -1, 2, -1, -1, 2};
  thrust::device_vector<double> b = std::vector<double>{0, 0, 4};
  thrust::device_vector<double> x(3);

  constexpr auto device = krait::Memory::device;
  krait::Context context("-device cuda");
  context.set_stream(stream);
  auto matrix = krait::CsrMatrix<double>::wrap(krait::RowLayout(context, 3), span_of(offsets),
                                               span_of(columns), span_of(values), device);
  krait::LinearSolver solver(matrix);
  for (int step = 0; step < 2; ++step) {
    if (!solver.solve(span_of(b), span_of(x), device).converged()) return 1;
    const thrust::host_vector<double> shown = x;
    std::cout << "x = " << shown[0] << ' ' << shown[1] << ' ' << shown[2] << '\n';

    double_each<<<1, values.size(), 0, stream>>>(values.data().get());
    matrix.set_values(span_of(values), device);
  }
  return 0;
}

}  // namespace

int main() try {
  cudaStream_t stream = nullptr;
  if (cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) != cudaSuccess) {
    std::cerr << "This tutorial needs a GPU\n";
    return 2;
  }
  const int status = solve_on(stream);
  cudaStreamDestroy(stream);
  return status;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 2;
}

#pragma once

// What it takes to run cuSPARSE on Krait's arrays, and to time either.

#include <cusparse.h>

#include <algorithm>
#include <chrono>
#include <functional>
#include <limits>
#include <memory>
#include <stdexcept>
#include <vector>

#include <fmt/core.h>

#include <krait/krait.hpp>

/// All of CUDA's libraries return 0 for success.
template <class Status>
void check(Status status) {
  if (status == Status{}) return;
  throw std::runtime_error(fmt::format("a CUDA call returned {}", static_cast<int>(status)));
}

template <class T>
std::shared_ptr<T> device_array(std::size_t size) {
  T* array = nullptr;
  check(cudaMalloc(&array, std::max<std::size_t>(size, 1) * sizeof(T)));
  return {array, cudaFree};
}

template <class T>
std::shared_ptr<T> to_device(const std::vector<T>& values) {
  std::shared_ptr<T> array = device_array<T>(values.size());
  check(cudaMemcpy(array.get(), values.data(), values.size() * sizeof(T), cudaMemcpyDefault));
  return array;
}

/// The mean time of `calls` calls in a row: the best of three rounds, after one call to warm up.
inline double seconds_for(const krait::Context& context, int calls,
                          const std::function<void()>& work) {
  work();
  double best = std::numeric_limits<double>::max();
  for (int round = 0; round < 3; ++round) {
    context.synchronize();
    const auto start = std::chrono::steady_clock::now();
    for (int call = 0; call < calls; ++call) work();
    context.synchronize();
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    best = std::min(best, time.count() / calls);
  }
  return best;
}

/// y = A x by cusparseSpMV, for a square A, preprocessed.
class CusparseProduct {
 public:
  using Matrix = std::shared_ptr<cusparseSpMatDescr>;

  static Matrix csr_of(const krait::CsrMatrix<double>& a) {
    constexpr auto device = krait::Memory::device;
    const krait::GlobalIndex rows = a.shape().rows.size();
    cusparseSpMatDescr_t matrix = nullptr;
    check(cusparseCreateCsr(&matrix, rows, rows, a.entries(),
                            const_cast<int*>(a.read_offsets(device).data()),
                            const_cast<int*>(a.read_columns(device).data()),
                            const_cast<double*>(a.read_values(device).data()), CUSPARSE_INDEX_32I,
                            CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO, CUDA_R_64F));
    return {matrix, cusparseDestroySpMat};
  }

  CusparseProduct(const krait::Context& context, Matrix matrix, krait::GlobalIndex rows,
                  cusparseSpMVAlg_t algorithm)
      : matrix_(std::move(matrix)), algorithm_(algorithm) {
    const auto x = to_device(std::vector<double>(rows));
    const auto y = to_device(std::vector<double>(rows));
    check(cusparseCreate(&handle_));
    check(cusparseSetStream(handle_, context.stream()));
    check(cusparseCreateDnVec(&x_, rows, x.get(), CUDA_R_64F));
    check(cusparseCreateDnVec(&y_, rows, y.get(), CUDA_R_64F));
    std::size_t bytes = 0;
    call(cusparseSpMV_bufferSize, &bytes);
    workspace_ = device_array<char>(bytes);
    if (algorithm != CUSPARSE_SPMV_SELL_ALG1) call(cusparseSpMV_preprocess, workspace_.get());
  }
  CusparseProduct(const CusparseProduct&) = delete;
  CusparseProduct& operator=(const CusparseProduct&) = delete;

  ~CusparseProduct() {
    cusparseDestroyDnVec(x_);
    cusparseDestroyDnVec(y_);
    cusparseDestroy(handle_);
  }

  void operator()(const double* x, double* y) const {
    check(cusparseDnVecSetValues(x_, const_cast<double*>(x)));
    check(cusparseDnVecSetValues(y_, y));
    call(cusparseSpMV, workspace_.get());
  }

 private:
  template <class Function, class Last>
  void call(Function function, Last last) const {
    const double one = 1;
    const double zero = 0;
    check(function(handle_, CUSPARSE_OPERATION_NON_TRANSPOSE, &one, matrix_.get(), x_, &zero, y_,
                   CUDA_R_64F, algorithm_, last));
  }

  Matrix matrix_;
  cusparseSpMVAlg_t algorithm_;
  cusparseHandle_t handle_ = nullptr;
  cusparseDnVecDescr_t x_ = nullptr;
  cusparseDnVecDescr_t y_ = nullptr;
  std::shared_ptr<char> workspace_;
};

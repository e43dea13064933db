// Those that clang lacks, for clang-tidy.
#pragma clang system_header

template <class T>
__device__ T __ldca(const T* place);

template <class T>
__device__ void __stcg(T* place, T value);

template <class T>
__device__ void __stcs(T* place, T value);

/* Stands in for the libcuda.so.1 of CUDA 11.4, whose version is all that the runtime asks for. */

/* The driver's own name. NOLINTNEXTLINE(misc-use-internal-linkage,readability-identifier-naming) */
int cuDriverGetVersion(int* version) {
  *version = 11040;
  return 0;
}

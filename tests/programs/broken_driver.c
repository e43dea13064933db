/* Stands in for a libcuda.so.1 that loads, but has none of a driver's functions. */

typedef int no_functions;

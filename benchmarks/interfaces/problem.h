#pragma once

// The files of the table `interfaces`, whose layout krait_bench/interfaces/problems.py gives.
//
// Each driver is run as `DRIVER PROBLEM RECORDS OPTIONS`. It makes a matrix and a solver and
// solves, twice, and then gives the last solver each further set of values and solves. After
// each of those calls it adds the seconds and x to RECORDS.

// NOLINTBEGIN(misc-use-internal-linkage, modernize-*): this is C

#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct Problem {
  int rows, columns, entries, sides, value_sets;
  int* offsets;
  int* indices;
  double* values;  ///< one set after another
  double* b;       ///< one right-hand side after another
  double* x;
  const char* options;
  FILE* records;
} Problem;

/// Ends the program if the command line or a file is bad.
Problem open_problem(int argc, char** argv);

double seconds_now(void);

/// Adds the seconds since `start` and x to the records, and clears x.
void record(const Problem* problem, double start);

#ifdef __cplusplus
}
#endif

// NOLINTEND(misc-use-internal-linkage, modernize-*)

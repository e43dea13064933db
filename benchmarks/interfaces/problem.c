#include "problem.h"

#include <stdlib.h>
#include <time.h>

static void require(int holds, const char* complaint) {
  if (holds) return;
  fputs(complaint, stderr);
  exit(2);
}

static void* read_array(FILE* file, size_t size, size_t count) {
  void* array = calloc(count, size);  // NOLINT(*TaintedAlloc): a failure is handled below
  require(array && fread(array, size, count, file) == count, "The problem can't be read\n");
  return array;
}

static void clear_x(const Problem* p) {
  for (size_t i = 0; i < (size_t)p->columns * p->sides; ++i) p->x[i] = 0;
}

Problem open_problem(int argc, char** argv) {
  require(argc == 4, "usage: DRIVER PROBLEM RECORDS OPTIONS\n");
  FILE* file = fopen(argv[1], "rb");
  int sizes[5];
  require(file && fread(sizes, sizeof(sizes), 1, file) == 1, "The problem can't be read\n");
  Problem p = {.rows = sizes[0],
               .columns = sizes[1],
               .entries = sizes[2],
               .sides = sizes[3],
               .value_sets = sizes[4],
               .options = argv[3]};
  p.offsets = read_array(file, sizeof(int), p.rows + 1);
  p.indices = read_array(file, sizeof(int), p.entries);
  p.values = read_array(file, sizeof(double), (size_t)p.entries * p.value_sets);
  p.b = read_array(file, sizeof(double), (size_t)p.rows * p.sides);
  fclose(file);
  p.x = malloc(sizeof(double) * p.columns * p.sides);
  p.records = fopen(argv[2], "wb");
  require(p.x && p.records, "There is no room for the records\n");
  clear_x(&p);
  return p;
}

double seconds_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (1e-9 * (double)now.tv_nsec);
}

void record(const Problem* problem, double start) {
  const double seconds = seconds_now() - start;
  fwrite(&seconds, sizeof(double), 1, problem->records);
  fwrite(problem->x, sizeof(double) * problem->columns, problem->sides, problem->records);
  fflush(problem->records);
  clear_x(problem);
}

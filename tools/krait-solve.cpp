// Solves a linear system from files: see docs/files.md.

#include "krait_solve/program.hpp"

int main(int argc, char** argv) { return krait::run_program(argc, argv, solve_from_files); }

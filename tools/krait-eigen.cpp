// Finds eigenpairs of matrices in files: see docs/files.md.

#include "krait_eigen/program.hpp"

int main(int argc, char** argv) {
  return krait::run_program(argc, argv, find_eigenpairs_from_files);
}

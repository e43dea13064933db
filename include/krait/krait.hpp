#pragma once

// All of Krait but <krait/grid.hpp>, which holds device code, and <krait/mpi.hpp>, which needs MPI.

#include <krait/batch_solver.hpp>
#include <krait/complex.hpp>
#include <krait/context.hpp>
#include <krait/convergence.hpp>
#include <krait/csr_matrix.hpp>
#include <krait/dense_matrix.hpp>
#include <krait/description.hpp>
#include <krait/eigen_solver.hpp>
#include <krait/error.hpp>
#include <krait/factorizations.hpp>
#include <krait/index_set.hpp>
#include <krait/io.hpp>
#include <krait/krylov_method.hpp>
#include <krait/layout.hpp>
#include <krait/linear_solver.hpp>
#include <krait/matrix.hpp>
#include <krait/nonlinear_solver.hpp>
#include <krait/operator.hpp>
#include <krait/options.hpp>
#include <krait/preconditioner.hpp>
#include <krait/profile.hpp>
#include <krait/types.hpp>
#include <krait/value_arrays.hpp>
#include <krait/vector.hpp>
#include <krait/view.hpp>

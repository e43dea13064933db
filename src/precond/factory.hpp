#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include <krait/options.hpp>

#include "krylov/preconditioner.hpp"

namespace krait::detail {

/// Makes the solver that some options name, for a preconditioner to hold. Its second argument is
/// the number of ranks that the solver's matrix will have.
template <class T>
using SolverFactory = std::function<std::unique_ptr<InnerSolver<T>>(const Options&, int)>;

template <class T>
struct Linearization;

/// How the matrix that a preconditioner is built from is stored, if there is one.
enum class Storage : std::uint8_t { none, sparse, dense };

/// What a preconditioner can be made from, beside the options.
template <class T>
struct Ingredients {
  int ranks = 1;
  Storage storage = Storage::sparse;
  std::shared_ptr<const Operator<T>> shell = {};  // the program's own, if it has given one
  std::shared_ptr<const Linearization<T>> linearization =
      {};  // if a grid's equations made the matrix
  SolverFactory<T> make_solver = {};
  SolverFactory<Single<T>> make_single_solver = {};
};

/// The preconditioner that -pc_type names.
template <class T>
std::unique_ptr<Preconditioner<T>> make_preconditioner(const Options& options,
                                                       const Ingredients<T>& at_hand);

// Each is in the file of its name, but for icc, which is with ilu.

template <class T>
std::unique_ptr<Preconditioner<T>> make_jacobi();

template <class T>
std::unique_ptr<Preconditioner<T>> make_ilu(const Options& options);

template <class T>
std::unique_ptr<Preconditioner<T>> make_icc(const Options& options);

template <class T>
std::unique_ptr<Preconditioner<T>> make_pbjacobi(const Options& options);

template <class T>
std::unique_ptr<Preconditioner<T>> make_sor(const Options& options);

/// `type` is lu, cholesky or qr.
template <class T>
std::unique_ptr<Preconditioner<T>> make_direct(const Options& options, const std::string& type);

/// `inner`, on copies of the matrix and of each vector in single precision.
template <class T>
std::unique_ptr<Preconditioner<T>> make_single_precision(
    std::unique_ptr<Preconditioner<Single<T>>> inner);

/// `single` is direct. Where refining its solves would not converge, `full` takes its place.
template <class T>
std::unique_ptr<Preconditioner<T>> make_fallback(std::unique_ptr<Preconditioner<T>> single,
                                                 std::unique_ptr<Preconditioner<T>> full);

/// In multigrid/geometric.cpp.
template <class T>
std::unique_ptr<Preconditioner<T>> make_mg(const Options& options, const Ingredients<T>& at_hand,
                                           int default_levels);

/// In multigrid/algebraic.cpp.
template <class T>
std::unique_ptr<Preconditioner<T>> make_gamg(const Options& options, const Ingredients<T>& at_hand);

/// `inner`, on rows in the order that `option` names. In multicolor.cpp.
template <class T>
std::unique_ptr<Preconditioner<T>> with_ordering(const Options& options, std::string_view option,
                                                 std::unique_ptr<Preconditioner<T>> inner);

/// With no overlap it is block Jacobi.
template <class T>
std::unique_ptr<Preconditioner<T>> make_schwarz(const Options& options, bool overlaps,
                                                const SolverFactory<T>& make_solver);

}  // namespace krait::detail

#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include <krait/options.hpp>
#include <krait/types.hpp>

namespace krait {

struct Shape;

template <class T>
class KrylovMethod;

template <class T>
class Preconditioner;

/// Makes a preconditioner for a matrix of this shape. The options have the solver's prefix.
template <class T>
using PreconditionerFactory =
    std::function<std::unique_ptr<Preconditioner<T>>(const Shape& shape, const Options& options)>;

/// Makes a Krylov method for a matrix of this shape. The options have the solver's prefix.
template <class T>
using MethodFactory =
    std::function<std::unique_ptr<KrylovMethod<T>>(const Shape& shape, const Options& options)>;

namespace detail {
struct Runtime;

template <class Type>
std::unique_ptr<Type> construct(const Shape& shape, const Options& options) {
  return std::make_unique<Type>(shape, options);
}
}  // namespace detail

/// The options, device, ranks and profiler that a set of vectors, matrices and solvers share.
///
/// Use a context and its objects from one thread at a time. The objects may outlive it.
class KRAIT_API Context {
 public:
  /// For a program that is built around Krait. It takes options from KRAIT_OPTIONS, then from the
  /// command line, which overrides it. Under mpirun it starts MPI, unless the program has.
  Context(int argc, const char* const* argv);

  /// For a program that only links Krait. It takes options from `options`, such as "-device cpu",
  /// then from KRAIT_OPTIONS. It spans all ranks if MPI is running, and never starts it.
  explicit Context(std::string_view options = {});

  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  /// Calls finish(), unless an exception is on its way out.
  ~Context();

  /// To read options of your own, and to list those that nothing has read.
  const Options& options() const;

  /// Whether -help was given. Build the solvers, so that their options are listed, and return.
  bool wants_help() const;

  bool uses_cuda() const;

  /// The number of the GPU, to make current before launching kernels of your own; -1 on the CPU
  /// back end. Krait leaves the thread's current GPU as it finds it.
  int cuda_device() const;

  /// The cudaStream_t on which Krait works; null on the CPU back end.
  CUstream_st* stream() const;

  /// Moves Krait's work to a cudaStream_t of yours, once the work so far is done. The stream must
  /// be on cuda_device(), and outlive the context and its objects. The CPU back end ignores it.
  void set_stream(CUstream_st* stream);

  /// Waits until the device has done all work queued so far. Throws if any of it failed.
  void synchronize() const;

  /// The number of this process among the ranks, and how many those are.
  int rank() const;
  int ranks() const;

  /// Writes a line to standard output, from the first rank only.
  void print_line(std::string_view line) const;

  /// Adds a choice to -pc_type under every prefix, for the solvers that are made afterwards.
  ///
  /// `Type` derives from Preconditioner, and is constructed from a Shape and the Options. Read your
  /// options there, so that -help lists them. A nested solver also makes one for a shape with no
  /// rows, just for that. A name has lower-case letters, digits and underscores, and may be
  /// registered for several scalars. It replaces any earlier type of that name, Krait's own too.
  /// Every rank must register the same names.
  template <class Type>
  void register_preconditioner(std::string_view name);

  /// The same for a class template, which is registered for `double` and for `float`.
  template <template <class> class Type>
  void register_preconditioner(std::string_view name);

  /// The same for a function, which can pass on data of yours. The context keeps it, so it should
  /// refer to vectors and matrices, not own them: they would keep each other alive.
  template <class T>
  void register_preconditioner(std::string_view name, PreconditionerFactory<T> make);

  /// As register_preconditioner(), for -ksp_type and a class that derives from KrylovMethod.
  template <class Type>
  void register_method(std::string_view name);

  /// The same for a class template, which is registered for `double` and for `float`.
  template <template <class> class Type>
  void register_method(std::string_view name);

  /// The same for a function.
  template <class T>
  void register_method(std::string_view name, MethodFactory<T> make);

  /// Writes what -log_view, -help and -options_left ask for. Acts once. All ranks must call it.
  void finish();

 private:
  friend struct detail::Internals;
  explicit Context(std::shared_ptr<detail::Runtime> state);

  std::shared_ptr<detail::Runtime> state_;
  int exceptions_at_start_;
};

/// The version of the library that is loaded, such as "0.1.0".
KRAIT_API std::string_view version();

/// The body of a program's main(): runs `program` in a new context and returns its exit status.
///
/// An exception becomes a message on standard error and status 2. With `-preload on`, `program`
/// runs twice and the profile covers the second run.
KRAIT_API int run_program(int argc, const char* const* argv,
                          const std::function<int(Context&)>& program) noexcept;

}  // namespace krait

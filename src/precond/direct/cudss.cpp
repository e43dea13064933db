// Sparse factors by NVIDIA's cuDSS, which works in the matrix's own arrays on the GPU.

#include <functional>
#include <map>
#include <memory>
#include <tuple>

#include "matrix/survey.hpp"
#include "precond/direct/cudss_library.hpp"
#include "precond/direct/libraries.hpp"
#include "vector/vector.hpp"

namespace krait::detail {
namespace {

/// Gives cuDSS memory from Krait's pool, which may be holding all that is free.
struct PoolLender {
  static int allocate(void* lender, void** memory, std::size_t bytes,
                      CUstream_st* /*stream*/) noexcept {
    auto& [device, sizes] = *static_cast<PoolLender*>(lender);
    try {
      *memory = device->allocate(Memory::device, bytes);
      sizes[*memory] = bytes;
      return 0;
    } catch (const std::exception&) {
      return static_cast<int>(cudss::Status::out_of_memory);
    }
  }

  static int release(void* lender, void* memory, std::size_t /*bytes*/,
                     CUstream_st* /*stream*/) noexcept {
    auto& [device, sizes] = *static_cast<PoolLender*>(lender);
    if (const auto lent = sizes.extract(memory))
      device->release(Memory::device, memory, lent.mapped());
    return 0;
  }

  Device* device;
  std::map<void*, std::size_t> sizes = {};
};

template <class T>
class Cudss final : public SparseFactors<T> {
 public:
  Cudss(Device& device, FactorKind kind) : lender_{&device}, kind_(kind) {}
  Cudss(const Cudss&) = delete;
  Cudss& operator=(const Cudss&) = delete;

  ~Cudss() override {
    try {
      on_stream([&] { objects_.reset(); });
    } catch (const Error&) {             // which the device repeats at its next call
      std::ignore = objects_.release();  // cuDSS must not touch a GPU that is lost
    }
  }

  void analyse(const SparseMatrix<T>& matrix) override {
    matrix_ = &matrix;
    // Without pivoting and the matching for it, a definite matrix takes much less time.
    analyse_as(kind_.symmetry != Symmetry::none && !kind_.may_be_singular &&
               (!is_complex<T> || kind_.symmetry == Symmetry::hermitian) &&
               count_diagonal(matrix).positive == matrix.shape().rows.size());
  }

  bool factor() override {
    const bool is_clean = factor_once();
    if (is_clean || !is_definite_) return !is_clean;
    analyse_as(false);
    factor_once();
    return true;
  }

  void solve(const Vector<T>& b, Vector<T>& x) override {
    on_stream([&] {
      cudss::call("cudssMatrixSetValues", objects_->b.get(), reading(b));
      cudss::call("cudssMatrixSetValues", objects_->x.get(), writing(x));
      execute(cudss::Phase::solve);
    });
  }

  double entries() const override { return entries_; }
  std::string name() const override { return "cuDSS"; }

 private:
  using Object = std::shared_ptr<void>;

  /// In the order in which they are made.
  struct Objects {
    Object handle;
    Object settings;
    Object factors;
    Object matrix;
    Object b;
    Object x;
  };

  static constexpr cudss::Scalar scalar =
      for_scalar<T>(cudss::Scalar::real_32, cudss::Scalar::real_64, cudss::Scalar::complex_32,
                    cudss::Scalar::complex_64);

  template <class... Arguments>
  static Object create(const char* creator, const char* destroyer, Arguments... arguments) {
    void* object = nullptr;
    cudss::call(creator, &object, arguments...);
    return {object, [destroyer](void* made) { cudss::try_call(destroyer, made); }};
  }

  void on_stream(const std::function<void()>& work) {
    lender_.device->while_current([&] {
      if (objects_ && objects_->handle)
        cudss::call("cudssSetStream", objects_->handle.get(), lender_.device->stream());
      work();
    });
  }

  void execute(cudss::Phase phase) {
    const auto& [handle, settings, factors, matrix, b, x] = *objects_;
    cudss::call("cudssExecute", handle.get(), phase, settings.get(), factors.get(), matrix.get(),
                x.get(), b.get());
  }

  template <class Value>
  Value ask(cudss::Fact fact) const {
    Value value{};
    std::size_t written = 0;
    cudss::call("cudssDataGet", objects_->handle.get(), objects_->factors.get(), fact, &value,
                sizeof(value), &written);
    return value;
  }

  template <class Value>
  void set(cudss::Setting setting, Value value) {
    cudss::call("cudssConfigSet", objects_->settings.get(), setting, &value, sizeof(value));
  }

  cudss::Type type() const {
    using enum cudss::Type;
    if (kind_.symmetry == Symmetry::none) return general;
    if (kind_.symmetry == Symmetry::hermitian) return is_definite_ ? hermitian_definite : hermitian;
    return is_definite_ ? symmetric_definite : symmetric;
  }

  void open() {
    objects_ = std::make_unique<Objects>();
    objects_->handle = create("cudssCreate", "cudssDestroy");
    void* const handle = objects_->handle.get();
    cudss::call("cudssSetStream", handle, lender_.device->stream());
    const cudss::Allocator allocator{
        &lender_, PoolLender::allocate, PoolLender::release, {"Krait"}};
    cudss::call("cudssSetDeviceMemHandler", handle, &allocator);
    cudss::use_threads(handle);

    objects_->settings = create("cudssConfigCreate", "cudssConfigDestroy");
    set(cudss::Setting::deterministic, kind_.is_repeatable ? 1 : 0);
    void* factors = nullptr;
    cudss::call("cudssDataCreate", handle, &factors);
    objects_->factors = Object(
        factors, [handle](void* made) { cudss::try_call("cudssDataDestroy", handle, made); });
  }

  void describe_matrix() {
    const SparseRows<T> a = matrix_->rows();
    const std::int64_t n = a.rows;
    objects_->matrix = create(
        "cudssMatrixCreateCsr", "cudssMatrixDestroy", n, n,
        std::int64_t{matrix_->pattern().entries()}, a.begins, static_cast<const void*>(nullptr),
        a.columns, a.values, cudss::Scalar::integer_32, cudss::Scalar::integer_32, scalar, type(),
        kind_.symmetry == Symmetry::none ? cudss::Part::whole : cudss::Part::lower,
        cudss::from_zero);
    // Only a solve looks at their entries.
    for (Object* vector : {&objects_->b, &objects_->x}) {
      *vector = create("cudssMatrixCreateDn", "cudssMatrixDestroy", n, std::int64_t{1}, n, a.values,
                       scalar, cudss::by_columns);
    }
  }

  /// Returns whether all pivots were fit for use.
  bool factor_once() {
    bool is_clean = false;
    on_stream([&] {
      cudss::call("cudssMatrixSetValues", objects_->matrix.get(), reading(matrix_->values()));
      execute(cudss::Phase::factorization);
      is_clean = ask<int>(cudss::Fact::first_bad_pivot) == 0 &&
                 ask<int>(cudss::Fact::replaced_pivots) == 0;
    });
    lender_.device->profiler().add({.flops = flops_of<T>(flops_)});
    return is_clean;
  }

  void analyse_as(bool is_definite) {
    is_definite_ = is_definite;
    on_stream([&] {
      objects_.reset();
      open();
      describe_matrix();
      execute(cudss::Phase::analysis);
      entries_ = static_cast<double>(ask<std::int64_t>(cudss::Fact::factor_entries));
      flops_ = static_cast<double>(ask<std::int64_t>(cudss::Fact::flops));
      const auto wanted = static_cast<double>(
          ask<std::array<std::int64_t, 16>>(cudss::Fact::memory_estimates)[cudss::peak_on_device]);
      const auto free = static_cast<double>(lender_.device->free_bytes());
      if (wanted <= free) return;
      fail(Error::Kind::out_of_memory,
           "out of device memory: the sparse factors need about {}, and {} are free. Use an "
           "iterative solver, or -pc_factor_mat_solver_type mumps",
           readable_bytes(wanted), readable_bytes(free));
    });
  }

  PoolLender lender_;
  FactorKind kind_;
  const SparseMatrix<T>* matrix_ = nullptr;
  bool is_definite_ = false;
  std::unique_ptr<Objects> objects_;
  double entries_ = 0;
  double flops_ = 0;
};

}  // namespace

std::optional<Unavailable> why_no_cudss() {
  if (cudss::library() != nullptr) return std::nullopt;
  Unavailable unavailable = Unavailable::of(cudss::library());
  if (unavailable.is_installed) return unavailable;
  static const bool has_older = !SharedLibrary("libcudss.so.0", Error::Kind::device).is_absent();
  if (!has_older) return unavailable;
  return Unavailable{.why = "version 0.x is installed, but Krait needs 1.x: " + unavailable.why,
                     .is_installed = true};
}

template <class T>
std::unique_ptr<SparseFactors<T>> make_cudss(Device& device, FactorKind kind) {
  return std::make_unique<Cudss<T>>(device, kind);
}

KRAIT_INSTANTIATE_FUNCTION(make_cudss)

}  // namespace krait::detail

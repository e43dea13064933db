// Preconditioners and methods that are written in C, in the form of the C++ classes.

#include <exception>
#include <utility>

#include "bindings/c/handles.hpp"
#include "matrix/matrix_base.hpp"

// NOLINTBEGIN(readability-identifier-naming): these are the C API's names
struct krait_options {
  const krait::Options* options;
  std::list<std::string> texts = {};
  std::exception_ptr failure = {};
};

struct krait_iteration {
  template <class T>
  struct Of {
    krait::KrylovIteration<T>* iteration;
    krait::Vector<T>* x;
  };

  krait::detail::c::ForAnyScalar<Of> typed;
  krait_memory memory;
  std::exception_ptr failure = {};
};
// NOLINTEND(readability-identifier-naming)

namespace krait::detail::c {
namespace {

/// As run(), and keeps the exception, which says more than the status that the callback returns.
template <class Handle, class Work>
krait_status run_for_callback(Handle* handle, const Work& work) {
  return run([&] {
    Handle& own = required(handle, "handle");
    try {
      work(own);
    } catch (...) {
      own.failure = std::current_exception();
      throw;
    }
  });
}

/// One instance of a program's type, from `create` to `destroy`.
template <class Type>
class Instance {
 public:
  Instance(const Type& given, std::string lines, const RowLayout& layout, const Options& options)
      : type(given), description(std::move(lines)) {
    krait_options handle{&options};
    void* made = type.user;
    const int status =
        type.create != nullptr ? type.create(&handle, layout.local_size(), type.user, &made) : 0;
    if (status == 0) {
      state.reset(made, [destroy = type.destroy](void* own) {
        if (destroy != nullptr) destroy(own);
      });
    }
    if (handle.failure) std::rethrow_exception(handle.failure);
    check_callback(layout, status, "create function");
  }

  Type type;
  std::string description;
  std::shared_ptr<void> state;
};

template <class T>
class CPreconditioner final : public Preconditioner<T> {
 public:
  CPreconditioner(const Shape& shape, Instance<krait_preconditioner_type> instance)
      : Preconditioner<T>(shape), instance_(std::move(instance)) {}

  void set_up(const Matrix<T>& matrix) override {
    if (instance_.type.set_up == nullptr) return;
    if (!matrix_) {
      matrix_ =
          std::make_unique<krait_matrix>(krait_matrix::Of<T>{base_of(matrix).shared_from_this()});
    }
    check_callback(this->shape().rows, instance_.type.set_up(matrix_.get(), instance_.state.get()),
                   "set_up function");
  }

  void apply(const Vector<T>& x, Vector<T>& y) const override {
    const Memory side = side_of(instance_.type.memory);
    const int status =
        instance_.type.apply(x.read(side).data(), y.write(side).data(), instance_.state.get());
    check_callback(x.layout(), status, "preconditioner");
  }

  std::string description() const override { return instance_.description; }

 private:
  std::unique_ptr<krait_matrix> matrix_;  // first, so that `destroy` may still use it
  Instance<krait_preconditioner_type> instance_;
};

template <class T>
class CMethod final : public KrylovMethod<T> {
 public:
  CMethod(const Shape& /*shape*/, Instance<krait_method_type> instance)
      : instance_(std::move(instance)) {}

  void solve(KrylovIteration<T>& iteration, const Vector<T>& b, Vector<T>& x) override {
    const Memory side = side_of(instance_.type.memory);
    krait_iteration handle{krait_iteration::Of<T>{&iteration, &x}, instance_.type.memory};
    T* entries = x.update(side).data();  // no view stays open, since a monitor may read x
    const int status =
        instance_.type.solve(&handle, b.read(side).data(), entries, instance_.state.get());
    x.write(side);
    if (handle.failure) std::rethrow_exception(handle.failure);
    check_callback(x.layout(), status, "method");
  }

  bool tests_preconditioned_norm() const override {
    return instance_.type.tests_preconditioned_norm != 0;
  }
  std::string description() const override { return instance_.description; }

 private:
  Instance<krait_method_type> instance_;
};

template <class Made, class Type>
auto factory_of(const Type& type) {
  side_of(type.memory);
  return [type, lines = std::string(text_or_none(type.description))](const Shape& shape,
                                                                     const Options& options) {
    return std::make_unique<Made>(shape, Instance(type, lines, shape.rows, options));
  };
}

template <class Work>
krait_status with_iteration(krait_iteration* iteration, const Work& work) {
  return run_for_callback(iteration, [&](krait_iteration& own) { std::visit(work, own.typed); });
}

/// Sets `value` to what `read` finds. `read` runs only if neither `name` nor `value` is null.
template <class Value, class Read>
krait_status read_option(krait_options* options, const char* name, Value* value, const Read& read) {
  return run_for_callback(options, [&](krait_options& own) {
    Value& place = required(value, "value");
    required(name, "option's name");
    place = read(*own.options);
  });
}

}  // namespace
}  // namespace krait::detail::c

using namespace krait::detail::c;

krait_status krait_options_flag(krait_options* options, const char* name, const char* help,
                                int* value) {
  return read_option(options, name, value, [&](const krait::Options& all) {
    return all.flag(name, *value != 0, text_or_none(help)) ? 1 : 0;
  });
}

krait_status krait_options_integer(krait_options* options, const char* name, const char* help,
                                   int* value) {
  return read_option(options, name, value, [&](const krait::Options& all) {
    return all.integer(name, *value, text_or_none(help));
  });
}

krait_status krait_options_real(krait_options* options, const char* name, const char* help,
                                double* value) {
  return read_option(options, name, value, [&](const krait::Options& all) {
    return all.real(name, *value, text_or_none(help));
  });
}

krait_status krait_options_text(krait_options* options, const char* name, const char* help,
                                const char** value) {
  return read_option(options, name, value, [&](const krait::Options& all) {
    options->texts.push_back(all.text(name, text_or_none(*value), text_or_none(help)));
    return options->texts.back().c_str();
  });
}

krait_status krait_register_preconditioner(krait_context* context, const char* name,
                                           const krait_preconditioner_type* type) {
  return run([&] {
    const krait_preconditioner_type& given = required(type, "type");
    if (given.apply == nullptr) krait::detail::reject("a preconditioner needs an apply function");
    with_scalar<void>(given.scalar_type, [&]<class T>(T) {
      required(context, "context")
          .context.register_preconditioner<T>(text_or_none(name),
                                              factory_of<CPreconditioner<T>>(given));
    });
  });
}

krait_status krait_register_method(krait_context* context, const char* name,
                                   const krait_method_type* type) {
  return run([&] {
    const krait_method_type& given = required(type, "type");
    if (given.solve == nullptr) krait::detail::reject("a method needs a solve function");
    with_scalar<void>(given.scalar_type, [&]<class T>(T) {
      required(context, "context")
          .context.register_method<T>(text_or_none(name), factory_of<CMethod<T>>(given));
    });
  });
}

krait_status krait_iteration_multiply(krait_iteration* iteration, const void* x, void* y) {
  return with_iteration(iteration, [&]<class T>(const krait_iteration::Of<T>& own) -> void {
    const krait::Matrix<T>& a = own.iteration->matrix();
    apply_to_arrays<T>(a.shape(), x, y, iteration->memory,
                       [&](const auto& from, auto& to) { a.apply(from, to); });
  });
}

krait_status krait_iteration_precondition(krait_iteration* iteration, const void* r, void* z) {
  return with_iteration(iteration, [&]<class T>(const krait_iteration::Of<T>& own) -> void {
    apply_to_arrays<T>(own.x->layout(), r, z, iteration->memory,
                       [&](const auto& from, auto& to) { own.iteration->precondition(from, to); });
  });
}

krait_status krait_iteration_dot(krait_iteration* iteration, const void* x, const void* y,
                                 void* dot) {
  return with_iteration(iteration, [&]<class T>(const krait_iteration::Of<T>& own) -> void {
    const auto vector = [&](const void* entries) {
      return wrap(own.x->layout(), static_cast<const T*>(entries), iteration->memory);
    };
    required(static_cast<T*>(dot), "dot product") = vector(x).dot(vector(y));
  });
}

krait_status krait_iteration_test(krait_iteration* iteration, double residual_norm,
                                  int* keep_going) {
  if (keep_going != nullptr) *keep_going = 0;
  return with_iteration(iteration, [&](const auto& own) -> void {
    own.x->write(side_of(iteration->memory));  // says that the method has changed it there
    required(keep_going, "answer's place") = own.iteration->keep_going(residual_norm) ? 1 : 0;
  });
}

krait_status krait_iteration_fail(krait_iteration* iteration, krait_reason reason) {
  return with_iteration(iteration, [&](const auto& own) -> void {
    own.iteration->fail(static_cast<krait::LinearReason>(reason));
  });
}

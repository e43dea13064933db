#pragma once

// All that a request's files hold.

#include <optional>
#include <string>
#include <utility>

#include "files/operators.hpp"
#include "request.hpp"

template <class T>
class System {
 public:
  System(const krait::Context& context, const Request& request, const Survey& survey)
      : operators(context, request, survey),
        null_space(operators.space_in("-null_space", request.null_space)),
        context_(&context),
        request_(&request),
        survey_(&survey) {}

  /// Fills b and x.
  void read_vectors() {
    // Without -b, a PETSc file's vectors may be anything.
    const krait::FileContents& own = survey_->of(request_->matrix);
    const std::string own_file = vectors_with(request_->matrix);
    const bool has_own =
        own_file != request_->matrix || (own.vectors_after_matrix > 0 && !own.is_petsc_binary);
    const bool takes_own = request_->rhs.empty() && has_own;
    const std::string& file = takes_own ? own_file : request_->rhs;
    if (!file.empty()) b = krait::read_vectors<T>(layout_of_b(), file);
    if (b.empty() && !request_->rhs.empty()) refuse(fmt::format("-b: {} holds no vector", file));
    if (takes_own && !b.empty()) context_->print_line("Right-hand side: that of the matrix's file");
    if (b.empty()) b.push_back(product_with_ones());
    const bool takes_stored_guess = read_guesses(file);

    const std::string& source = file.empty() ? request_->matrix : file;
    const krait::GlobalIndex unused = survey_->of(source).vectors_after_matrix -
                                      (file.empty() ? 0 : std::ssize(b)) -
                                      (takes_stored_guess ? 1 : 0);
    if (unused <= 0) return;
    warn(*context_,
         fmt::format("{} vector{} of {} {} not used{}", unused, unused == 1 ? "" : "s", source,
                     unused == 1 ? "was" : "were",
                     file.empty() ? ". To solve for the first, give that file as -b too" : ""));
  }

  Operators<T> operators;
  Vectors<T> null_space;
  Vectors<T> b;
  Vectors<T> x;

 private:
  const krait::RowLayout& layout_of_b() const {
    return request_->transposed ? operators.columns() : operators.rows();
  }
  const krait::RowLayout& layout_of_x() const {
    return request_->transposed ? operators.rows() : operators.columns();
  }

  krait::Vector<T> product_with_ones() const {
    const krait::Vector ones(layout_of_x(), T{1});
    krait::Vector<T> product(layout_of_b());
    const krait::CsrMatrix<T>& matrix = operators.matrix;
    request_->transposed ? matrix.apply_transpose(ones, product) : matrix.apply(ones, product);
    return product;
  }

  /// Returns whether the solve starts from a guess that comes with the right-hand side.
  bool read_guesses(const std::string& rhs_file) {
    const bool is_named = !request_->guess.empty();
    const std::string& file = is_named ? request_->guess : rhs_file;
    const krait::FileContents& contents = survey_->of(file.empty() ? request_->rhs : file);
    const bool wants_one =
        is_named || context_->options().flag("-ksp_initial_guess_nonzero", false, "");
    auto stored = wants_one && contents.vectors_after_matrix > 1
                      ? krait::read_first_guess<T>(layout_of_x(), file)
                      : std::nullopt;
    if (stored) {
      x.push_back(std::move(*stored));
    } else if (is_named && contents.vectors_after_matrix > 0 && !contents.is_petsc_binary) {
      refuse(fmt::format("-x0: {} holds a system, but not one first guess for it", file));
    } else if (is_named) {
      x = krait::read_vectors<T>(layout_of_x(), file);
    } else {
      x.resize(b.size(), krait::Vector<T>(layout_of_x()));
    }
    if (x.size() != b.size()) {
      refuse(fmt::format("-x0: {} holds {} vectors, for {} right-hand sides", file, x.size(),
                         b.size()));
    }
    return stored && file == (rhs_file.empty() ? request_->matrix : rhs_file);
  }

  const krait::Context* context_;
  const Request* request_;
  const Survey* survey_;
};

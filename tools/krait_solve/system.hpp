#pragma once

// All that a request's files hold.

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "../precision.hpp"
#include "request.hpp"

template <class T>
using Vectors = std::vector<krait::Vector<T>>;

/// What each file holds, as far as that can be seen before it is read. A pipe can't be looked at.
class Survey {
 public:
  Survey(const krait::Context& context, const Request& request) {
    for (const std::string& file :
         {request.matrix, request.rhs.empty() ? vectors_with(request.matrix) : "", request.rhs,
          request.guess, request.to_precondition, request.null_space, request.near_null_space}) {
      if (contents_.contains(file)) continue;
      const bool can_look = file == "-" || std::filesystem::is_regular_file(file);
      contents_[file] = can_look ? krait::inspect_file(context, file) : krait::FileContents();
      is_complex_ = is_complex_ || contents_[file].is_complex;
    }
  }

  bool is_complex() const { return is_complex_; }
  const krait::FileContents& of(const std::string& file) const { return contents_.at(file); }

 private:
  std::map<std::string, krait::FileContents> contents_;
  bool is_complex_ = false;
};

/// The same matrix, with its rows in other blocks and so perhaps on other ranks.
template <class T>
krait::CsrMatrix<T> in_layout(const krait::RowLayout& layout, const krait::CsrMatrix<T>& matrix) {
  const auto offsets = matrix.read_offsets();
  const auto stored_columns = matrix.read_columns();
  const auto values = matrix.read_values();
  std::vector<krait::GlobalIndex> rows;
  std::vector<krait::GlobalIndex> columns;
  for (krait::Index row = 0; row < matrix.shape().rows.local_size(); ++row) {
    rows.resize(offsets[row + 1], matrix.shape().rows.first_row() + row);
  }
  columns.reserve(rows.size());
  for (const krait::Index column : stored_columns) columns.push_back(matrix.global_column(column));
  return krait::CsrMatrix<T>::from_coo(layout, rows, columns, {values.data(), values.size()});
}

template <class T>
class System {
 public:
  System(const krait::Context& context, const Request& request, const Survey& survey)
      : matrix(krait::read_matrix<T>(context, request.matrix)),
        context_(&context),
        request_(&request),
        survey_(&survey) {
    Vectors<T> modes;
    if (!request.coordinates.empty() && !has_mesh()) modes = modes_from_coordinates();
    if (!request.near_null_space.empty())
      modes = space_in("-near_null_space", request.near_null_space);
    if (!request.null_space.empty()) null_space = space_in("-null_space", request.null_space);
    if (!request.to_precondition.empty()) {
      to_precondition = krait::read_matrix_like<T>(
          rows().size() == columns().size() ? matrix.shape() : krait::Shape(columns()),
          request.to_precondition);
    }
    if (modes.empty()) return;
    // -pc_type auto may precondition from A, though another matrix was given.
    if (rows().size() == columns().size() || !to_precondition) matrix.set_near_null_space(modes);
    if (to_precondition) to_precondition->set_near_null_space(modes);
  }

  /// Reads the mesh's operators and the fields, and hands the solver all but the system itself.
  void attach_to(krait::LinearSolver<T>& solver) const {
    if (to_precondition) solver.set_preconditioner_matrix(*to_precondition);
    solver.set_null_space(null_space);
    if (!request_->gradient.empty())
      solver.set_discrete_gradient(krait::read_matrix<T>(*context_, request_->gradient));
    if (!request_->curl.empty())
      solver.set_discrete_curl(krait::read_matrix<T>(*context_, request_->curl));
    if (!request_->coordinates.empty() && has_mesh())
      solver.set_coordinates(krait::read_coordinates<T>(*context_, request_->coordinates));
    if (!request_->fields.empty()) solver.set_fields(fields_in(request_->fields));
  }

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

  krait::CsrMatrix<T> matrix;
  std::optional<krait::CsrMatrix<T>> to_precondition;
  Vectors<T> null_space;
  Vectors<T> b;
  Vectors<T> x;

 private:
  const krait::RowLayout& rows() const { return matrix.shape().rows; }
  const krait::RowLayout& columns() const { return matrix.shape().columns; }
  const krait::RowLayout& layout_of_b() const { return request_->transposed ? columns() : rows(); }
  const krait::RowLayout& layout_of_x() const { return request_->transposed ? rows() : columns(); }

  bool has_mesh() const { return !request_->gradient.empty() || !request_->curl.empty(); }

  std::vector<krait::Field> fields_in(const std::string& file) const {
    const Vectors<double> numbers = krait::read_vectors<double>(columns(), file);
    if (numbers.size() != 1)
      refuse(fmt::format("-fields: {} must hold one number for each row", file));
    std::map<double, std::vector<krait::GlobalIndex>> rows_of;
    for (krait::GlobalIndex row = columns().first_row();
         const double number : numbers.front().read())
      rows_of[number >= 0 ? number : -1].push_back(row++);  // NaN is no key
    std::vector<krait::Field> fields;
    for (krait::GlobalIndex left = columns().size(); left > 0;) {
      const krait::IndexSet field(columns(), rows_of[static_cast<double>(fields.size())]);
      if (field.layout().size() == 0) {
        refuse(
            fmt::format("-fields: no row of {} has field {}, but {} have some other number. Count "
                        "the fields from 0, without gaps",
                        file, fields.size(), left));
      }
      left -= field.layout().size();
      fields.push_back({"", field});
    }
    return fields;
  }

  krait::Vector<T> product_with_ones() const {
    const krait::Vector ones(layout_of_x(), T{1});
    krait::Vector<T> product(layout_of_b());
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

  Vectors<T> space_in(const char* option, const std::string& file) const {
    if (survey_->of(file).vectors_after_matrix > 0)
      refuse(fmt::format("{}: {} holds a whole system, and must hold only vectors", option, file));
    Vectors<T> vectors = krait::read_vectors<T>(columns(), file);
    if (vectors.empty()) refuse(fmt::format("{}: {} holds no vector", option, file));
    return vectors;
  }

  /// A matrix with no block size gets that of the nodes.
  Vectors<T> modes_from_coordinates() {
    const krait::Vector coordinates = krait::read_coordinates<T>(*context_, request_->coordinates);
    const int axes = coordinates.layout().block_size();
    const krait::GlobalIndex nodes = coordinates.layout().size() / axes;
    const krait::GlobalIndex unknowns = nodes > 0 ? rows().size() / nodes : 0;
    const int block_size = rows().block_size();
    if (nodes * unknowns != rows().size() || (block_size > 1 && block_size != unknowns)) {
      refuse(fmt::format("-coordinates: {} has {} nodes, but the matrix has {} rows{}",
                         request_->coordinates, nodes, rows().size(),
                         block_size > 1 ? fmt::format(" in blocks of {}", block_size)
                                        : ", which is no multiple of that"));
    }
    if (unknowns > block_size && matrix.shape().columns.size() == rows().size()) {
      matrix =
          in_layout(krait::RowLayout(*context_, rows().size(), static_cast<int>(unknowns)), matrix);
    }
    if (!request_->near_null_space.empty()) {
      warn(*context_, "-near_null_space takes the place of the rigid body modes of -coordinates");
    } else if (unknowns == axes && axes > 1) {
      return krait::rigid_body_modes(coordinates);
    } else {
      warn(*context_,
           fmt::format("-coordinates gives no rigid body modes: they need a displacement along "
                       "each of 2 or 3 axes, and here a node has {} unknown{} and {} coordinate{}",
                       unknowns, unknowns == 1 ? "" : "s", axes, axes == 1 ? "" : "s"));
    }
    return {};
  }

  const krait::Context* context_;
  const Request* request_;
  const Survey* survey_;
};

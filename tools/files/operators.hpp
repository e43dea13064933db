#pragma once

// Reading A, and what a preconditioner needs besides.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "../precision.hpp"
#include "names.hpp"
#include "survey.hpp"

template <class T>
using Vectors = std::vector<krait::Vector<T>>;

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
class Operators {
 public:
  Operators(const krait::Context& context, const MatrixRequest& request, const Survey& survey)
      : matrix(krait::read_matrix<T>(context, request.matrix)),
        context_(&context),
        request_(&request),
        survey_(&survey) {
    Vectors<T> modes;
    if (!request.coordinates.empty() && !has_mesh()) modes = modes_from_coordinates();
    if (!request.near_null_space.empty())
      modes = space_in("-near_null_space", request.near_null_space);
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

  /// Reads the mesh's operators and the fields, and hands the solver all but A itself.
  void attach_to(krait::LinearSolver<T>& solver) const {
    if (to_precondition) solver.set_preconditioner_matrix(*to_precondition);
    if (!request_->gradient.empty())
      solver.set_discrete_gradient(krait::read_matrix<T>(*context_, request_->gradient));
    if (!request_->curl.empty())
      solver.set_discrete_curl(krait::read_matrix<T>(*context_, request_->curl));
    if (!request_->coordinates.empty() && has_mesh())
      solver.set_coordinates(krait::read_coordinates<T>(*context_, request_->coordinates));
    if (!request_->fields.empty()) solver.set_fields(fields_in(request_->fields));
  }

  /// The vectors of an option's file, or none if it names no file.
  Vectors<T> space_in(const char* option, const std::string& file) const {
    if (file.empty()) return {};
    if (survey_->of(file).vectors_after_matrix > 0)
      refuse(fmt::format("{}: {} holds a whole system, and must hold only vectors", option, file));
    Vectors<T> vectors = krait::read_vectors<T>(columns(), file);
    if (vectors.empty()) refuse(fmt::format("{}: {} holds no vector", option, file));
    return vectors;
  }

  void show_size() const {
    context_->print_line(fmt::format("Matrix:        {} x {}, {} entries", rows().size(),
                                     columns().size(), matrix.entries()));
  }

  const krait::RowLayout& rows() const { return matrix.shape().rows; }
  const krait::RowLayout& columns() const { return matrix.shape().columns; }

  krait::CsrMatrix<T> matrix;
  std::optional<krait::CsrMatrix<T>> to_precondition;

 private:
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
  const MatrixRequest* request_;
  const Survey* survey_;
};

#include "support/reference.hpp"

#include <map>
#include <numeric>

namespace krait::test {

std::vector<double> Random::reals(int count) {
  std::vector<double> values(count);
  for (double& value : values) value = real();
  return values;
}

void Triplets::add(int row, int column, double value) {
  rows.push_back(row);
  columns.push_back(column);
  values.push_back(value);
}

std::vector<double> Triplets::times(const std::vector<double>& x) const {
  std::vector<double> y(height);
  for (std::size_t p = 0; p < values.size(); ++p) y[rows[p]] += values[p] * x[columns[p]];
  return y;
}

double Triplets::relative_residual(const std::vector<double>& b,
                                   const std::vector<double>& x) const {
  std::vector<double> residual = times(x);
  for (int i = 0; i < height; ++i) residual[i] -= b[i];
  return norm_of(residual) / norm_of(b);
}

std::vector<double> Triplets::ilu_solve(std::vector<double> x) const {
  std::vector<std::map<int, double>> lu(height);
  for (std::size_t p = 0; p < values.size(); ++p) lu[rows[p]][columns[p]] += values[p];
  for (int i = 0; i < height; ++i) {
    for (auto& [k, multiplier] : lu[i]) {
      if (k >= i) break;
      multiplier /= lu[k][k];
      x[i] -= multiplier * x[k];
      for (const auto& [j, u] : lu[k]) {
        if (j > k && lu[i].contains(j)) lu[i][j] -= multiplier * u;
      }
    }
  }
  for (int i = height - 1; i >= 0; --i) {
    for (const auto& [j, u] : lu[i]) x[i] -= j > i ? u * x[j] : 0;
    x[i] /= lu[i][i];
  }
  return x;
}

double norm_of(const std::vector<double>& x) {
  return std::sqrt(std::inner_product(x.begin(), x.end(), x.begin(), 0.0));
}

Triplets dense(const std::vector<std::vector<double>>& rows) {
  Triplets matrix{.height = static_cast<int>(rows.size()),
                  .width = static_cast<int>(rows.front().size())};
  for (int i = 0; i < matrix.height; ++i) {
    for (int j = 0; j < matrix.width; ++j) {
      if (rows[i][j] != 0) matrix.add(i, j, rows[i][j]);
    }
  }
  return matrix;
}

Triplets tridiagonal(int order, double below, double diagonal, double above) {
  Triplets matrix{.height = order, .width = order};
  for (int i = 0; i < order; ++i) {
    if (i > 0) matrix.add(i, i - 1, below);
    matrix.add(i, i, diagonal);
    if (i + 1 < order) matrix.add(i, i + 1, above);
  }
  return matrix;
}

Triplets convection_diffusion(int side, double wind) {
  Triplets matrix{.height = side * side, .width = side * side};
  for (int p = 0; p < matrix.height; ++p) {
    if (p >= side) matrix.add(p, p - side, -1);
    if (p % side > 0) matrix.add(p, p - 1, -1 - wind);
    matrix.add(p, p, 4 + wind);
    if (p % side < side - 1) matrix.add(p, p + 1, -1);
    if (p + side < matrix.height) matrix.add(p, p + side, -1);
  }
  return matrix;
}

Triplets free_chain(int order) {
  Triplets matrix = tridiagonal(order);
  matrix.add(0, 0, -1);
  matrix.add(order - 1, order - 1, -1);
  return matrix;
}

Triplets free_grid(int side) {
  Triplets a{.height = side * side, .width = side * side};
  for (int i = 0; i < a.height; ++i) {
    for (const int j : {i % side > 0 ? i - 1 : -1, i - side}) {
      if (j < 0) continue;
      a.add(i, i, 1);
      a.add(j, j, 1);
      a.add(i, j, -1);
      a.add(j, i, -1);
    }
  }
  return a;
}

std::vector<double> sines(int count, double factor) {
  std::vector<double> values(count);
  for (int i = 0; i < count; ++i) values[i] = factor * std::sin(i + 1);
  return values;
}

Triplets random_matrix(Random& random, int height, int width, int longest) {
  Triplets matrix{.height = height, .width = width};
  for (int row = height - 1; row >= 0; --row) {
    for (int length = random.below(longest + 1); length > 0; --length) {
      const int column = random.below(width);
      matrix.add(row, column, random.below(10) == 0 ? 0 : random.real());
    }
  }
  return matrix;
}

Triplets random_dominant_matrix(Random& random, int order, int longest) {
  Triplets matrix = random_matrix(random, order, order, longest);
  for (int i = 0; i < order; ++i) matrix.add(i, i, longest + 2 + random.real());
  return matrix;
}

}  // namespace krait::test

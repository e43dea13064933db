#pragma once

// Eigenpairs as a table, and in files.

#include <algorithm>
#include <filesystem>
#include <iterator>
#include <limits>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "files/outputs.hpp"

template <class T>
using Pairs = std::vector<krait::EigenPair<T>>;

template <class T>
bool has_complex_value(const Pairs<T>& pairs) {
  return std::ranges::any_of(pairs, [](const auto& pair) { return pair.value.imag() != 0; });
}

template <class T>
void show_table(const krait::Context& context, const Pairs<T>& pairs) {
  if (pairs.empty()) return;
  constexpr int digits = std::numeric_limits<krait::Real<T>>::digits10;
  constexpr int width = digits + 9;
  const bool is_complex = has_complex_value(pairs);
  const auto show_row = [&](const auto& number, const std::string& real,
                            const std::string& imaginary, const std::string& error) {
    context.print_line(fmt::format("{:>6}{:>{}}{:>{}}{:>12}", number, real, width,
                                   is_complex ? imaginary : "", is_complex ? width : 0, error));
  };
  const auto part = [&](double number) { return fmt::format("{:.{}e}", number, digits); };
  show_row("Pair", is_complex ? "Real part" : "Eigenvalue", "Imaginary part", "Error");
  for (int number = 0; const krait::EigenPair<T>& pair : pairs) {
    show_row(++number, part(pair.value.real()), part(pair.value.imag()),
             fmt::format("{:.3e}", pair.error));
  }
}

/// Writes one column, of the scalar `S`.
template <class S, class T>
void write_values(const krait::Context& context, const std::filesystem::path& path,
                  const Pairs<T>& pairs) {
  krait::Vector<S> values(krait::RowLayout(context, std::ssize(pairs)));
  for (krait::GlobalIndex row = values.layout().first_row(); S& entry : values.write()) {
    const krait::Complex<double> value = pairs[row++].value;
    if constexpr (std::is_floating_point_v<S>) {
      entry = value.real();
    } else {
      entry = value;
    }
  }
  write(path, values);
}

/// The eigenvector of a real matrix, with its two parts joined.
template <class R>
krait::Vector<krait::Complex<R>> complex_vector_of(const krait::EigenPair<R>& pair) {
  const krait::Vector<R> zero(pair.vector.layout());
  const krait::Vector<R>& imaginary = pair.imaginary_part ? *pair.imaginary_part : zero;
  krait::Vector<krait::Complex<R>> joined(zero.layout());
  std::ranges::transform(pair.vector.read(), imaginary.read(), joined.write().data(),
                         [](R real, R imag) { return krait::Complex<R>(real, imag); });
  return joined;
}

/// Both files are complex if the scalar or an eigenvalue is.
template <class T>
void write_pairs(const krait::Context& context, const std::filesystem::path& vectors_file,
                 const std::filesystem::path& values_file, Pairs<T> pairs) {
  const auto write_as = [&]<class S>(S, const auto& vector_of) {
    write_values<S>(context, values_file, pairs);
    if (vectors_file.empty()) return;
    std::vector<decltype(vector_of(pairs[0]))> vectors;
    std::ranges::transform(pairs, std::back_inserter(vectors), vector_of);
    write(vectors_file, vectors);
  };
  const auto as_it_is = [](krait::EigenPair<T>& pair) { return std::move(pair.vector); };

  if constexpr (!std::is_floating_point_v<T>) {
    write_as(krait::Complex<double>{}, as_it_is);
  } else if (!has_complex_value(pairs)) {
    write_as(double{}, as_it_is);
  } else if constexpr (KRAIT_WITH_COMPLEX != 0) {
    write_as(krait::Complex<double>{}, complex_vector_of<T>);
  } else {
    refuse(
        "some eigenvalues are complex, and this Krait writes no complex files: build it with "
        "-DKRAIT_COMPLEX=ON");
  }
}

#include "io/vtk.hpp"

#include <iterator>
#include <string_view>

#include <fmt/format.h>

#include "core/scalar.hpp"
#include "core/text.hpp"
#include "io/shared_file.hpp"

namespace krait::detail {
namespace {

/// For an attribute in double quotes. XML has no way to write a control character, U+FFFE or
/// U+FFFF.
std::string escaped(std::string_view text) {
  std::string safe;
  for (const char letter : as_utf8(text)) {
    if (std::string_view("&<>\"").find(letter) != std::string_view::npos) {
      safe += fmt::format("&#{};", static_cast<int>(letter));
    } else {
      safe += static_cast<unsigned char>(letter) < ' ' ? ' ' : letter;
    }
    if (safe.ends_with("\xEF\xBF\xBE") || safe.ends_with("\xEF\xBF\xBF")) safe.back() = '\xBD';
  }
  return safe;
}

void write_array(SharedFile& file, std::string_view attribute, const RowSource& source,
                 const Format& format) {
  file.write(fmt::format("<DataArray type=\"Float64\" {} format=\"ascii\">\n", attribute));
  file.write_rows(source, format);
  file.write("</DataArray>\n");
}

}  // namespace

template <class T>
void write_vtk(const std::filesystem::path& path, const RowLayout& layout, const Vector<T>& vector,
               const std::vector<std::string>& names) {
  const int fields = state_of(layout).block_size;
  const std::array<int, 3> size = state_of(layout).grid_size;
  SharedFile::create(layout, path, "VecView", [&](SharedFile& file) {
    const View<const T> values = vector.read();
    const auto field = [&](int f) {
      return [&, f](Index i, std::vector<Entry>& entries) {
        if (i % fields == f) entries.push_back({natural_row(layout, i), 0, values[i]});
      };
    };

    file.write(fmt::format(R"(<?xml version="1.0" encoding="UTF-8"?>
<VTKFile type="StructuredGrid" version="1.0">
<StructuredGrid WholeExtent="0 {0} 0 {1} 0 {2}">
<Piece Extent="0 {0} 0 {1} 0 {2}">
<Points>
)",
                           size[0] - 1, size[1] - 1, size[2] - 1));
    write_array(file, "NumberOfComponents=\"3\"", field(0),
                [&](const Entry& entry, std::string& text) {
                  GlobalIndex point = entry.row / fields;
                  for (const int points : size) {
                    fmt::format_to(std::back_inserter(text), "{} ",
                                   static_cast<double>(point % points) / std::max(points - 1, 1));
                    point /= points;
                  }
                  text.back() = '\n';
                });
    file.write("</Points>\n<PointData>\n");
    for (int f = 0; f < fields; ++f) {
      const std::string name = names.empty() ? fmt::format("field{}", f) : escaped(names[f]);
      write_array(file, fmt::format("Name=\"{}\"", name), field(f),
                  [](const Entry& entry, std::string& text) {
                    fmt::format_to(std::back_inserter(text), "{}\n", entry.value.real());
                  });
    }
    file.write("</PointData>\n</Piece>\n</StructuredGrid>\n</VTKFile>\n");
  });
}

#define KRAIT_INSTANTIATE(T)                                                                \
  template void write_vtk(const std::filesystem::path&, const RowLayout&, const Vector<T>&, \
                          const std::vector<std::string>&);
KRAIT_FOR_EACH_REAL(KRAIT_INSTANTIATE)

}  // namespace krait::detail

#include "io/vtk.hpp"

#include <iterator>
#include <sstream>
#include <string_view>
#include <utility>

#include <fmt/format.h>
#include <pugixml.hpp>

#include "core/scalar.hpp"
#include "io/shared_file.hpp"

namespace krait::detail {
namespace {

constexpr std::string_view array_end = "</DataArray>";

/// The whole file but for its numbers: an empty array of points, and one for each field.
std::string outline(std::array<int, 3> size, int fields, const std::vector<std::string>& names) {
  const std::string extent = fmt::format("0 {} 0 {} 0 {}", size[0] - 1, size[1] - 1, size[2] - 1);
  using Attributes = std::initializer_list<std::pair<const char*, std::string>>;
  const auto add = [](pugi::xml_node parent, const char* name, Attributes attributes = {}) {
    pugi::xml_node child = parent.append_child(name);
    for (const auto& [key, value] : attributes) child.append_attribute(key) = value.c_str();
    return child;
  };

  pugi::xml_document document;  // NOLINT(misc-const-correctness): its nodes change it
  const auto file = add(document, "VTKFile", {{"type", "StructuredGrid"}, {"version", "1.0"}});
  const auto grid = add(file, "StructuredGrid", {{"WholeExtent", extent}});
  const auto piece = add(grid, "Piece", {{"Extent", extent}});
  add(add(piece, "Points"), "DataArray",
      {{"type", "Float64"}, {"NumberOfComponents", "3"}, {"format", "ascii"}});
  const auto data = add(piece, "PointData");
  for (int f = 0; f < fields; ++f) {
    // Decoding a name drops the bytes that are not UTF-8, which no reader would accept.
    const std::string name =
        names.empty() ? fmt::format("field{}", f) : pugi::as_utf8(pugi::as_wide(names[f]));
    add(data, "DataArray", {{"type", "Float64"}, {"Name", name}, {"format", "ascii"}});
  }

  std::ostringstream text;
  text << R"(<?xml version="1.0" encoding="UTF-8"?>)" << '\n';
  document.save(text, "",
                pugi::format_indent | pugi::format_no_declaration |
                    pugi::format_no_empty_element_tags | pugi::format_skip_control_chars);
  return text.str();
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

    // The numbers may not fit one rank's memory, so they are streamed into the outline.
    const std::string xml = outline(size, fields, names);
    std::size_t written = 0;
    const auto fill_next_array = [&](const RowSource& source, const Format& format) {
      const std::size_t end = xml.find(array_end, written + 1);
      file.write(xml.substr(written, end - written) + '\n');
      file.write_rows(source, format);
      written = end;
    };

    fill_next_array(field(0), [&](const Entry& entry, std::string& text) {
      GlobalIndex point = entry.row / fields;
      for (const int points : size) {
        fmt::format_to(std::back_inserter(text), "{} ",
                       static_cast<double>(point % points) / std::max(points - 1, 1));
        point /= points;
      }
      text.back() = '\n';
    });
    for (int f = 0; f < fields; ++f) {
      fill_next_array(field(f), [](const Entry& entry, std::string& text) {
        fmt::format_to(std::back_inserter(text), "{}\n", entry.value.real());
      });
    }
    file.write(xml.substr(written));
  });
}

#define KRAIT_INSTANTIATE(T)                                                                \
  template void write_vtk(const std::filesystem::path&, const RowLayout&, const Vector<T>&, \
                          const std::vector<std::string>&);
KRAIT_FOR_EACH_REAL(KRAIT_INSTANTIATE)

}  // namespace krait::detail

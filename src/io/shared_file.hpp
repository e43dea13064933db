#pragma once

#include <algorithm>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <krait/complex.hpp>

#include "backend/event.hpp"
#include "core/output_file.hpp"
#include "vector/layout.hpp"

namespace krait::detail {

struct Entry {
  GlobalIndex row;
  GlobalIndex column;
  Complex<double> value;
};

/// Adds a local row's entries to a list, with natural numbers.
using RowSource = std::function<void(Index row, std::vector<Entry>& entries)>;

/// Appends what the file has for an entry.
using Format = std::function<void(const Entry& entry, std::string& bytes)>;

/// A file that the first rank writes for all. It holds only a window of rows at a time.
class SharedFile {
 public:
  /// The file appears only if `fill` succeeds on all ranks, which otherwise all throw one error.
  static void create(const RowLayout& layout, const std::filesystem::path& path, const char* event,
                     const std::function<void(SharedFile&)>& fill) {
    const Event timed(device_of(layout), event, Event::whole_scope);
    SharedFile shared(layout);
    shared.ranks().share_errors([&] {
      if (shared.ranks().rank() == 0) shared.file_.emplace(path);
      fill(shared);
      shared.ranks().check_others();
      if (shared.file_) shared.file_->commit();
    });
  }

  void write(std::string_view bytes) {
    if (file_) file_->write(bytes);
  }

  void write_rows(const RowSource& source, const Format& format) {
    constexpr GlobalIndex window = 1 << 16;
    Index next = 0;
    for (GlobalIndex first = 0; first < layout_.size(); first += window) {
      std::vector<Entry> own;
      while (next < layout_.local_size() && natural_row(layout_, next) < first + window)
        source(next++, own);
      ByRank<Entry> to_first;
      to_first[0] = std::move(own);
      std::vector<Entry> all = concatenated(ranks().deliver(std::move(to_first)));
      if (ranks().size() > 1)
        std::ranges::sort(all, {}, [](const Entry& e) { return std::pair(e.row, e.column); });
      std::string bytes;
      for (const Entry& entry : all) format(entry, bytes);
      write(bytes);
    }
  }

 private:
  explicit SharedFile(RowLayout layout) : layout_(std::move(layout)) {}

  Communicator& ranks() const { return *runtime_of(layout_).communicator; }

  RowLayout layout_;
  std::optional<OutputFile> file_;
};

}  // namespace krait::detail

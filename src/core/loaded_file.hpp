#pragma once

#include <link.h>

#include <cstdint>
#include <functional>
#include <span>

namespace krait::detail {

/// A shared library or a program, as it lies in memory.
///
/// Such a file reaches each exported symbol, even its own, through a table of addresses. The loader
/// fills the table with the first definition in the whole process, and has no way to choose another
/// for just a few names.
class LoadedFile {
 public:
  /// The file that holds this function.
  explicit LoadedFile(const void* member);

  bool holds(const void* address) const;

  /// Points the file's references to each name at `definition(name)`, unless that is null.
  void rebind(const std::function<void*(const char* name)>& definition) const;

 private:
  std::uintptr_t dynamic_entry(Elf64_Sxword tag) const;

  template <class Entry>
  const Entry* table(Elf64_Sxword tag) const;

  void overwrite(std::uintptr_t slot, std::uintptr_t value) const;

  std::uintptr_t base_ = 0;
  std::span<const Elf64_Phdr> segments_;
};

}  // namespace krait::detail

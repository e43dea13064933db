#include "core/loaded_file.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <utility>

#include "core/errors.hpp"
#include "core/fork_safe_mutex.hpp"

namespace krait::detail {

// NOLINTBEGIN(performance-no-int-to-ptr): ELF states addresses as integers

LoadedFile::LoadedFile(const void* member) {
  std::pair search(this, member);
  dl_iterate_phdr(
      [](dl_phdr_info* next, std::size_t /*size*/, void* data) {
        const auto [file, address] = *static_cast<decltype(search)*>(data);
        file->base_ = next->dlpi_addr;
        file->segments_ = {next->dlpi_phdr, next->dlpi_phnum};
        return file->holds(address) ? 1 : 0;
      },
      &search);
}

bool LoadedFile::holds(const void* address) const {
  const std::uintptr_t offset = reinterpret_cast<std::uintptr_t>(address) - base_;
  return std::ranges::any_of(segments_, [&](const Elf64_Phdr& segment) {
    return segment.p_type == PT_LOAD && offset - segment.p_vaddr < segment.p_memsz;
  });
}

/// 0 if the file has none.
std::uintptr_t LoadedFile::dynamic_entry(Elf64_Sxword tag) const {
  const auto segment = std::ranges::find(segments_, Elf64_Word{PT_DYNAMIC}, &Elf64_Phdr::p_type);
  const auto* entry = reinterpret_cast<const Elf64_Dyn*>(base_ + segment->p_vaddr);
  while (entry->d_tag != tag && entry->d_tag != DT_NULL) ++entry;
  return entry->d_tag == tag ? entry->d_un.d_val : 0;
}

template <class Entry>
const Entry* LoadedFile::table(Elf64_Sxword tag) const {
  const std::uintptr_t place = dynamic_entry(tag);  // to which some loaders have added the base
  return reinterpret_cast<const Entry*>(place < base_ ? base_ + place : place);
}

void LoadedFile::rebind(const std::function<void*(const char*)>& definition) const {
  const auto* const symbols = table<Elf64_Sym>(DT_SYMTAB);
  const auto* const names = table<char>(DT_STRTAB);
  for (const auto& [start, bytes] :
       {std::pair(DT_RELA, DT_RELASZ), std::pair(DT_JMPREL, DT_PLTRELSZ)}) {
    for (const Elf64_Rela& reference :
         std::span(table<Elf64_Rela>(start), dynamic_entry(bytes) / sizeof(Elf64_Rela))) {
      // A reference to a named symbol is a plain address, unless the symbol is thread-local.
      const Elf64_Sym& symbol = symbols[ELF64_R_SYM(reference.r_info)];
      if (symbol.st_name == 0 || ELF64_ST_TYPE(symbol.st_info) == STT_TLS) continue;
      if (const void* const target = definition(names + symbol.st_name)) {
        overwrite(base_ + reference.r_offset,
                  reinterpret_cast<std::uintptr_t>(target) + reference.r_addend);
      }
    }
  }
}

void LoadedFile::overwrite(std::uintptr_t slot, std::uintptr_t value) const {
  const std::scoped_lock lock(fork_safe_mutex<LoadedFile>());
  auto& entry = *reinterpret_cast<std::uintptr_t*>(slot);
  if (entry == value) return;

  // The loader has made the pages of one segment read-only, but for a last page that it only
  // begins.
  const auto page_bytes = static_cast<std::uintptr_t>(sysconf(_SC_PAGESIZE));
  const auto page_of = [&](std::uintptr_t address) { return address - (address % page_bytes); };
  const bool is_read_only = std::ranges::any_of(segments_, [&](const Elf64_Phdr& segment) {
    const std::uintptr_t first = base_ + segment.p_vaddr;
    return segment.p_type == PT_GNU_RELRO && first <= slot &&
           slot < page_of(first + segment.p_memsz);
  });
  const auto allow = [&](int access) {
    if (is_read_only && mprotect(reinterpret_cast<void*>(page_of(slot)), page_bytes, access) != 0) {
      fail(Error::Kind::device, "a library's table of addresses can't be changed: {}",
           std::generic_category().message(errno));
    }
  };
  allow(PROT_READ | PROT_WRITE);
  entry = value;
  allow(PROT_READ);
}

// NOLINTEND(performance-no-int-to-ptr)

}  // namespace krait::detail

#pragma once

#include <cstddef>
#include <memory>

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace opmap::detail {

/// Faulting in small pages one by one takes longer than computing most tensors, so a large one asks for huge pages.
[[gnu::noinline]] inline std::shared_ptr<std::byte> allocate_bytes(std::size_t count) {
#ifdef MADV_HUGEPAGE
  constexpr std::size_t huge_page = std::size_t{1} << 21U;
  if (count >= huge_page) {
    auto* bytes = static_cast<std::byte*>(::operator new(count, std::align_val_t{huge_page}));
    ::madvise(bytes, count / huge_page * huge_page, MADV_HUGEPAGE);
    return {bytes, [](std::byte* own) { ::operator delete(own, std::align_val_t{huge_page}); }};
  }
#endif
  return {static_cast<std::byte*>(::operator new(count)), [](std::byte* own) { ::operator delete(own); }};
}

}  // namespace opmap::detail

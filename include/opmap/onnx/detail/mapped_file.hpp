#pragma once

#include <cstddef>
#include <filesystem>
#include <string_view>

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "opmap/core/detail/descriptor.hpp"
#include "opmap/core/detail/paths.hpp"

namespace opmap::detail::wire {

/// Without O_NONBLOCK, opening a pipe would wait for its writer.
inline int open_to_read(const std::filesystem::path& path) {
  return ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

/// A whole file, read-only. It holds no descriptor, so there may be thousands.
class MappedFile {
 public:
  explicit MappedFile(const std::filesystem::path& path) {
    const Descriptor file(open_to_read(path));
    struct stat status{};
    if (!file || ::fstat(file.get(), &status) != 0) throw_system_error("read", path);
    if (S_ISDIR(status.st_mode)) throw_invalid(cite(path), " is a directory, not a file");
    if (!S_ISREG(status.st_mode)) throw_invalid(cite(path), " is a pipe or a device, not a regular file");
    id_ = id_of(status);
    size_ = static_cast<std::size_t>(status.st_size);
    if (size_ == 0) return;
    address_ = ::mmap(nullptr, size_, PROT_READ, MAP_SHARED, file.get(), 0);
    if (address_ == MAP_FAILED) throw_system_error("map", path);
  }

  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile() {
    if (size_ != 0) ::munmap(address_, size_);
  }

  [[nodiscard]] std::string_view bytes() const { return {static_cast<const char*>(address_), size_}; }
  [[nodiscard]] FileId id() const { return id_; }

 private:
  FileId id_;
  void* address_ = nullptr;
  std::size_t size_ = 0;
};

}  // namespace opmap::detail::wire

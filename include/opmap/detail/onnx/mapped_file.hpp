#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <string_view>
#include <utility>

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "opmap/detail/onnx/descriptor.hpp"

namespace opmap::detail::wire {

/// Without O_NONBLOCK, opening a pipe would wait for its writer.
inline int open_to_read(const std::filesystem::path& path) {
  return ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

/// A whole file, read-only. It holds no descriptor, so there may be thousands.
class MappedFile {
 public:
  /// A data file keeps the `model` that names it mapped, so that is_mapped tells the same of both.
  explicit MappedFile(const std::filesystem::path& path, std::shared_ptr<const MappedFile> model = {})
      : model_(std::move(model)) {
    const Descriptor file(open_to_read(path));
    struct stat status{};
    if (!file || ::fstat(file.get(), &status) != 0) throw_system_error("read", path);
    if (S_ISDIR(status.st_mode)) throw_invalid(cite(path), " is a directory, not a file");
    if (!S_ISREG(status.st_mode)) throw_invalid(cite(path), " is a pipe or a device, not a regular file");
    size_ = static_cast<std::size_t>(status.st_size);
    if (size_ == 0) return;
    address_ = ::mmap(nullptr, size_, PROT_READ, MAP_SHARED, file.get(), 0);
    if (address_ == MAP_FAILED) throw_system_error("map", path);
    ::flock(file.get(), LOCK_SH | LOCK_NB);  // It lasts as long as the mapping, and only informs is_mapped.
  }

  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile() {
    if (size_ != 0) ::munmap(address_, size_);
  }

  [[nodiscard]] std::string_view bytes() const { return {static_cast<const char*>(address_), size_}; }

 private:
  std::shared_ptr<const MappedFile> model_;
  void* address_ = nullptr;
  std::size_t size_ = 0;
};

/// Whether some MappedFile shows this file. False where the file system has no locks.
inline bool is_mapped(const std::filesystem::path& path) {
  const Descriptor file(open_to_read(path));
  return file && ::flock(file.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

}  // namespace opmap::detail::wire

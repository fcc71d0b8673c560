#pragma once

#include <cerrno>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <utility>

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "opmap/core/detail/descriptor.hpp"
#include "opmap/core/detail/paths.hpp"

namespace opmap::detail::wire {

/// A file that takes its name only when it is committed. Until then, and in a mapping for ever, the old one is whole.
class OutputFile {
 public:
  /// It gets the permissions of the file that it replaces, or else of `companion`.
  explicit OutputFile(std::filesystem::path path, const std::filesystem::path& companion = {})
      : path_(std::move(path)), file_(create_temporary(companion)) {}
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile() {
    if (!temporary_.empty()) ::unlink(temporary_.c_str());
  }

  /// A hint: blocks that are allocated at once are quicker to fill. Not over an old file, because ext4 makes a
  /// replacement safe against power loss only if its blocks are still to be allocated.
  void reserve([[maybe_unused]] std::uint64_t size) {
#ifdef __linux__
    if (::access(path_.c_str(), F_OK) != 0) ::fallocate(file_.get(), FALLOC_FL_KEEP_SIZE, 0, static_cast<off_t>(size));
#endif
  }

  /// Short pieces are gathered. Long ones go to the kernel from where they are.
  void write(std::string_view bytes) {
    if (buffer_.size() + bytes.size() > buffer_bytes) flush();
    if (bytes.size() > buffer_bytes) {
      write_through(bytes);
    } else {
      buffer_ += bytes;
    }
  }

  /// Ends the writing. From now on the file has its temporary name.
  void finish() {
    if (!file_) return;
    flush();
    if (temporary_.empty()) {
      const std::string open_file = cat("/proc/self/fd/", file_.get());
      take_temporary_name(
          [&](const char* name) { return ::linkat(AT_FDCWD, open_file.c_str(), AT_FDCWD, name, AT_SYMLINK_FOLLOW); });
    }
    if (!file_.close()) throw_system_error("write", path_);
  }

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] const std::string& temporary() const { return temporary_; }

  void commit() {
    finish();
    if (std::rename(temporary_.c_str(), path_.c_str()) != 0) throw_system_error("write", path_);
    temporary_.clear();
  }

  /// The finished file stays under its temporary name.
  void abandon() { temporary_.clear(); }

 private:
  static constexpr std::size_t buffer_bytes = std::size_t{1} << 18U;

  int create_temporary(const std::filesystem::path& companion) {
    const std::filesystem::path folder = folder_of(path_);
    struct stat old{};
    const bool exists = ::stat(path_.c_str(), &old) == 0;
    if (!exists && (errno == ENAMETOOLONG || path_.empty())) throw_system_error("write", path_);
    if (exists && S_ISDIR(old.st_mode)) throw_invalid("cannot write ", cite(path_), ": it is a directory");
    // /dev/stdout may lead to a regular file, yet a rename would replace the link itself.
    if (exists && (!S_ISREG(old.st_mode) || resolved(folder) == "/dev")) {
      throw_invalid("cannot write ", cite(path_), ": it is a pipe or a device, not a regular file");
    }
    int number = open_without_name(folder);
    if (number < 0) {
      number = take_temporary_name(
          [](const char* name) { return ::open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666); });
    }
    if (exists || ::stat(companion.c_str(), &old) == 0) ::fchmod(number, old.st_mode & 0777U);
    return number;
  }

  /// Such a file leaves nothing behind if the process is killed. Some file systems have none.
  static int open_without_name([[maybe_unused]] const std::filesystem::path& folder) {
#ifdef O_TMPFILE
    if (::access("/proc/self/fd", X_OK) == 0) return ::open(folder.c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666);
#endif
    return -1;
  }

  /// Returns what `create(name)` does for the first name that is free.
  template <class Create>
  int take_temporary_name(const Create& create) {
    const auto owner = reinterpret_cast<std::uintptr_t>(this);  // Keeps threads apart.
    for (unsigned attempt = 0;; ++attempt) {
      std::string name =
          (folder_of(path_) / cat(scratch_prefix, ::getpid(), "-", owner, "-", attempt, ".tmp")).string();
      if (const int result = create(name.c_str()); result >= 0) {
        temporary_ = std::move(name);
        return result;
      }
      if (errno == ENOENT) throw_invalid("cannot write ", cite(path_), ": there is no folder ", cite(folder_of(path_)));
      if (errno != EEXIST) throw_system_error("write", path_);
    }
  }

  /// A hint: write() is slow to fault in the pages of a mapped file one by one.
  static void prefault([[maybe_unused]] std::string_view bytes) {
#ifdef __linux__
    constexpr int populate_read = 22;  // MADV_POPULATE_READ, which older headers lack and older kernels refuse.
    const std::size_t lead = reinterpret_cast<std::uintptr_t>(bytes.data()) % static_cast<std::size_t>(::getpagesize());
    ::madvise(const_cast<char*>(bytes.data()) - lead, lead + bytes.size(), populate_read);
#endif
  }

  void write_through(std::string_view bytes) {
    constexpr std::size_t most_at_once = std::size_t{1} << 23U;
    while (!bytes.empty()) {
      const std::string_view piece = bytes.substr(0, most_at_once);
      prefault(piece);
      const auto written = ::write(file_.get(), piece.data(), piece.size());
      if (written < 0 && errno != EINTR) throw_system_error("write", path_);
      if (written > 0) bytes.remove_prefix(static_cast<std::size_t>(written));
    }
  }

  void flush() {
    write_through(buffer_);
    buffer_.clear();
  }

  std::filesystem::path path_;
  std::string temporary_;
  Descriptor file_;
  std::string buffer_;
};

inline void write_text_file(const std::filesystem::path& path, std::string_view text) {
  OutputFile file(path);
  file.write(text);
  file.commit();
}

}  // namespace opmap::detail::wire

namespace opmap {

using detail::wire::OutputFile;

}  // namespace opmap

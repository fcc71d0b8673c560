#pragma once

#include <cerrno>
#include <filesystem>
#include <optional>
#include <string>

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "opmap/core/detail/descriptor.hpp"
#include "opmap/core/detail/paths.hpp"

namespace opmap::detail::wire {

/// Makes the processes and threads that write one output of several files take turns. Its own file goes with it.
class OutputLock {
 public:
  explicit OutputLock(const std::filesystem::path& output)
      : path_(folder_of(output) / cat(scratch_prefix, std::hash<std::string>()(output.filename().string()), ".lock")) {
    // The holder removes the file, so one that was waited for may have lost its name.
    for (struct stat status{};;) {
      const Descriptor& file = file_.emplace(::open(path_.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666));
      if (!file || ::fstat(file.get(), &status) != 0) throw_system_error("write", path_);
      const bool is_interrupted = ::flock(file.get(), LOCK_EX) != 0 && errno == EINTR;
      if (!is_interrupted && id_of(path_) == id_of(status)) return;
    }
  }

  OutputLock(const OutputLock&) = delete;
  OutputLock& operator=(const OutputLock&) = delete;
  ~OutputLock() { ::unlink(path_.c_str()); }

 private:
  std::filesystem::path path_;
  std::optional<Descriptor> file_;
};

}  // namespace opmap::detail::wire

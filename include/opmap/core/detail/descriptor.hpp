#pragma once

#include <cerrno>
#include <filesystem>
#include <new>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include <unistd.h>

#include "opmap/core/error.hpp"

namespace opmap::detail::wire {

inline std::string cite(const std::filesystem::path& path) { return quote(path.string()); }

[[noreturn]] inline void throw_system_error(std::string_view verb, const std::filesystem::path& path,
                                            int code = errno) {
  if (code == ENOMEM) throw std::bad_alloc();  // An Error might pass for a fault of the file.
  throw_invalid("cannot ", verb, " ", cite(path), ": ", std::generic_category().message(code));
}

/// Owns what open() returned.
class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { close(); }

  explicit operator bool() const { return number_ >= 0; }
  [[nodiscard]] int get() const { return number_; }

  /// False if a delayed write failed.
  bool close() { return number_ < 0 || ::close(std::exchange(number_, -1)) == 0; }

 private:
  int number_;
};

}  // namespace opmap::detail::wire

#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

#include "opmap/core/text.hpp"

namespace opmap {

/// Everything that opmap throws.
class Error : public std::runtime_error {
 public:
  enum class Kind : std::uint8_t {
    invalid,      ///< The input is unreadable or breaks a rule of its format.
    unsupported,  ///< The input is sound, but cannot be converted or run.
  };

  Error(Kind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  [[nodiscard]] Kind kind() const { return kind_; }

  /// The same error, as seen from one layer further out.
  [[nodiscard]] Error within(const std::string& context) const { return {kind_, context + ": " + what()}; }

 private:
  Kind kind_;
};

namespace detail {

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void throw_invalid(const Parts&... parts) {
  throw Error(Error::Kind::invalid, cat(parts...));
}

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void throw_unsupported(const Parts&... parts) {
  throw Error(Error::Kind::unsupported, cat(parts...));
}

}  // namespace detail
}  // namespace opmap

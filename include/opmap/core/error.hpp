#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

#include "opmap/core/text.hpp"

namespace opmap {

/// What opmap throws where a model, a file or an option is at fault.
class Error : public std::runtime_error {
 public:
  enum class Kind : std::uint8_t {
    invalid,      ///< The input is unreadable or breaks a rule of its format.
    unsupported,  ///< The input is sound, but cannot be converted or run.
  };

  [[gnu::cold, gnu::noinline]] Error(Kind kind, const std::string& message)
      : std::runtime_error(message), kind_(kind) {}

  [[nodiscard]] Kind kind() const { return kind_; }

  /// The same error, as seen from one layer further out.
  [[nodiscard, gnu::cold, gnu::noinline]] Error within(const std::string& context) const {
    return {kind_, context + ": " + what()};
  }

 private:
  Kind kind_;
};

namespace detail {

[[noreturn, gnu::cold, gnu::noinline]] inline void throw_error(Error::Kind kind,
                                                               std::initializer_list<TextPart> parts) {
  throw Error(kind, cat_parts(parts));
}

}  // namespace detail

/// For what breaks a rule of its format.
template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void throw_invalid(const Parts&... parts) {
  detail::throw_error(Error::Kind::invalid,
                      {detail::TextPart{static_cast<const void*>(&parts), detail::appender<Parts>}...});
}

/// In a rule, this is a refusal.
template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void throw_unsupported(const Parts&... parts) {
  detail::throw_error(Error::Kind::unsupported,
                      {detail::TextPart{static_cast<const void*>(&parts), detail::appender<Parts>}...});
}
}  // namespace opmap

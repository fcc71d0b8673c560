#pragma once

#include <array>
#include <initializer_list>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "opmap/graph/node.hpp"

namespace opmap {

/// Why a rule does not apply.
struct Refusal {
  std::string reason;
};

/// `return refuse("axis ", axis, " is not the last");`
template <class... Parts>
[[gnu::noinline]] Refusal refuse(std::string_view reason, const Parts&... more) {
  using detail::appender, detail::TextPart;
  return {detail::cat_parts(
      {TextPart{&reason, appender<std::string_view>}, TextPart{static_cast<const void*>(&more), appender<Parts>}...})};
}

/// What a rule returns: one value for each output of the node that it replaces, or a refusal.
/// Outputs that nothing uses may be left out.
class Replacement {
 public:
  [[gnu::noinline]] Replacement(Value value) : values_{value} {}
  [[gnu::noinline]] Replacement(std::initializer_list<Value> values) : values_(values) {}
  [[gnu::noinline]] Replacement(Values values) : values_(std::move(values)) {}
  template <std::size_t Count>
  Replacement(const std::array<Value, Count>& values) : values_(values.begin(), values.end()) {}
  [[gnu::noinline]] Replacement(Refusal refusal) : refusal_(std::move(refusal)) {}

  // Inlined, these have g++ mistake the absent refusal for an uninitialized one.
  [[gnu::noinline]] Replacement(const Replacement&) = default;
  [[gnu::noinline]] Replacement(Replacement&&) noexcept = default;
  [[gnu::noinline]] Replacement& operator=(const Replacement&) = default;
  [[gnu::noinline]] Replacement& operator=(Replacement&&) noexcept = default;
  [[gnu::noinline]] ~Replacement() = default;

  /// `Replacement(y).also(sum, new_sum)`: a further result. The uses of `old` after the replaced node move to `fresh`.
  [[nodiscard]] Replacement also(Value old, Value fresh) && {
    further_.emplace_back(old, fresh);
    return std::move(*this);
  }

  [[nodiscard]] const std::vector<std::pair<Value, Value>>& further() const { return further_; }
  [[nodiscard]] const Values& values() const { return values_; }
  [[nodiscard]] const std::optional<Refusal>& refusal() const { return refusal_; }

 private:
  Values values_;
  std::vector<std::pair<Value, Value>> further_;
  std::optional<Refusal> refusal_;
};

}  // namespace opmap

#pragma once

#include <atomic>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#if __has_include(<sys/single_threaded.h>)
#include <sys/single_threaded.h>
#endif

#include "opmap/core/detail/config.hpp"
#include "opmap/core/error.hpp"

namespace opmap {

class Dim;

/// Pairs of a symbol and what it stands for.
using DimBindings = std::vector<std::pair<Dim, Dim>>;

/// The least and the greatest value. The ends of int64 stand for no bound.
struct DimBounds {
  std::int64_t low = std::numeric_limits<std::int64_t>::min();
  std::int64_t high = std::numeric_limits<std::int64_t>::max();
};

namespace detail::dim_algebra {
enum class Kind : std::uint8_t { named, unnamed, unknown, floor_div, min, max, broadcast, sum, product, difference };
struct Parts;

/// The base of a shared expression.
struct Counted {
  /// Returns how many there are now. Like std::shared_ptr, it spares a process of one thread the atomic operation.
  std::ptrdiff_t add_owners(std::ptrdiff_t more) const noexcept {
#if __has_include(<sys/single_threaded.h>)
    if (__libc_single_threaded != 0) {
      const std::ptrdiff_t count = owners.load(std::memory_order_relaxed) + more;
      owners.store(count, std::memory_order_relaxed);
      return count;
    }
#endif
    return owners.fetch_add(more, std::memory_order_acq_rel) + more;
  }

  mutable std::atomic<std::ptrdiff_t> owners{1};
};

OPMAP_COMPILED_ONCE void destroy(const Counted& expression) noexcept;

/// Shares an expression. Sizes are copied everywhere, and a std::shared_ptr takes several times the code for that.
class Shared {
 public:
  Shared() = default;
  explicit Shared(const Counted* fresh) : counted_(fresh) {}
  Shared(const Shared& other) : counted_(other.counted_) {
    if (counted_ != nullptr) join(*counted_);
  }
  Shared(Shared&& other) noexcept : counted_(std::exchange(other.counted_, nullptr)) {}
  Shared& operator=(Shared other) noexcept {
    std::swap(counted_, other.counted_);
    return *this;
  }
  ~Shared() {
    if (counted_ != nullptr) leave(*counted_);
  }

  explicit operator bool() const { return counted_ != nullptr; }
  const Counted& operator*() const { return *counted_; }
  [[nodiscard]] const Counted* get() const { return counted_; }

 private:
  [[gnu::noinline]] static void join(const Counted& counted) noexcept { counted.add_owners(1); }
  [[gnu::noinline]] static void leave(const Counted& counted) noexcept {
    if (counted.add_owners(-1) == 0) destroy(counted);
  }

  const Counted* counted_ = nullptr;
};

OPMAP_COMPILED_ONCE Dim leaf(Kind kind, std::string name, std::int64_t number);
/// The symbol for a further axis that has this name. It is spelled as "batch#2".
OPMAP_COMPILED_ONCE Dim namesake(std::string name, int occurrence);
/// The same symbol, known to lie in `range`.
OPMAP_COMPILED_ONCE Dim within(const Dim& symbol, DimBounds range);
OPMAP_COMPILED_ONCE Dim combine(Kind kind, const Dim& a, const Dim& b);
OPMAP_COMPILED_ONCE bool same(const Counted& a, const Counted& b);
OPMAP_COMPILED_ONCE std::optional<std::string> name_of(const Counted& expression);
OPMAP_COMPILED_ONCE std::int64_t newest_in(const Counted& expression);
OPMAP_COMPILED_ONCE std::string spell(const Dim& dim);
}  // namespace detail::dim_algebra

namespace detail {
class DimMemo;
inline std::int64_t newest_unnamed(const Dim& dim);
}  // namespace detail

/// A size, or an element of a small integer tensor: a constant or an expression in symbols, always simplified.
class Dim {
  using Kind = detail::dim_algebra::Kind;

 public:
  Dim() = default;
  template <std::integral Integer>
  Dim(Integer value) : offset_(static_cast<std::int64_t>(value)) {}

  /// A size that the model names. It is at least 0.
  static Dim symbol(std::string name) { return detail::dim_algebra::leaf(Kind::named, std::move(name), 0); }

  /// What arithmetic gives where it overflows, is undefined or grows too long, and whenever an operand is unknown.
  /// It equals only its copies. As a size in the results of a shape rule, it becomes a fresh symbol.
  static Dim unknown() { return detail::dim_algebra::leaf(Kind::unknown, {}, unknown_number); }

  [[nodiscard]] bool is_constant() const { return !expression_; }
  [[nodiscard]] bool is_unknown() const { return detail::newest_unnamed(*this) == unknown_number; }
  [[nodiscard]] std::optional<std::int64_t> constant() const {
    return expression_ ? std::nullopt : std::optional(offset_);
  }

  /// The name, if this is one named symbol. Two axes of a loaded model's inputs may have one name and differ.
  [[nodiscard]] std::optional<std::string> symbol_name() const {
    return expression_ && offset_ == 0 ? detail::dim_algebra::name_of(*expression_) : std::nullopt;
  }

  /// True proves that they are equal; false proves nothing.
  [[gnu::noinline]] friend bool operator==(const Dim& a, const Dim& b) {
    if (a.offset_ != b.offset_) return false;
    return a.expression_.get() == b.expression_.get() ||
           (a.expression_ && b.expression_ && detail::dim_algebra::same(*a.expression_, *b.expression_));
  }

  friend Dim operator+(const Dim& a, const Dim& b) { return combine(Kind::sum, a, b); }
  friend Dim operator-(const Dim& a, const Dim& b) { return combine(Kind::difference, a, b); }
  friend Dim operator*(const Dim& a, const Dim& b) { return combine(Kind::product, a, b); }
  friend Dim operator-(const Dim& a) { return 0 - a; }

  /// Rounds down. The result holds wherever `b` is not 0.
  friend Dim floor_div(const Dim& a, const Dim& b) { return combine(Kind::floor_div, a, b); }
  friend Dim min(const Dim& a, const Dim& b) { return combine(Kind::min, a, b); }
  friend Dim max(const Dim& a, const Dim& b) { return combine(Kind::max, a, b); }

  /// `b` where `a` is 1, or else `a`. The result holds wherever they are equal or one of them is 1.
  friend Dim broadcast(const Dim& a, const Dim& b) { return combine(Kind::broadcast, a, b); }

  friend std::string to_string(const Dim& dim) { return detail::dim_algebra::spell(dim); }

 private:
  friend detail::dim_algebra::Parts;
  friend detail::DimMemo;
  friend std::int64_t detail::newest_unnamed(const Dim& dim);

  static constexpr std::int64_t unknown_number = std::numeric_limits<std::int64_t>::max();

  std::int64_t offset_ = 0;  ///< Added to the expression, if there is one.
  detail::dim_algebra::Shared expression_;
};

namespace detail {

/// A size with no name, equal only to itself. Symbols::fresh hands out the numbers, from 1.
inline Dim unnamed_dim(std::int64_t number) { return dim_algebra::leaf(dim_algebra::Kind::unnamed, {}, number); }

/// The highest number among its unnamed symbols, or 0 if it follows from named ones.
inline std::int64_t newest_unnamed(const Dim& dim) {
  return dim.expression_ ? dim_algebra::newest_in(*dim.expression_) : 0;
}

}  // namespace detail

}  // namespace opmap

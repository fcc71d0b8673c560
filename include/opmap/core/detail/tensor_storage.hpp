#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "opmap/core/blocks.hpp"
#include "opmap/core/detail/allocate.hpp"
#include "opmap/core/function_ref.hpp"
#include "opmap/core/recipe.hpp"

namespace opmap::detail {

/// A constant up to this size is not worth a recipe.
inline constexpr std::size_t most_small_bytes = std::size_t{1} << 16U;

/// A share of the few bytes that the whole process keeps although it could compute them again. They spare a small
/// model, or the body of a loop, most of that work. Nothing is evicted, so a span of kept bytes stays valid.
class Allowance {
 public:
  Allowance() = default;
  Allowance(const Allowance&) = delete;
  Allowance& operator=(const Allowance&) = delete;
  ~Allowance() {
    if (own_ != 0) left() += own_;
  }

  /// True if it has its share, from now or from earlier.
  bool claim(std::size_t bytes) {
    for (std::size_t seen = left(); own_ == 0 && bytes <= seen;) {
      if (left().compare_exchange_weak(seen, seen - bytes)) own_ = bytes;
    }
    return own_ != 0;
  }

 private:
  static std::atomic<std::size_t>& left() {
    static std::atomic<std::size_t> bytes = std::size_t{48} << 20U;
    return bytes;
  }

  std::size_t own_ = 0;
};

/// The elements that tensors share. With a recipe they take no memory until someone asks for all of them at once.
class TensorStorage {
 public:
  using Bytes = std::span<const std::byte>;
  using Pointer = std::shared_ptr<const TensorStorage>;
  static constexpr std::size_t end_bytes = 64;
  using Ends = std::array<std::byte, 2 * end_bytes>;

  TensorStorage(Bytes bytes, std::shared_ptr<const void> owner)
      : size_(bytes.size()), data_(bytes.data()), owner_(std::move(owner)) {}
  TensorStorage(std::size_t size, std::shared_ptr<const Recipe> recipe)
      : size_(size), is_computed_(true), recipe_(std::move(recipe)) {}
  explicit TensorStorage(std::vector<std::string> texts) : strings(std::move(texts)) {}

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] bool is_pending() const { return is_computed_ && data_ == nullptr; }

  [[nodiscard]] std::shared_ptr<const Recipe> pending_recipe() const {
    if (!is_pending()) return nullptr;
    const std::scoped_lock lock(mutex_);
    return recipe_;
  }

  [[nodiscard]] Recipe::Cost cost() const {
    const auto recipe = pending_recipe();
    return recipe ? recipe->cost() : Recipe::Cost{0, 0};
  }

  [[nodiscard]] Bytes bytes() const {
    if (is_pending()) compute();
    return {data_.load(), size_};
  }

  /// Equal for two that view the same memory. It never changes.
  [[nodiscard]] const void* identity() const {
    return is_computed_ || !strings.empty() ? static_cast<const void*>(this) : data_.load();
  }

  /// The bytes, or a copy that is made once.
  [[nodiscard]] const std::byte* aligned(std::size_t alignment) const {
    const Bytes stored = bytes();
    if (stored.empty()) return nullptr;
    if (is_aligned(alignment)) return stored.data();
    const std::scoped_lock lock(mutex_);
    if (!own_) {
      own_ = allocate_bytes(size_);
      std::memcpy(own_.get(), stored.data(), size_);
    }
    return own_.get();
  }

  /// The same bytes, such that `bytes` and `aligned` leave nothing behind in `whole` beyond the allowance.
  [[gnu::noinline]] static Pointer transient(const Pointer& whole, std::size_t alignment) {
    if (!whole || whole->size_ <= most_small_bytes || (!whole->is_pending() && whole->is_aligned(alignment)))
      return whole;
    const std::scoped_lock lock(whole->mutex_);
    if (whole->allowance_.claim(whole->size_)) return whole;
    if (whole->recipe_) return std::make_shared<TensorStorage>(whole->size_, whole->recipe_);
    return view(whole, 0, whole->size_);
  }

  /// Counts a node that takes a part of it. True once they are so many that it is better kept than computed for each.
  [[nodiscard]] bool count_selection() const { return ++selections_ > 4; }

  /// The same bytes, for one thread that reads them in order.
  static Pointer opened(const Pointer& whole) {
    auto recipe = whole->opened_recipe();
    return recipe ? std::make_shared<TensorStorage>(whole->size_, std::move(recipe)) : whole;
  }

  /// Some of the bytes, which are neither copied nor computed.
  [[gnu::noinline]] static Pointer stretch(const Pointer& whole, std::size_t offset, std::size_t size) {
    if (size == whole->size_) return whole;
    if (whole->is_pending()) {
      auto recipe = std::make_shared<Stretch>(whole, offset, size);
      if (!recipe->cost().is_too_high()) return std::make_shared<TensorStorage>(size, std::move(recipe));
    }
    return view(whole, offset, size);
  }

  /// Copies whole elements to `out`.
  void read(std::size_t offset, std::span<std::byte> out) const {
    if (const auto recipe = pending_recipe())
      recipe->write(offset, out);
    else
      std::copy_n(bytes().data() + offset, out.size(), out.data());
  }

  /// Asks about all bytes in order, until a piece fails. Pending ones pass through a buffer that stays in the cache.
  [[nodiscard, gnu::noinline]] bool all_pieces(FunctionRef<bool(Bytes)> passes) const {
    const auto recipe = opened_recipe();
    if (!recipe) return passes(bytes());
    const std::size_t most = std::min(size_, piece_bytes);
    const std::shared_ptr<std::byte> buffer = allocate_bytes(most);
    for (std::size_t offset = 0; offset < size_;) {
      const Bytes piece = recipe->piece(offset, {buffer.get(), std::min(most, size_ - offset)});
      if (!passes(piece)) return false;
      offset += piece.size();
    }
    return true;
  }

  void for_each_piece(FunctionRef<void(Bytes)> visit) const {
    static_cast<void>(all_pieces([&](Bytes piece) {
      visit(piece);
      return true;
    }));
  }

  /// The answer of a recipe is kept, since it may have to compute all bytes for these few.
  [[nodiscard, gnu::noinline]] Ends ends() const {
    Ends both{};
    const std::size_t length = std::min(size_, end_bytes);
    if (!is_pending()) {
      std::copy_n(data_.load(), length, both.data());
      std::copy_n(data_.load() + (size_ - length), length, both.data() + length);
      return both;
    }
    if (const std::scoped_lock lock(mutex_); ends_) return *ends_;
    const auto recipe = opened_recipe();
    if (!recipe) return ends();
    recipe->write(0, std::span(both).first(length));
    recipe->write(size_ - length, std::span(both).subspan(length, length));
    const std::scoped_lock lock(mutex_);
    ends_ = std::make_unique<Ends>(both);
    return both;
  }

  [[gnu::noinline]] static bool have_same_bytes(const Pointer& a, const Pointer& b) {
    if (a->size_ != b->size_) return false;
    if (a == b || a->size_ == 0) return true;
    if (!a->is_pending() && !b->is_pending()) return std::memcmp(a->data_, b->data_, a->size_) == 0;
    if (a->ends() != b->ends()) return false;
    const Pointer ours = opened(a), theirs = opened(b);
    for (std::size_t offset = 0; offset < a->size_; offset += piece_bytes) {
      const std::size_t size = std::min(piece_bytes, a->size_ - offset);
      const Pointer left = stretch(ours, offset, size), right = stretch(theirs, offset, size);
      if (std::memcmp(left->bytes().data(), right->bytes().data(), size) != 0) return false;
    }
    return true;
  }

  /// Of f32 elements. The answer is kept, since limits ask at every node near a large table.
  [[nodiscard]] bool has_infinity() const {
    if (!is_scanned_) {
      has_infinity_ = !all_pieces([](Bytes piece) {
        std::array<unsigned, block_length> found{};
        for_each_block<std::uint32_t>(piece.data(), piece.size() / 4, [&](std::size_t, auto length, const auto& bits) {
          for (std::size_t k = 0; k < length; ++k) found[k] |= static_cast<unsigned>((bits[k] << 1U) == 0xFF000000U);
        });
        return found == decltype(found){};
      });
      is_scanned_ = true;
    }
    return has_infinity_;
  }

  const std::vector<std::string> strings{};

 private:
  static constexpr std::size_t piece_bytes = std::size_t{1} << 19U;

  class Stretch final : public Recipe {
   public:
    Stretch(Pointer whole, std::size_t offset, std::size_t size)
        : whole_(std::move(whole)), offset_(offset), size_(size), cost_(whole_->cost()) {
      cost_.per_stretch += 1;
      cost_.to_open *= static_cast<double>(whole_->size_) / static_cast<double>(std::max<std::size_t>(size, 1));
    }

    void write(std::size_t offset, std::span<std::byte> out) const override { whole_->read(offset_ + offset, out); }
    [[nodiscard]] std::shared_ptr<const Recipe> open() const override {
      return std::make_shared<Stretch>(opened(whole_), offset_, size_);
    }
    [[nodiscard]] Cost cost() const override { return cost_; }

   private:
    Pointer whole_;
    std::size_t offset_;
    std::size_t size_;
    Cost cost_;
  };

  static Pointer view(const Pointer& whole, std::size_t offset, std::size_t size) {
    const Bytes part = whole->bytes().subspan(offset, size);
    return std::make_shared<TensorStorage>(part, whole->is_computed_ ? whole : whole->owner_);
  }

  [[nodiscard]] bool is_aligned(std::size_t alignment) const {
    return reinterpret_cast<std::uintptr_t>(data_.load()) % alignment == 0;
  }

  [[nodiscard]] std::shared_ptr<const Recipe> opened_recipe() const {
    const auto recipe = pending_recipe();
    const auto opened = recipe ? recipe->open() : nullptr;
    return opened ? opened : recipe;
  }

  [[gnu::noinline]] void compute() const {
    const std::scoped_lock lock(mutex_);
    if (!recipe_) return;
    std::shared_ptr<std::byte> computed = allocate_bytes(size_);
    recipe_->write(0, {computed.get(), size_});
    own_ = std::move(computed);
    recipe_ = nullptr;
    data_ = own_.get();
  }

  std::size_t size_ = 0;
  bool is_computed_ = false;
  mutable std::atomic<bool> is_scanned_ = false;
  mutable std::atomic<bool> has_infinity_ = false;
  mutable std::atomic<unsigned> selections_ = 0;
  mutable std::atomic<const std::byte*> data_ = nullptr;
  std::shared_ptr<const void> owner_;
  mutable std::mutex mutex_;  ///< For those below.
  mutable std::shared_ptr<const Recipe> recipe_;
  mutable std::shared_ptr<std::byte> own_;
  mutable std::unique_ptr<Ends> ends_;
  mutable Allowance allowance_;
};

}  // namespace opmap::detail

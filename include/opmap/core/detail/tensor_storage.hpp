#pragma once

#include <algorithm>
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

#include "opmap/core/detail/allocate.hpp"
#include "opmap/core/recipe.hpp"

namespace opmap::detail {

/// The elements that tensors share. With a recipe they take no memory until someone asks for all of them at once.
class TensorStorage {
 public:
  using Bytes = std::span<const std::byte>;

  TensorStorage(Bytes bytes, std::shared_ptr<const void> owner)
      : size_(bytes.size()), data_(bytes.data()), owner_(std::move(owner)) {}
  TensorStorage(std::size_t size, std::shared_ptr<const Recipe> recipe)
      : size_(size), is_computed_(true), recipe_(std::move(recipe)) {}
  explicit TensorStorage(std::vector<std::string> texts) : strings(std::move(texts)) {}

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] bool is_pending() const { return is_computed_ && data_ == nullptr; }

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
    if (reinterpret_cast<std::uintptr_t>(stored.data()) % alignment == 0) return stored.data();
    const std::scoped_lock lock(mutex_);
    if (!own_) {
      own_ = allocate_bytes(size_);
      std::memcpy(own_.get(), stored.data(), size_);
    }
    return own_.get();
  }

  /// Copies whole elements to `out`.
  void read(std::size_t offset, std::span<std::byte> out) const {
    if (const auto recipe = pending_recipe())
      recipe->write(offset, out);
    else
      std::copy_n(bytes().data() + offset, out.size(), out.data());
  }

  /// Calls `visit(Bytes)` for all in order. Pending ones pass through a buffer that stays in the cache.
  template <class Visit>
  void for_each_piece(const Visit& visit) const {
    if (!is_pending()) return visit(bytes());
    const std::size_t most = std::min(size_, std::size_t{1} << 19U);
    const std::shared_ptr<std::byte> buffer = allocate_bytes(most);
    for (std::size_t offset = 0; offset < size_; offset += most) {
      const std::span piece(buffer.get(), std::min(most, size_ - offset));
      read(offset, piece);
      visit(piece);
    }
  }

  /// Of f32 elements. The answer is kept, since limits ask at every node near a large table.
  [[nodiscard]] bool has_infinity() const {
    std::call_once(scanned_, [&] {
      for_each_piece([&](Bytes piece) {
        unsigned found = 0;
        for (std::size_t at = 0; at < piece.size(); at += sizeof(float)) {
          std::uint32_t bits = 0;
          std::memcpy(&bits, piece.data() + at, sizeof bits);
          found |= static_cast<unsigned>((bits << 1U) == 0xFF000000U);
        }
        has_infinity_ = has_infinity_ || found != 0;
      });
    });
    return has_infinity_;
  }

  const std::vector<std::string> strings{};

 private:
  [[nodiscard]] std::shared_ptr<const Recipe> pending_recipe() const {
    if (!is_pending()) return nullptr;
    const std::scoped_lock lock(mutex_);
    return recipe_;
  }

  [[gnu::noinline]] void compute() const {
    const std::scoped_lock lock(mutex_);
    if (!recipe_) return;
    own_ = allocate_bytes(size_);
    recipe_->write(0, {own_.get(), size_});
    recipe_ = nullptr;
    data_ = own_.get();
  }

  std::size_t size_ = 0;
  bool is_computed_ = false;
  mutable std::atomic<const std::byte*> data_ = nullptr;
  std::shared_ptr<const void> owner_;
  mutable std::once_flag scanned_;
  mutable bool has_infinity_ = false;
  mutable std::mutex mutex_;  ///< For the two below.
  mutable std::shared_ptr<const Recipe> recipe_;
  mutable std::shared_ptr<std::byte> own_;
};

}  // namespace opmap::detail

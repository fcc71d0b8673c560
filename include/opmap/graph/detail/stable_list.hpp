#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <vector>

namespace opmap::detail {

/// A list whose elements stay in place as it grows. Indexing a std::deque takes several times the code.
template <class T>
class StableList {
 public:
  StableList() = default;
  StableList(const StableList& other) {
    for (std::size_t k = 0; k < other.size_; ++k) add() = other[k];
  }
  StableList& operator=(const StableList&) = delete;
  ~StableList() = default;

  [[nodiscard]] std::size_t size() const { return size_; }
  T& operator[](std::size_t index) { return (*blocks_[index / block_size])[index % block_size]; }
  const T& operator[](std::size_t index) const { return (*blocks_[index / block_size])[index % block_size]; }

  /// Appends a default element.
  T& add() {
    if (size_ == blocks_.size() * block_size) blocks_.push_back(std::make_unique<Block>());
    return (*this)[size_++];
  }

  void truncate(std::size_t count) {
    while (size_ > count) {
      T* last = &(*this)[--size_];
      std::destroy_at(last);
      std::construct_at(last);
    }
  }

 private:
  static constexpr std::size_t block_size = 8;
  using Block = std::array<T, block_size>;

  std::vector<std::unique_ptr<Block>> blocks_;
  std::size_t size_ = 0;
};

}  // namespace opmap::detail

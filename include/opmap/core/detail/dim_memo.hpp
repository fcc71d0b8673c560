#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "opmap/core/detail/dim_class.hpp"

namespace opmap::detail {

/// Every layer of a model asks the same of the same few sizes. While a DimMemo lives, its thread remembers the latest
/// answers. It changes none of them.
class DimMemo {
 public:
  /// The lower values are the Kinds that `combine` takes.
  enum class Question : std::uint8_t { at_most = 16, differ, resolve };

  DimMemo() : outer_(std::exchange(innermost(), this)) {}
  DimMemo(const DimMemo&) = delete;
  DimMemo& operator=(const DimMemo&) = delete;
  ~DimMemo() { innermost() = outer_; }

  /// `facts` numbers what else the answer depends on.
  template <class Compute>
  static Dim recall(Question question, const Dim& a, const Dim& b, std::uint64_t facts, const Compute& compute) {
    DimMemo* memo = innermost();
    if (memo == nullptr) return compute();
    const std::uint64_t topic = (facts << 8U) | static_cast<std::uint8_t>(question);
    Entry& entry = memo->entries_[mix(mix(topic, a), b) >> (64 - index_bits)];
    if (entry.topic == topic && is_copy(entry.a, a) && is_copy(entry.b, b)) return entry.answer;
    Dim answer = compute();
    if (!answer.is_unknown()) entry = {topic, a, b, answer};  // Two unknown results must not be equal.
    return answer;
  }

  template <class Prove>
  static bool holds(Question question, const Dim& a, const Dim& b, std::uint64_t facts, const Prove& prove) {
    return recall(question, a, b, facts, [&] { return Dim(prove() ? 1 : 0); }).offset_ == 1;
  }

 private:
  static constexpr unsigned index_bits = 11;

  /// It owns its sizes, so that no other expression can take their addresses.
  struct Entry {
    std::uint64_t topic = 0;
    Dim a, b, answer;
  };

  static DimMemo*& innermost() {
    thread_local DimMemo* memo = nullptr;
    return memo;
  }

  /// Equal sizes would not do, since a symbol's range is no part of its identity.
  static bool is_copy(const Dim& a, const Dim& b) {
    return a.offset_ == b.offset_ && a.expression_.get() == b.expression_.get();
  }

  static std::uint64_t mix(std::uint64_t hash, const Dim& dim) {
    constexpr std::uint64_t odd = 0x9E3779B97F4A7C15U;
    const auto address = reinterpret_cast<std::uintptr_t>(dim.expression_.get());
    return ((((hash * odd) + address) * odd) + static_cast<std::uint64_t>(dim.offset_)) * odd;
  }

  DimMemo* outer_;
  std::vector<Entry> entries_ = std::vector<Entry>(std::size_t{1} << index_bits);
};

}  // namespace opmap::detail

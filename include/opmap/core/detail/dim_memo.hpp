#pragma once

#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "opmap/core/detail/dim_class.hpp"

namespace opmap::detail {

template <std::integral Integer>
std::uint64_t mix_bits(std::uint64_t hash, Integer more) {
  return (std::rotl(hash, 29) ^ static_cast<std::uint64_t>(more)) * 0x9E3779B97F4A7C15U;
}

/// Every layer of a model asks the same of the same few sizes. While a DimMemo lives, its thread remembers the latest
/// expressions and answers. It changes none of them.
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
    Entry& entry = memo->entries_[mix(mix(mix_bits(0, topic), a), b) >> (64 - index_bits)];
    if (entry.topic == topic && is_copy(entry.a, a) && is_copy(entry.b, b)) return entry.answer;
    Dim answer = compute();
    if (!answer.is_unknown()) entry = {topic, a, b, answer};  // Two unknown results must not be equal.
    return answer;
  }

  template <class Prove>
  static bool holds(Question question, const Dim& a, const Dim& b, std::uint64_t facts, const Prove& prove) {
    return recall(question, a, b, facts, [&] { return Dim(prove() ? 1 : 0); }).offset_ == 1;
  }

  /// The latest expression with a hash like this one, or else 0. Null without a memo.
  static Dim* slot_for(std::uint64_t hash) {
    DimMemo* memo = innermost();
    return memo != nullptr ? &memo->expressions_[hash >> (64 - index_bits)] : nullptr;
  }

  /// Equal sizes would not do, since a symbol's range is no part of its identity.
  static bool is_copy(const Dim& a, const Dim& b) {
    return a.offset_ == b.offset_ && a.expression_.get() == b.expression_.get();
  }

 private:
  static constexpr unsigned index_bits = 12;

  /// It owns its sizes, so that no other expression can take their addresses.
  struct Entry {
    std::uint64_t topic = 0;
    Dim a, b, answer;
  };

  static DimMemo*& innermost() {
    thread_local DimMemo* memo = nullptr;
    return memo;
  }

  static std::uint64_t mix(std::uint64_t hash, const Dim& dim) {
    return mix_bits(mix_bits(hash, reinterpret_cast<std::uintptr_t>(dim.expression_.get())), dim.offset_);
  }

  DimMemo* outer_;
  std::vector<Entry> entries_ = std::vector<Entry>(std::size_t{1} << index_bits);
  std::vector<Dim> expressions_ = std::vector<Dim>(entries_.size());
};

}  // namespace opmap::detail

#pragma once

// Where each value lives. All of it is planned before the first run.

#include <algorithm>
#include <cstring>
#include <memory>
#include <utility>
#include <vector>

#include "ops.hpp"

namespace onednn {
using dnnl::memory;

inline Ints sizes_of(Value value) { return opmap::static_sizes(value.shape()).value(); }

/// Row-major floats. oneDNN has no scalars.
inline memory::desc plain(const Ints& sizes) {
  using enum memory::format_tag;
  constexpr std::array tags{a, a, ab, abc, abcd, abcde, abcdef};
  return {sizes.empty() ? Ints{1} : sizes, memory::data_type::f32, tags.at(sizes.size())};
}

inline memory::desc plain(Value value) { return plain(sizes_of(value)); }

class Buffers {
 public:
  Buffers(dnnl::engine engine, std::size_t value_limit) : engine_(std::move(engine)), of_value_(value_limit) {}

  [[nodiscard]] const dnnl::engine& engine() const { return engine_; }

  /// Gives the value the smallest free buffer that holds it, or else a new one.
  void allocate(Value value) {
    const auto size = [](const Buffer& buffer) { return buffer->get_desc().get_size(); };
    const std::size_t needed = plain(value).get_size();
    const Buffer* best = nullptr;
    for (const Buffer& each : pool_) {
      if (each.use_count() == 1 && size(each) >= needed && (best == nullptr || size(each) < size(*best))) best = &each;
    }
    of_value_[value.id()] = best != nullptr ? *best : pool_.emplace_back(fresh(value));
  }

  /// The buffer is free once both values are released.
  void share(Value value, Value owner) { of_value_[value.id()] = buffer_of(owner); }

  /// Whether `node` may overwrite this input of its own, as nothing else needs the buffer.
  [[nodiscard]] bool is_spent(Value input, const AnyNode& node) const {
    const Values operands = node.inputs();
    return input && input.last_use() == node && is_sole_holder(input) &&
           std::count(operands.begin(), operands.end(), input) == 1;
  }

  [[nodiscard]] bool are_shared(Value a, Value b) const { return of_value_[a.id()] == of_value_[b.id()]; }

  void release(Value value) {
    if (!value.is_constant()) of_value_[value.id()] = nullptr;
  }

  /// The value's bytes, as a primitive is to see them.
  memory view(Value value, const memory::desc& as) { return {as, engine_, buffer_of(value)->get_data_handle()}; }
  memory view(Value value) { return view(value, plain(value)); }

  /// A constant's own copy in the format that a primitive prefers.
  [[nodiscard]] memory reordered(Value constant, const memory::desc& stored, const memory::desc& preferred) const {
    memory from(stored, engine_), to(preferred, engine_);
    write(constant.constant(), from);
    dnnl::stream stream(engine_);
    dnnl::reorder(from, to).execute(stream, from, to);
    stream.wait();
    return to;
  }

  static void write(const Tensor& tensor, const memory& to) {
    std::memcpy(to.get_data_handle(), tensor.bytes().data(), tensor.bytes().size());
  }

  /// What the inputs and the computed values take together.
  [[nodiscard]] std::size_t pooled_bytes() const {
    std::size_t bytes = 0;
    for (const Buffer& each : pool_) bytes += each->get_desc().get_size();
    return bytes;
  }

 private:
  using Buffer = std::shared_ptr<memory>;  ///< Free while only the pool holds it.

  [[nodiscard]] Buffer fresh(Value value) const { return std::make_shared<memory>(plain(value), engine_); }

  /// A Reshape of a constant holds a buffer that is not the pool's.
  [[nodiscard]] bool is_sole_holder(Value value) const {
    const Buffer& buffer = of_value_[value.id()];
    return buffer.use_count() == 2 && std::find(pool_.begin(), pool_.end(), buffer) != pool_.end();
  }

  const Buffer& buffer_of(Value value) {
    Buffer& buffer = of_value_[value.id()];
    if (!buffer) {
      buffer = fresh(value);
      write(value.constant(), *buffer);
    }
    return buffer;
  }

  dnnl::engine engine_;
  std::vector<Buffer> of_value_;
  std::vector<Buffer> pool_;
};

}  // namespace onednn

#pragma once

// A cache key tells which nodes the legalizer may treat alike.

#include <algorithm>
#include <string>
#include <vector>

#include "opmap/lower/detail/legality.hpp"
#include "opmap/rewrite/value_range.hpp"

namespace opmap::detail {

/// Holds what patterns and limits usually read of a node. They may read more, so what is cached is only ever a
/// choice to try or a reason to refuse, never a result.
class CacheKey {
 public:
  /// Nodes below `first_new` were there before the search began, and lowering patterns may look through them.
  CacheKey(const AnyNode& node, NodeId first_new) {
    text = cat(Access::data(node).descriptor->id, Legality::is_new(node) ? '+' : '-');
    for (const Attribute& attribute : node.attributes()) text += cat(attribute.name, '=', show(attribute.value), ';');
    const Values inputs = node.inputs();
    const auto compared = inputs.begin() + std::min<std::ptrdiff_t>(std::ssize(inputs), 8);
    for (const Value input : inputs) {
      text += cat('(', std::find(inputs.begin(), compared, input) - inputs.begin());
      if (input) add_input(input, first_new);
    }
    for (const Value output : node.outputs()) {
      text += output && output.use_count() > 0 ? '>' : '_';
      if (output) add_type(output.type());
    }
  }

  std::string text;
  bool omits_weights = false;

 private:
  static constexpr std::size_t most_bytes = 256;

  void add_input(Value input, NodeId first_new) {
    add_type(input.type());
    if (input.is_constant()) {
      const Tensor& tensor = input.constant();
      text += '=';
      if (tensor.byte_size() > most_bytes || input.dtype() == DType::string)
        omits_weights = true;
      else
        text.append(reinterpret_cast<const char*>(tensor.bytes().data()), tensor.byte_size());
    } else if (is_integer(input.dtype()) && input.type().kind == Type::Kind::tensor) {
      const ValueRange range = RangeFinder().of(input);
      for (const DType dtype : {u8, i8, f16, i16, f32, i32, u64, f64}) text += holds_range(dtype, range) ? '1' : '0';
    }
    const auto producer = input.producer();
    if (producer && producer->id() < first_new) text += cat('<', Access::data(*producer).descriptor->id);
  }

  void add_type(const Type& type) {
    text += cat(':', static_cast<int>(type.kind), type.dtype);
    for (const auto* dims : {&type.shape, &type.contents}) {
      text += dims->has_value() ? '[' : '?';
      if (!dims->has_value()) continue;
      for (const Dim& dim : **dims) add_dim(dim);
    }
  }

  /// Every attempt draws fresh symbols, so those count only by where they repeat.
  void add_dim(const Dim& dim) {
    if (newest_unnamed(dim) == 0) {
      text += cat(dim, ',');
      return;
    }
    const auto index = std::find(unnamed_.begin(), unnamed_.end(), dim) - unnamed_.begin();
    if (index == std::ssize(unnamed_)) unnamed_.push_back(dim);
    text += cat('#', index, ',');
  }

  std::vector<Dim> unnamed_;
};

}  // namespace opmap::detail

#pragma once

// The cosines and sines of a rotary embedding. Models give one for each element, and RotaryEmbedding takes one for each
// pair, so it must be proved that partners have the same.

#include <cstring>

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/fuse/attention/stacks.hpp"

namespace opmap::rules::attention_rules {

/// Which elements of an axis turn together: k and k + size / 2, or 2k and 2k + 1.
enum class Pairing : std::uint8_t { halves, neighbours };

/// Proves that partners are equal. Axes count from the end, as broadcasting keeps those.
class EqualPartners {
 public:
  bool along(Value x, std::int64_t axis, Pairing pairing) {
    if (--steps_left_ < 0 || !is_ranked_tensor(x)) return false;
    if (-axis > x.rank() || x.dim(axis) == 1) return true;
    if (x.dim(axis).constant().value_or(1) % 2 != 0) return false;
    if (x.is_constant()) return in_constant(x.constant(), axis, pairing);
    const std::optional<AnyNode> node = x.producer();
    if (!node || node->schema().random) return false;
    const Value source = node->input(0);

    if (is_elementwise(*node)) return in_each(node->inputs(), axis, pairing);
    if (node->is<ops::Expand>()) return along(source, axis, pairing);
    if (before_reshape(x)) return in_reshaped(x, source, axis, pairing);
    if (const auto transpose = node->as<ops::Transpose>(); transpose && (*transpose)->perm)
      return along(source, nth(*(*transpose)->perm, axis + x.rank()) - x.rank(), pairing);
    if (const auto concat = node->as<ops::Concat>()) {
      if ((*concat)->axis != axis + x.rank()) return in_each(node->inputs(), axis, pairing);
      return node->input_count() == 2 && source == node->input(1) && (pairing == Pairing::halves || x.dim(axis) == 2);
    }
    if (!is_ranked_tensor(source)) return false;
    if (const auto gather = node->as<ops::Gather>()) {
      const std::int64_t gathered = (*gather)->axis - source.rank();
      if (gathered < axis) return along(source, axis, pairing);
      return gathered == -1 && axis == -1 && node->input(1).rank() > 0 && along(node->input(1), -1, pairing);
    }
    if (node->is<ops::Tile>()) {
      if (pairing == Pairing::halves && x.dim(axis) == 2 * source.dim(axis)) return true;
      return (source.dim(axis) == 1 || source.dim(axis) == x.dim(axis)) && along(source, axis, pairing);
    }
    // A Slice that keeps the size leaves the axis as it is or reverses it, and partners stay partners either way.
    return node->is<ops::Slice>() && source.dim(axis) == x.dim(axis) && along(source, axis, pairing);
  }

 private:
  bool in_each(const Values& operands, std::int64_t axis, Pairing pairing) {
    return all_of(operands, [&](Value x) { return !x || along(x, axis, pairing); });
  }

  bool in_reshaped(Value x, Value source, std::int64_t axis, Pairing pairing) {
    if (axis != -1 || source.rank() == 0) return false;
    if (source.dim(-1) == x.dim(-1)) return along(source, -1, pairing);
    const std::int64_t twofold = pairing == Pairing::halves ? -2 : -1;
    return source.rank() >= 2 && source.dim(-2) * source.dim(-1) == x.dim(-1) && source.dim(twofold) == 2 &&
           along(source, twofold, pairing);
  }

  static bool in_constant(const Tensor& table, std::int64_t axis, Pairing pairing) {
    if (table.size() == 0) return true;
    if (bit_width(table.dtype()) < 8 || table.bytes().empty()) return false;
    std::size_t run = table.bytes().size() / table.size();  // the bytes from an element to its partner
    for (auto size = table.shape().end() + axis + 1; size != table.shape().end(); ++size)
      run *= static_cast<std::size_t>(*size);
    if (pairing == Pairing::halves) run *= static_cast<std::size_t>(*(table.shape().end() + axis) / 2);
    for (std::size_t at = 0; at < table.bytes().size(); at += 2 * run) {
      if (std::memcmp(&table.bytes()[at], &table.bytes()[at + run], run) != 0) return false;
    }
    return true;
  }

  int steps_left_ = 64;
};

}  // namespace opmap::rules::attention_rules

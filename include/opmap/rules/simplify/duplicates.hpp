#pragma once

#include <bit>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <variant>

#include "opmap/ops/quirks.hpp"
#include "opmap/rewrite/language.hpp"

namespace opmap::rules {

inline std::size_t mix_hash(std::size_t hash, std::size_t more) {
  return (hash ^ more ^ (hash >> 29U)) * std::size_t{0x9E3779B1U};
}

inline std::size_t hash_bytes(std::span<const std::byte> bytes) {
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

inline std::size_t hash_tensor(const Tensor& tensor) {
  std::size_t hash = hash_bytes(tensor.transient().bytes());
  for (const std::string& text : tensor.strings()) hash = mix_hash(hash, std::hash<std::string>()(text));
  return hash;
}

inline std::size_t hash_attribute(const AttributeValue& value) {
  if (const auto* integer = std::get_if<std::int64_t>(&value)) return static_cast<std::size_t>(*integer);
  if (const auto* real = std::get_if<float>(&value)) return std::bit_cast<std::uint32_t>(*real);
  if (const auto* text = std::get_if<std::string>(&value)) return std::hash<std::string>()(*text);
  if (const auto* tensor = std::get_if<Tensor>(&value)) return hash_tensor(*tensor);
  if (const auto* integers = std::get_if<Ints>(&value)) return hash_bytes(std::as_bytes(std::span(*integers)));
  if (const auto* reals = std::get_if<Floats>(&value)) return hash_bytes(std::as_bytes(std::span(*reals)));
  return value.index();
}

/// Tells equal constants apart without reading the weights: all of one is read only if its ends match another's.
class SeenConstants {
 public:
  explicit SeenConstants(const Graph<>&) {}

  /// The first constant that was looked up and has the same dtype, shape and bits.
  Value first_like(Value constant) {
    if (constant.id() >= answers_.size()) answers_.resize(constant.id() + 1);
    Value& answer = answers_[constant.id()];
    return answer ? answer : answer = look_up(constant);
  }

 private:
  static std::size_t hash_sample(const Tensor& tensor) {
    std::size_t hash = hash_bytes(tensor.ends());
    hash = mix_hash(hash, static_cast<std::size_t>(tensor.dtype()));
    return mix_hash(hash, hash_bytes(std::as_bytes(std::span(tensor.shape()))));
  }

  Value look_up(Value constant) {
    if (is_shifted_weight(constant)) return constant;
    const Tensor& tensor = constant.constant();
    const std::size_t sample = hash_sample(tensor);
    const Value first = by_sample_.try_emplace(sample, constant).first->second;
    if (first.constant() == tensor) return first;
    const Value second = by_whole_.try_emplace(mix_hash(sample, hash_tensor(tensor)), constant).first->second;
    return second.constant() == tensor ? second : constant;
  }

  Values answers_;  ///< By value.
  std::unordered_map<std::size_t, Value> by_sample_;
  std::unordered_map<std::size_t, Value> by_whole_;
};

/// The table for common subexpression elimination: the nodes so far, by what they compute.
class SeenNodes {
 public:
  explicit SeenNodes(const Graph<>& graph) : graph_(graph), constants_(graph) {}

  /// An earlier node with the same results.
  std::optional<AnyNode> earlier_match(const AnyNode& node) {
    if (node.body_count() > 0 || node.output_count() == 0 || !is_pure(node)) return std::nullopt;
    constexpr std::size_t few = 8;
    for (std::size_t k = 0; k < node.input_count(); ++k) {
      const Value input = node.input(k);
      if (input && !input.is_constant() && input.use_count() <= few)
        return input.use_count() > 1 ? match_among_users(node, input) : std::nullopt;
    }
    return match_by_hash(node);
  }

 private:
  std::optional<AnyNode> match_among_users(const AnyNode& node, Value input) {
    AnyNode earliest = node;
    for (const AnyNode& other : input.users()) {
      if (other.precedes(earliest) && can_merge(node, other)) earliest = other;
    }
    return earliest == node ? std::nullopt : std::optional(earliest);
  }

  /// A node without a match enters the table.
  std::optional<AnyNode> match_by_hash(const AnyNode& node) {
    std::size_t hash = std::hash<std::string_view>()(node.schema().name);
    for (std::size_t k = 0; k < node.input_count(); ++k) hash = mix_hash(hash, input_id(node, k));
    for (std::size_t k = 0; k < node.output_count(); ++k) hash = mix_hash(hash, node.output(k) ? 1 : 0);
    for (const Attribute& attribute : node.attributes()) hash = mix_hash(hash, hash_attribute(attribute.value));

    const auto [seen, is_new] = nodes_.try_emplace(hash, node);
    const AnyNode other = seen->second;
    if (is_new || other == node) return std::nullopt;
    if (!other.is_erased() && can_merge(node, other)) return other;
    seen->second = node;
    return std::nullopt;
  }

  bool can_merge(const AnyNode& a, const AnyNode& b) {
    if (!a.has_op_of(b) || a.input_count() != b.input_count() || a.output_count() != b.output_count()) return false;
    for (std::size_t k = 0; k < a.input_count(); ++k) {
      if (input_id(a, k) != input_id(b, k)) return false;
    }
    for (std::size_t k = 0; k < a.output_count(); ++k) {
      if (!a.output(k) != !b.output(k)) return false;
    }
    return a.attributes() == b.attributes() && !(any_node_overwrites() && has_overwritten_result(b));
  }

  /// This spares most graphs a look at all readers of each matching node.
  bool any_node_overwrites() {
    if (!overwrites_) overwrites_ = any_of(graph_.nodes(), [](const AnyNode& node) { return is_overwritten(node, 3); });
    return *overwrites_;
  }

  std::uint32_t id_of(Value input) { return (input.is_constant() ? constants_.first_like(input) : input).id(); }

  /// Inputs that commute are sorted. The order of three terms decides the rounding, and that of Max and Min the sign
  /// of a zero.
  std::uint32_t input_id(const AnyNode& node, std::size_t index) {
    const bool commutes = node.schema().commutative && node.input_count() == 2 && !is_any<ops::Max, ops::Min>(node);
    if (!commutes) return id_of(node.input(index));
    const std::uint32_t first = id_of(node.input(0)), second = id_of(node.input(1));
    return index == 0 ? std::min(first, second) : std::max(first, second);
  }

  Graph<> graph_;
  SeenConstants constants_;
  std::optional<bool> overwrites_;
  std::unordered_map<std::size_t, AnyNode> nodes_;
};

/// a = f(x); b = f(x) gives b = a, unless f is random or unknown
struct MergeEqualNodes {
  static constexpr auto pattern = any_node<"node">;
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<>;
  using memory = SeenNodes;

  static bool applies(const AnyNode& node, memory& seen) { return seen.earlier_match(node).has_value(); }

  static Replacement apply(Builder<emits>&, const auto& match, memory& seen) {
    const std::optional<AnyNode> earlier = seen.earlier_match(get<"node">(match));
    if (!earlier) return refuse("no earlier node is sure to compute the same");
    return earlier->outputs();
  }
};

/// Constants with the same dtype, shape and bits are one, under the name of the first to be used.
struct MergeEqualConstants {
  static constexpr auto pattern = any_node<"user">;
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<>;
  using memory = SeenConstants;

  static bool applies(const AnyNode& user, memory& seen) {
    return any_of(user.operands(), [&](Value value) { return repeats(value, seen); });
  }

  static Replacement apply(Builder<emits>&, const auto& match, memory& seen) {
    const AnyNode user = get<"user">(match);
    Replacement merged(user.outputs());
    for (const Value value : user.operands()) {
      if (repeats(value, seen)) merged = std::move(merged).also(value, seen.first_like(value));
    }
    if (merged.further().empty()) return refuse("none of its constants equals an earlier one");
    return merged;
  }

  static bool repeats(Value value, memory& seen) {
    return value.is_constant() && !value.is_capture() && seen.first_like(value) != value;
  }
};

}  // namespace opmap::rules

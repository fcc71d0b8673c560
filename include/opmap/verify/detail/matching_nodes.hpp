#pragma once

// Nodes of two graphs that have the same op and read the same values.

#include <cmath>
#include <optional>
#include <string>
#include <variant>

#include "opmap/graph/queries.hpp"
#include "opmap/verify/detail/slice.hpp"
#include "opmap/verify/verification.hpp"

namespace opmap::detail::checking {

/// Where two nodes differ, with their subgraphs.
class NodeDifferences {
 public:
  NodeDifferences(const AnyNode& a, const AnyNode& b) { add(a, b, false); }

  [[nodiscard]] bool nodes_match() const { return nodes_match_; }
  [[nodiscard]] bool any() const { return count_ > 0; }

  /// The first node in a subgraph that differs.
  [[nodiscard]] const std::optional<std::string>& inner_node() const { return inner_node_; }

  /// If nothing else differs, nothing can make up for a weight or a real attribute, even if no input has reached it.
  [[nodiscard]] std::optional<std::string> lone_weight() const { return count_ == 1 ? weight_ : std::nullopt; }

 private:
  void add(const AnyNode& a, const AnyNode& b, bool is_nested) {
    nodes_match_ = nodes_match_ && a.op_name() == b.op_name() && a.input_count() == b.input_count() &&
                   a.output_count() == b.output_count() && a.body_count() == b.body_count();
    if (!nodes_match_) return;
    const std::size_t before = count_;
    add(a, a.attributes(), b.attributes(), is_nested);
    for (std::size_t k = 0; k < a.input_count(); ++k) add(a, a.input(k), b.input(k), is_nested);
    if (is_nested && count_ > before && !inner_node_) inner_node_ = a.label();
    for (std::size_t k = 0; k < a.body_count(); ++k) {
      const auto ours = a.body(k).nodes();
      const auto theirs = b.body(k).nodes();
      nodes_match_ = nodes_match_ && ours.size() == theirs.size();
      for (std::size_t n = 0; n < ours.size() && nodes_match_; ++n) add(ours[n], theirs[n], true);
    }
  }

  void add(const AnyNode& node, const Attributes& ours, const Attributes& theirs, bool is_nested) {
    count_ += theirs.size() > ours.size() ? 1 : 0;
    for (const Attribute& attribute : ours) {
      const AttributeValue* other = find_attribute(theirs, attribute.name);
      if (other != nullptr && attribute == Attribute{attribute.name, *other}) continue;
      ++count_;
      const float* a = std::get_if<float>(&attribute.value);
      const float* b = std::get_if<float>(other);
      const bool is_idle = attribute.name == "momentum" || attribute.name == "seed" || node.is<ops::Resize>() ||
                           (node.is<ops::Gemm>() && attribute.name == "beta" && !node.input(2));
      if (a != nullptr && b != nullptr && !is_idle && std::fabs(*a - *b) > default_tolerance(f32) * std::fabs(*a))
        weight_ = cat("the attribute ", quote(attribute.name), is_nested ? " of " + node.label() : "", " is ", *b,
                      ", not ", *a);
    }
  }

  void add(const AnyNode& node, Value a, Value b, bool is_nested) {
    nodes_match_ = nodes_match_ && !a == !b && a.is_constant() == b.is_constant();
    if (!nodes_match_ || !a.is_constant() || a.constant() == b.constant()) return;
    ++count_;
    const Tensor& weight = a.constant();
    const bool is_table = node.is<ops::Gather>() && a == node.input(0);
    const bool computes = is_any<ops::Add, ops::Sub, ops::Mul, ops::Div, ops::Pow>(node);
    const bool is_weight = (is_float(weight.dtype()) || is_table) && (weight.size() > 1 || is_nested || computes);
    if (!is_weight || weight.dtype() != b.dtype() || weight.shape() != b.constant().shape()) return;
    const Difference difference = compare(b.constant(), weight);
    if (difference.relative > default_tolerance(weight.dtype()))
      weight_ = cat("the weight ", a.label(), is_nested ? " of " + node.label() : "", " differs: ", difference.where);
  }

  bool nodes_match_ = true;
  std::size_t count_ = 0;
  std::optional<std::string> weight_;
  std::optional<std::string> inner_node_;
};

}  // namespace opmap::detail::checking

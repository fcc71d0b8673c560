#pragma once

// The rule that fuses a description's decomposition into its op.

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "opmap/describe/detail/ops/equivalence.hpp"
#include "opmap/describe/detail/ops/fusion_pattern.hpp"
#include "opmap/describe/detail/ops/node_rules.hpp"
#include "opmap/lower/detail/shipped.hpp"
#include "opmap/rewrite/detail/driver.hpp"

namespace opmap::detail::described {

/// Guesses the node from a match. It is taken only if its decomposition, simplified as the model was, equals the match.
class Fusion {
 public:
  explicit Fusion(std::shared_ptr<const Description> op)
      : op_(std::move(op)), pattern_(*op_), simplifications_(shipped_rules().simplifications) {}

  static RuleDescriptor rule_for(const std::shared_ptr<const Description>& op) {
    const auto fusion = std::make_shared<Fusion>(op);
    RuleDescriptor descriptor{
        {cat("Fuse<", op->name, ">"), Accuracy::rounding, Step::fused}, fusion->pattern_.steps.data(), &apply};
    descriptor.product = op->descriptor.id;
    descriptor.state = fusion;
    return descriptor;
  }

 private:
  static constexpr std::size_t max_guesses = 64;

  static Replacement apply(BuilderBase& builder, const MatchData& match, const RuleOptions& options, void* state) {
    const Fusion& fusion = *static_cast<const Fusion*>(state);
    const Description& op = *fusion.op_;
    Arguments inputs;
    for (const DescribedPort& port : op.inputs) inputs.add(Value(*match.store, match.id_of(port.name)));
    std::string reason;
    for (const Attributes& attributes : fusion.guesses(match)) {
      try {
        const Value result = builder.add(op.descriptor, make_op(op.descriptor, attributes), inputs, 0)[0];
        fusion.prove(*result.producer(), match.root().output(), options);
        return result;
      } catch (const Error& error) {
        if (reason.empty()) reason = error.what();
      }
    }
    return refuse(reason);
  }

  static std::optional<AttributeValue> value_in(Value constant, AttributeKind kind) {
    if (!constant.is_constant()) return std::nullopt;
    const Tensor& tensor = constant.constant();
    if (kind == AttributeKind::tensor) return tensor;
    if (!is_computable(tensor.dtype()) || std::cmp_greater(tensor.size(), max_list_length)) return std::nullopt;
    if (kind == AttributeKind::integers) return tensor.to_vector<std::int64_t>();
    if (kind == AttributeKind::reals) return tensor.to_vector<float>();
    if (tensor.size() != 1) return std::nullopt;
    if (kind == AttributeKind::integer) return tensor.at<std::int64_t>(0);
    if (kind == AttributeKind::real) return tensor.at<float>(0);
    return std::nullopt;
  }

  [[nodiscard]] std::optional<AttributeValue> follow(const FusionPattern::Clue& clue, const MatchData& match) const {
    const AttributeKind kind = op_->attributes[clue.attribute].kind;
    const std::uint32_t id = match.id_of(clue.label);
    if (id == no_value) return std::nullopt;
    if (clue.of_node.empty()) return value_in(Value(*match.store, id), kind);
    const AnyNode node(*match.store, id);
    const Attributes attributes = node.attributes();
    if (const AttributeValue* value = find_attribute(attributes, clue.of_node)) return *value;
    const auto port = port_position(node.schema().inputs, clue.of_node);  // it was an attribute at an older opset
    return port ? value_in(node.input(*port), kind) : std::nullopt;
  }

  /// An attribute that the match does not tell has its default, or else each of its values in turn.
  [[nodiscard]] std::vector<Attributes> guesses(const MatchData& match) const {
    std::vector<Attributes> all(1);
    for (std::size_t k = 0; k < op_->attributes.size(); ++k) {
      const DescribedAttribute& attribute = op_->attributes[k];
      std::optional<AttributeValue> found;
      for (const FusionPattern::Clue& clue : pattern_.clues) {
        if (clue.attribute == k && !found) found = follow(clue, match);
      }
      if (found) {
        for (Attributes& guess : all) guess.push_back({attribute.name, *found});
        continue;
      }
      const std::vector<Attributes> before = all;
      if (attribute.is_required && !attribute.choices.empty()) all.clear();
      for (const AttributeValue& choice : attribute.choices) {
        for (Attributes guess : before) {
          guess.push_back({attribute.name, choice});
          if (all.size() < max_guesses && choice != op_->defaults.values[k]) all.push_back(std::move(guess));
        }
      }
    }
    return all;
  }

  void prove(const AnyNode& node, Value result, const RuleOptions& options) const {
    if (const auto unproven = NodeRules(node).check(); !unproven.empty())
      throw_unsupported("the constraint ", quote(unproven[0]->text), " is not known to hold");
    const std::shared_ptr<Module> reference = reference_as_module(node);
    Store& store = reference->main;
    const auto is_same = [&] {
      return Equivalence(store, node.inputs()).values(Value(store, store.output(0)), result);
    };
    if (is_same()) return;
    store.truncate_outputs(1);
    prepare_for_rewriting(*reference);
    Watch watch;
    Driver(simplifications_, options, watch).run(store);
    if (!is_same())
      throw_unsupported("its nodes differ from the decomposition of ", op_->name, " in a constant, attribute or dtype");
  }

  std::shared_ptr<const Description> op_;
  FusionPattern pattern_;
  std::vector<RuleDescriptor> simplifications_;
};

}  // namespace opmap::detail::described

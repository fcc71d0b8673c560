#pragma once

// A decomposition as a pattern. It follows only the flow of data, and lets constants, sizes and attributes be anything:
// it finds candidates, and guesses their attributes. What it finds is then proven.

#include <algorithm>
#include <deque>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/describe/detail/ops/description.hpp"
#include "opmap/ops/detail/standard_descriptors.hpp"
#include "opmap/ops/detail/versions/versions.hpp"
#include "opmap/rewrite/pattern.hpp"

namespace opmap::detail::described {

class FusionPattern {
 public:
  using Steps = std::vector<PatternStep>;

  /// Where a match may hold the value of an attribute.
  struct Clue {
    std::size_t attribute;
    std::string_view label;
    std::string_view of_node;  ///< The attribute of the node under `label`. Empty if a constant is under it.
  };

  /// The steps point into `op`, and into this.
  explicit FusionPattern(const Description& op) : op_(op) {
    const auto is_variadic = [](const auto& ports) {
      return !ports.empty() && ports.back().arity == Port::Arity::variadic;
    };
    if (is_variadic(op.inputs) || is_variadic(op.outputs)) throw_invalid("an op with a variadic port cannot be fused");
    if (op.schema.random)
      throw_invalid("an op that is random, or holds one without a reference decomposition, cannot be fused");
    for_each_passage(op.decomposition, [&](const Passage& passage) {
      for (const TextNode& node : passage.nodes) add_definitions(node);
    });
    steps = pattern_of(op.outputs[0].name, true);
    if (steps.empty()) throw_invalid("no node computes the first output from the inputs");
    for (std::size_t k = 0; k < op.attributes.size(); ++k) {
      const bool has_clue = any_of(clues, [&](const Clue& clue) { return clue.attribute == k; });
      if (op.attributes[k].is_required && op.attributes[k].choices.empty() && !has_clue)
        throw_invalid("no constant or attribute in the decomposition is simply @", printable(op.attributes[k].name),
                      ", so a match cannot tell it; give it a default, or values");
    }
    for (const DescribedPort& input : op.inputs) {
      const auto binds = [&](const PatternStep& step) { return step.capture == input.name; };
      if (input.arity == Port::Arity::required && !any_of(steps, binds))
        throw_invalid("the first output does not read the elements of ", quote(input.name),
                      ", so a match cannot find it");
    }
  }

  FusionPattern(const FusionPattern&) = delete;
  FusionPattern& operator=(const FusionPattern&) = delete;
  ~FusionPattern() = default;

  Steps steps;
  std::vector<Clue> clues;

 private:
  using Kind = PatternStep::Kind;
  using Input = TextGraph::Input;

  static constexpr std::size_t max_steps = 20'000;

  static bool is_cast(const TextNode& node) { return node.op == "Cast" || node.op == "CastLike"; }

  /// The lines are in order, so all that a node reads has been seen.
  void add_definitions(const TextNode& node) {
    const auto is_graph = [](const TextGraph::Attribute& attribute) { return !attribute.value; };
    if (any_of(node.attributes, is_graph)) throw_invalid("a decomposition with subgraphs cannot be fused");
    const auto read = node.inputs.begin() + (is_cast(node) && !node.inputs.empty() ? 1 : std::ssize(node.inputs));
    const bool reads_data = node.op != "Shape" && node.op != "Size" &&
                            std::any_of(node.inputs.begin(), read, [&](const Input& input) { return is_data(input); });
    for (const std::string& name : node.outputs) {
      if (name.empty()) continue;
      definitions_[name].push_back(&node);
      if (reads_data) data_.insert(name);
    }
  }

  /// Otherwise it follows from constants and sizes, and a model may hold it in any form.
  [[nodiscard]] bool is_data(const Input& input) const {
    return data_.contains(input.name) || position_by_name(op_.inputs, input.name);
  }

  Steps over(PatternStep root, const std::vector<Steps>& children) {
    Steps all{root};
    for (const Steps& child : children) all.insert(all.end(), child.begin(), child.end());
    all[0].children = children.size();
    all[0].size = all.size();
    if (all.size() > max_steps || ++made_ > max_steps) throw_invalid("the decomposition is too large to be fused");
    return all;
  }

  Steps any_value(std::string_view label = {}) {
    return over({.kind = Kind::maybe}, {Steps{PatternStep{.kind = Kind::value, .capture = label}}});
  }

  Steps one_of(std::vector<Steps> alternatives) {
    std::erase_if(alternatives, [](const Steps& each) { return each.empty(); });
    if (alternatives.size() > 1) return over({.kind = Kind::either}, alternatives);
    return alternatives.empty() ? Steps() : alternatives[0];
  }

  static PatternStep step_for(const OpDescriptor& descriptor, std::string_view label = {}) {
    return {.kind = Kind::op, .capture = label, .op = descriptor.id, .subject = descriptor.schema->name};
  }

  std::string_view new_label() { return labels_.emplace_back(cat("#", labels_.size())); }

  [[nodiscard]] std::optional<std::size_t> attribute_in(const std::optional<Expression>& expression) const {
    if (!expression || expression->kind != Expression::Kind::name) return std::nullopt;
    return position_by_name(op_.attributes, expression->word);
  }

  /// The attribute that a constant is, perhaps after casts.
  [[nodiscard]] std::optional<std::size_t> attribute_behind(const Input* input) const {
    for (std::size_t step = 0; step < definitions_.size() && !input->name.empty(); ++step) {
      const TextNode& node = *definitions_.at(input->name)[0];
      if (node.op == "Constant" && !node.attributes.empty()) return attribute_in(node.attributes[0].value);
      if ((!is_cast(node) && node.op != "Identity") || node.inputs.empty() || is_data(node.inputs[0])) break;
      input = node.inputs.data();
    }
    return attribute_in(input->value);
  }

  Steps pattern_of(const Input& input) {
    if (is_data(input)) return pattern_of(input.name, false);
    const auto attribute = attribute_behind(&input);
    if (attribute) clues.push_back({*attribute, new_label(), {}});
    return any_value(attribute ? clues.back().label : std::string_view());
  }

  /// At the root only a node will do, so there it may be empty.
  Steps pattern_of(const std::string& name, bool is_root) {
    if (++visits_ > 4 * max_steps) throw_invalid("the decomposition is too large to be fused");
    if (const auto port = position_by_name(op_.inputs, name))
      return is_root ? Steps() : any_value(op_.inputs[*port].name);
    // The two sides of a choice may define names in opposite orders.
    if (!data_.contains(name) || !open_.insert(name).second) return is_root ? Steps() : any_value();
    if (open_.size() > 200) throw_invalid("the decomposition is too deep to be fused");
    std::vector<Steps> alternatives;
    for (const TextNode* node : definitions_.at(name)) add_forms_of(*node, name, is_root, alternatives);
    open_.erase(name);
    return one_of(std::move(alternatives));
  }

  /// Those of a sum or product, with the operands of inner ones.
  void list_operands(const TextNode& node, std::vector<const Input*>& operands, std::size_t& room) const {
    for (const Input& input : node.inputs) {
      const auto found = data_.contains(input.name) ? definitions_.find(input.name) : definitions_.end();
      const TextNode* inner = found != definitions_.end() && found->second.size() == 1 ? found->second[0] : nullptr;
      if (room > 0 && inner != nullptr && inner->op == node.op && inner->domain.empty() && inner->inputs.size() == 2)
        list_operands(*inner, operands, --room);
      else
        operands.push_back(&input);
    }
  }

  /// Exporters leave out no-op casts, and write 1 / x and x * x in two forms each.
  void add_forms_of(const TextNode& node, const std::string& result, bool is_root, std::vector<Steps>& forms) {
    const auto callee = op_.callees.find(qualified_name(node.domain, node.op));
    const OpDescriptor& descriptor =
        callee != op_.callees.end() ? callee->second->descriptor : *find_standard_descriptor(node.op);
    const auto is = [&](OpId id, std::size_t inputs) { return descriptor.id == id && node.inputs.size() == inputs; };
    const bool is_copy = is(op_id<ops::Identity>, 1);
    const bool may_be_no_op = is_copy || is(op_id<ops::Cast>, 1) || is(op_id<ops::CastLike>, 2);
    if (may_be_no_op) forms.push_back(is_root ? pattern_of(node.inputs[0].name, true) : pattern_of(node.inputs[0]));
    if (is_copy) return;

    const bool regroups = is(op_id<ops::Add>, 2) || is(op_id<ops::Mul>, 2);
    std::vector<const Input*> operands;
    std::size_t room = regroups ? max_regrouped_operands - 2 : 0;
    list_operands(node, operands, room);
    if (may_be_no_op) operands.resize(1);
    std::vector<Steps> children;
    for (const Input* operand : operands) children.push_back(pattern_of(*operand));

    PatternStep root = step_for(may_be_no_op ? standard_descriptor(op_id<ops::Cast>) : descriptor,
                                regroups ? std::string_view() : new_label());
    root.regroups = regroups && children.size() > 2;
    root.result =
        static_cast<std::size_t>(std::find(node.outputs.begin(), node.outputs.end(), result) - node.outputs.begin());
    if (is_root && root.result > 0) return;
    for (const TextGraph::Attribute& attribute : node.attributes) {
      if (const auto own = attribute_in(attribute.value)) clues.push_back({*own, root.capture, attribute.name});
    }
    forms.push_back(over(root, children));

    const auto also = [&](OpId id, const std::vector<Steps>& inputs) {
      forms.push_back(over(step_for(standard_descriptor(id)), inputs));
    };
    if (is(op_id<ops::Reciprocal>, 1)) also(op_id<ops::Div>, {any_value(), children[0]});
    if (is(op_id<ops::Div>, 2) && !is_data(node.inputs[0])) also(op_id<ops::Reciprocal>, {children[1]});
    if (is(op_id<ops::Pow>, 2) && !is_data(node.inputs[1])) also(op_id<ops::Mul>, {children[0], children[0]});
    if (is(op_id<ops::Mul>, 2) && node.inputs[0].name == node.inputs[1].name)
      also(op_id<ops::Pow>, {pattern_of(node.inputs[0]), any_value()});
  }

  const Description& op_;
  std::map<std::string, std::vector<const TextNode*>> definitions_;  ///< Several, on the sides of a choice.
  std::set<std::string> data_;
  std::set<std::string> open_;
  std::deque<std::string> labels_;
  std::size_t made_ = 0;
  std::size_t visits_ = 0;  ///< Copies make no steps, but each choice between them doubles the work.
};

}  // namespace opmap::detail::described

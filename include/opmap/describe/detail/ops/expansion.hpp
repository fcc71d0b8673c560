#pragma once

// Builds the decomposition of one node. The adapters that read files lift its ops from the description's opset.

#include <algorithm>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/describe/detail/ops/node_rules.hpp"
#include "opmap/ops/detail/file/typing.hpp"

namespace opmap::detail::described {

class Expansion : BuilderBase {
 public:
  static Replacement expand(BuilderBase& builder, const AnyNode& node) {
    NodeRules rules(node);
    rules.check();
    const Description& op = *instance_of(node).description;
    return at_place(op.place, [&] { return Expansion(builder, node, rules, {}).results(); });
  }

 private:
  using Names = std::map<std::string, Values>;  ///< A variadic port's name stands for all of its values.

  Expansion(const BuilderBase& builder, const AnyNode& node, NodeRules& rules, Names names)
      : BuilderBase(builder),
        node_(node),
        op_(*instance_of(node).description),
        rules_(rules),
        names_(std::move(names)) {}

  Values results() {
    for (std::size_t k = 0; k < std::max(op_.inputs.size(), node_.input_count()); ++k)
      names_[op_.inputs[std::min(k, op_.inputs.size() - 1)].name].push_back(node_.input(k));
    add_passages(op_.decomposition);
    Values values;
    for (std::size_t k = 0; k < node_.output_count(); ++k) {
      const std::size_t port = std::min(k, op_.outputs.size() - 1);
      const std::string& name = op_.outputs[port].name;
      if (node_.output(k) && k - port >= named(name).size())
        throw_invalid("the line that defines ", quote(name), " gives fewer values than the node has");
      values.push_back(node_.output(k) ? named(name)[k - port] : Value());
    }
    return values;
  }

  [[nodiscard]] const Values& named(const std::string& name) const {
    const auto found = names_.find(name);
    if (found == names_.end()) throw_invalid("no line that is taken for this node defines ", quote(name));
    return found->second;
  }

  void add_passages(const std::vector<Passage>& passages) {
    for (const Passage& passage : passages) {
      at_place(printable(passage.key), [&] { add_nodes(passage.nodes); });
      if (!passage.condition) continue;
      const Truth truth = rules_.holds(*passage.condition);
      if (!truth) throw_unsupported(quote(passage.condition->text), " cannot be decided before the model runs");
      add_passages(*truth ? passage.then : passage.otherwise);
    }
  }

  void add_nodes(const std::vector<TextNode>& nodes) {
    for (const TextNode& text : nodes) {
      const Values made = op_.is_mapping ? add_node(text) : at_place(text.at, [&] { return add_node(text); });
      auto next = made.begin();
      for (const std::string& name : text.outputs) {
        const auto count = std::min(static_cast<std::ptrdiff_t>(count_of(name)), made.end() - next);
        if (!name.empty() && count > 0) names_[name].assign(next, next + count);
        next += count;
      }
    }
  }

  /// How many values a result's name stands for.
  [[nodiscard]] std::size_t count_of(const std::string& name) const {
    const auto port = position_by_name(op_.outputs, name);
    if (port && op_.outputs[*port].arity == Port::Arity::variadic) return node_.output_count() - *port;
    return 1;
  }

  Term static_value(const Expression& expression) {
    Term term = rules_.value_of(expression);
    if (!term.is_static())
      throw_unsupported("the value at ", expression.at, " is not known before the model runs; compute it with Shape");
    return term;
  }

  /// That of the inputs which the op ties to this one, or else what the numbers are.
  static DType literal_dtype(const Schema& schema, const std::vector<Draft::Input>& inputs, std::size_t position,
                             bool is_whole) {
    const Port* port = port_at(schema.inputs, position);
    if (port == nullptr) throw_invalid(schema.name, " takes at most ", schema.inputs.size(), " inputs");
    const DTypeSet allowed = port->types.tensors;
    if (allowed.only() != DType::unknown) return allowed.only();
    for (std::size_t k = 0; k < inputs.size(); ++k) {
      const Port* other = port_at(schema.inputs, k);
      if (!inputs[k].value || other == nullptr || !allowed.contains(inputs[k].value.dtype())) continue;
      const bool is_exponent = schema.name == "Pow" && is_float(inputs[k].value.dtype());
      if (is_exponent || std::string_view(other->type_variable) == port->type_variable) return inputs[k].value.dtype();
    }
    for (const auto& input : inputs) {
      if (input.value && input.value.dtype() == DType::unknown)
        throw_unsupported("the dtype of ", input.value.label(), " is unknown, so a number beside it has none");
    }
    return is_whole && allowed.contains(i64) ? i64 : f32;
  }

  std::vector<Draft::Input> inputs_of(const TextNode& text, const Schema& schema) {
    std::vector<Draft::Input> inputs;
    std::vector<std::pair<std::size_t, Term>> literals;
    for (const TextGraph::Input& input : text.inputs) {
      if (input.value) literals.emplace_back(inputs.size(), static_value(*input.value));
      for (const Value value : input.name.empty() ? Values(1) : named(input.name)) inputs.push_back({.value = value});
    }
    for (const auto& [position, term] : literals) {
      if (term.is(Term::Kind::none)) continue;
      const bool is_list = term.is(Term::Kind::list);
      const Terms numbers = is_list ? term.items : Terms{term};
      const bool is_whole = all_of(numbers, [](const Term& each) { return each.is(Term::Kind::integer); });
      inputs[position].value =
          constant(term.constant ? term.constant
                                 : constant_of(literal_dtype(schema, inputs, position, is_whole),
                                               is_list ? Ints{std::ssize(numbers)} : Ints(), numbers));
    }
    while (!inputs.empty() && !inputs.back()) inputs.pop_back();
    return inputs;
  }

  Attributes attributes_of(const TextNode& text, const OpDescriptor& descriptor) {
    const std::shared_ptr<void> defaults = default_op(descriptor);
    const std::vector<Field> fields = fields_of(descriptor, defaults.get());
    Attributes attributes;
    for (const TextGraph::Attribute& attribute : text.attributes) {
      const Term term = attribute.value ? static_value(*attribute.value) : Term::none();
      if (term.is(Term::Kind::none)) continue;
      const auto field = position_by_name(fields, attribute.name);
      const AttributeKind kind = field ? fields[*field].codec->kind : AttributeKind::encoded;
      const bool is_float = attribute.is_float || kind == AttributeKind::real || kind == AttributeKind::reals;
      attributes.push_back({attribute.name, attribute_of(term, is_float)});
    }
    return attributes;
  }

  /// An input without a declared dtype has that of the node's input at its position, as in Loop and Scan.
  Body body_of(const TextGraph& graph, const TextNode& text, const std::vector<Draft::Input>& inputs) {
    std::vector<Type> types;
    for (const auto& [name, declared] : graph.inputs) {
      const std::size_t k = types.size();
      if (text.op == "Loop" && k < 2)
        types.emplace_back(k == 0 ? i64 : boolean, Shape());
      else
        types.emplace_back(declared == DType::unknown && k < inputs.size() && inputs[k] ? inputs[k].value.dtype()
                                                                                        : declared);
    }
    return make_body(types, [&](const BuilderBase& builder, const Values& given) -> Replacement {
      Expansion inner(builder, node_, rules_, names_);
      for (std::size_t k = 0; k < given.size(); ++k) inner.names_[graph.inputs[k].first] = {given[k]};
      inner.add_nodes(graph.nodes);
      Values outputs;
      for (const std::string& name : graph.outputs) outputs.push_back(inner.named(name)[0]);
      return outputs;
    });
  }

  void add_bodies(const TextNode& text, const Schema& schema, const Draft& draft, Arguments& arguments) {
    for (const char* name : schema.bodies) {
      const auto found = position_by_name(text.attributes, name);
      if (!found || text.attributes[*found].value) throw_invalid("the required subgraph ", quote(name), " is missing");
      arguments.add(body_of(text.attributes[*found].graph[0], text, draft.inputs));
    }
    const auto is_graph = [](const TextGraph::Attribute& attribute) { return !attribute.value; };
    if (std::count_if(text.attributes.begin(), text.attributes.end(), is_graph) > std::ssize(arguments.bodies))
      throw_invalid(schema.name, " takes ", schema.bodies.size(), " subgraphs");
  }

  Values add_node(const TextNode& text) {
    const auto callee = op_.callees.find(qualified_name(text.domain, text.op));
    Draft draft{.version = callee == op_.callees.end() ? find_version(text.op, op_.opset) : nullptr};
    const OpDescriptor& written =
        draft.version != nullptr ? standard_descriptor(draft.version->op_index) : callee->second->descriptor;
    draft.inputs = inputs_of(text, *written.schema);
    draft.attributes = attributes_of(text, written);
    if (written.id == op_id<ops::Constant>) return {constant(file::constant_value(draft.attributes))};
    for (const std::string& name : text.outputs) {
      // A mapping asks only for the outputs that its node has.
      const auto port = op_.is_mapping ? position_by_name(op_.outputs, name) : std::nullopt;
      const bool is_wanted = !name.empty() && (!port || *port < node_.output_count());
      draft.outputs.insert(draft.outputs.end(), count_of(name), {is_wanted, is_wanted});
    }
    while (!draft.outputs.empty() && !draft.outputs.back().present) draft.outputs.pop_back();

    Arguments arguments;
    add_bodies(text, *written.schema, draft, arguments);
    const OpDescriptor& descriptor = draft.version != nullptr ? lift(draft) : written;
    for (const Draft::Input& input : draft.inputs) input.made ? arguments.add(input.made) : arguments.add(input.value);
    Values made = add(descriptor, make_op(descriptor, draft.attributes), arguments, draft.outputs.size());

    // Descriptions cast in case they must, and a target need not have the op for that.
    const bool may_be_idle = descriptor.id == op_id<ops::Identity> || descriptor.id == op_id<ops::Cast> ||
                             descriptor.id == op_id<ops::CastLike>;
    if (!may_be_idle || made[0].dtype() == DType::unknown || made[0].dtype() != draft.inputs[0].value.dtype())
      return made;
    store_->erase(made[0].producer()->id());
    return {draft.inputs[0].value};
  }

  AnyNode node_;
  const Description& op_;
  NodeRules& rules_;
  Names names_;
};

}  // namespace opmap::detail::described

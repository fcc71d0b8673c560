// `opmap op test --model`: a described op among its nearest neighbours.

#include <map>
#include <set>

#include "op_samples.hpp"
#include "opmap/describe/detail/ops/node_rules.hpp"
#include "opmap/eval/evaluate.hpp"
#include "opmap/verify/inputs.hpp"

namespace opmap::command {
namespace {

using detail::Access, detail::cat;

/// In execution order, with the node itself.
std::vector<AnyNode> with_neighbours(const AnyNode& node) {
  std::map<std::uint64_t, AnyNode> by_order{{Access::data(node).order, node}};
  const auto add = [&](const AnyNode& other) {
    if (other.body_count() == 0 && detail::can_evaluate(other)) by_order.emplace(Access::data(other).order, other);
  };
  for (const Value input : node.inputs()) {
    if (input && input.producer() && !input.type().contents) add(*input.producer());
  }
  for (const Value output : node.outputs()) {
    for (const AnyNode& user : output ? output.users() : std::vector<AnyNode>()) add(user);
  }
  std::vector<AnyNode> nodes;
  for (const auto& entry : by_order) nodes.push_back(entry.second);
  return nodes;
}

/// Gives a model's dynamic sizes small numbers.
class SmallSizes {
 public:
  Ints of(Value value, const Shape& dims) {
    Ints sizes;
    for (const Dim& dim : dims) {
      const Dim resolved = Access::store(value).context().symbols.resolve(dim);
      for (const Dim& symbol : symbols_in(substitute(resolved, sizes_))) sizes_.emplace_back(symbol, 2 + sizes_.size());
      const auto size = substitute(resolved, sizes_).constant();
      if (!size) throw_unsupported("too little is known of ", value.label());
      sizes.push_back(*size);
    }
    return sizes;
  }

  /// Absent unless the sizes tell its elements.
  Tensor constant_for(Value value) {
    if (value.is_constant()) return value.constant();
    const auto& contents = value.type().contents;
    return contents ? Tensor::of(value.dtype(), of(value, value.shape()), of(value, *contents)) : Tensor();
  }

 private:
  DimBindings sizes_;
};

/// Copies some nodes into a model of their own, with static sizes.
class Neighbourhood {
 public:
  explicit Neighbourhood(const std::vector<AnyNode>& nodes) {
    for (const AnyNode& node : nodes) {
      Values inputs;
      for (const Value input : node.inputs()) inputs.push_back(input ? copy_of(input) : input);
      const Values results = builder_.like(node, inputs);
      for (std::size_t k = 0; k < results.size(); ++k) copies_[node.output(k).id()] = results[k];
    }
    for (const AnyNode& node : nodes) {
      for (const Value output : node.outputs()) {
        const Value copy = output ? copies_.at(output.id()) : output;
        if (copy && (output.use_count() == 0 || output.use_count() > copy.use_count()))
          builder_.output(cat("output_", output.id()), copy);
      }
    }
  }

  [[nodiscard]] Graph<> graph() const { return builder_.finish(); }

 private:
  Value copy_of(Value value) {
    Value& copy = copies_[value.id()];
    if (copy) return copy;
    if (const Tensor constant = sizes_.constant_for(value)) return copy = builder_.constant(constant);
    const Ints shape = sizes_.of(value, value.shape());
    return copy = builder_.input(cat("input_", value.id()), value.dtype(), Shape(shape.begin(), shape.end()));
  }

  GraphBuilder<> builder_;
  std::map<detail::ValueId, Value> copies_;
  SmallSizes sizes_;
};

/// Returns what is wrong, if anything. Throws if the nodes cannot be run.
std::optional<std::string> fault_among(const Description& op, const std::vector<AnyNode>& nodes) {
  const Graph<> graph = Neighbourhood(nodes).graph();
  std::optional<std::string> fault;
  EvalOptions options;
  options.observer = [&](const AnyNode& node, const std::vector<Tensor>& results, double /*seconds*/) {
    if (!fault && Access::data(node).descriptor->id == op.descriptor.id)
      fault = contradiction(op, detail::described::NodeRules(node).declared_types(), results);
  };
  const std::vector<Tensor> inputs = generate_inputs(graph);
  const std::vector<Tensor> results = evaluate(graph, inputs, options);
  return fault ? fault : change_by_conversion(graph, inputs, results);
}

/// Equal for neighbourhoods that differ only in their weights.
std::string outline_of(const std::vector<AnyNode>& nodes) {
  std::string text;
  for (const AnyNode& node : nodes) {
    text += node.op_name();
    for (const Attribute& attribute : node.attributes()) text += detail::show(attribute.value) + ';';
    for (const Value input : node.inputs()) text += input ? to_string(input.type()) : "_";
  }
  return text;
}

OpSample sample_like(const AnyNode& node) {
  OpSample sample{.attributes = node.attributes(), .output_count = node.output_count()};
  SmallSizes sizes;
  for (const Value input : node.inputs()) {
    Tensor& tensor = sample.inputs.emplace_back(input ? sizes.constant_for(input) : Tensor());
    if (input && !tensor) tensor = generate_tensor(input.dtype(), sizes.of(input, input.shape()), sample.inputs.size());
  }
  return sample;
}

/// First alone, where a fault of its own cannot be taken for unfit inputs.
void test_node(const Description& op, const AnyNode& node, const std::vector<AnyNode>& nodes, OpFindings& findings) {
  Strings others;
  for (const AnyNode& other : nodes) {
    if (other != node) others.push_back(detail::printable(other.op_name()));
  }
  std::string subject = node.label();
  try {
    const OpTrial alone = try_sample(op, sample_like(node), true);
    if (alone.stage == OpTrial::Stage::contradicted)
      return findings.failures.push_back(cat(subject, ' ', alone.reason));
    if (alone.stage != OpTrial::Stage::passed) throw_unsupported(alone.reason);
    if (!others.empty()) subject += " among " + detail::join(others);
    const auto fault = fault_among(op, nodes);
    (fault ? findings.failures : findings.passed).push_back(fault ? subject + ": " + *fault : subject);
  } catch (const Error& error) {
    findings.notes.push_back(cat(subject, " cannot be run on generated inputs: ", error.what()));
  }
}

}  // namespace

void test_among_neighbours(const Description& op, const Graph<>& model, OpFindings& findings) {
  std::set<std::string> seen;
  detail::for_each_store(Access::store(model), [&](const detail::Store& store) {
    for (const detail::NodeId id : store.node_ids()) {
      if (store.node(id).descriptor->id != op.descriptor.id) continue;
      const std::vector<AnyNode> nodes = with_neighbours({store, id});
      if (seen.insert(outline_of(nodes)).second) test_node(op, {store, id}, nodes, findings);
    }
  });
}

}  // namespace opmap::command

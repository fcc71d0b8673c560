#pragma once

// Adds the nodes of a file's graph, or of a function at one of its calls, to a store.

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "opmap/ops/detail/file/functions.hpp"
#include "opmap/ops/detail/file/typing.hpp"

namespace opmap::detail::file {

/// ONNX Runtime reads a file that does not import ONNX's own domain at its newest opset, which is this one in 1.26.
inline constexpr int implied_opset = 26;

/// What holds for all graphs of a model, or for all graphs of one inlined call.
struct Reading {
  const FileModel& model;
  const Functions& functions;
  const FileFunction* function = nullptr;
  std::optional<AnyNode> call{};
  std::string prefix{};  ///< For the names of nodes and values.
  RecordId origin = no_record;

  [[nodiscard]] std::int64_t version_of(std::string_view domain) const {
    std::optional<std::int64_t> version;
    if (function != nullptr) version = imported_version(function->opsets, domain);
    if (!version) version = imported_version(model.opsets, domain);
    return version.value_or(domain.empty() ? implied_opset : 1);
  }
};

class GraphReader {
 public:
  GraphReader(const Reading& reading, Store& store, GraphReader* outer = nullptr)
      : reading_(reading), store_(store), outer_(outer), depth_(outer != nullptr ? outer->depth_ + 1 : 0) {
    check_nesting(depth_, store.context().caps);
    is_in_default_ = outer != nullptr && outer->is_in_default_;
  }

  void read_graph(const FileGraph& graph) {
    store_.name = graph.name;
    store_.extras = graph.extras;
    values_.reserve(graph.initializers.size() + graph.inputs.size() + graph.nodes.size());
    read_inputs(graph);
    Names outputs;
    for (const FileValueInfo& info : graph.value_infos) hints_[info.name] = &info.type;
    for (const FileValueInfo& output : graph.outputs) {
      outputs.emplace_back(output.name);
      if (output.type.kind != Type::Kind::unknown) hints_[output.name] = &output.type;
    }
    read_nodes(graph.nodes, outputs);
    for (const FileValueInfo& output : graph.outputs) {
      const ValueId id = find(output.name).value_or(no_value);
      if (id == no_value) throw_invalid("nothing defines the output ", quote(output.name));
      store_.add_output(terminal_of(output), id);
    }
    read_annotations(graph);
  }

  /// Puts the function's nodes ahead of the call, and returns what stands for its outputs.
  std::vector<ValueId> read_function() {
    const FileFunction& function = *reading_.function;
    const AnyNode call = *reading_.call;
    if (call.input_count() > function.inputs.size())
      throw_invalid("it has ", call.input_count(), " inputs, but its function takes ", function.inputs.size());
    if (call.output_count() > function.outputs.size())
      throw_invalid("it has ", call.output_count(), " outputs, but its function gives ", function.outputs.size());
    before_ = call.id();
    for (std::size_t k = 0; k < function.inputs.size(); ++k) define(function.inputs[k], call.input(k).id());
    Names outputs;
    for (std::size_t k = 0; k < call.output_count(); ++k)
      outputs.push_back(call.output(k) ? function.outputs[k] : std::string_view());
    read_nodes(function.nodes, outputs);
    std::vector<ValueId> results;
    for (std::size_t k = 0; k < outputs.size(); ++k) {
      results.push_back(find(outputs[k]).value_or(no_value));
      if (call.output(k) && results[k] == no_value) throw_invalid("nothing defines the output ", quote(outputs[k]));
    }
    return results;
  }

 private:
  void define(std::string_view name, ValueId id) {
    if (name.empty()) throw_invalid("an input or initializer has no name");
    if (!values_.emplace(name, id).second) throw_invalid("the value ", quote(name), " is defined twice");
  }

  /// no_value for a gap, and for an input that a call omits.
  std::optional<ValueId> find(std::string_view name) {
    if (name.empty()) return no_value;
    if (const auto found = values_.find(name); found != values_.end()) return found->second;
    const std::optional<ValueId> outer = outer_ != nullptr ? outer_->find(name) : std::nullopt;
    return outer ? std::optional(capture(*outer)) : std::nullopt;
  }

  ValueId capture(ValueId outer) {
    if (outer == no_value) return outer;
    const auto [entry, is_new] = captures_.emplace(outer, no_value);
    if (is_new) {
      entry->second = store_.add_capture(outer_->store_.value(outer));
      captured_.push_back(outer);
    }
    return entry->second;
  }

  /// What stands here for a value of the graph that holds the call.
  ValueId from_caller(ValueId id) { return outer_ == nullptr ? id : capture(outer_->from_caller(id)); }

  Type with_fresh_symbols(Type type) {
    if (!type.shape) return type;
    for (Dim& dim : *type.shape) {
      if (newest_unnamed(dim) != 0 || dim.constant().value_or(0) < 0) dim = store_.context().symbols.fresh();
    }
    return type;
  }

  /// An empty encoded type says that the file itself declared none.
  Terminal terminal_of(const FileValueInfo& info) {
    return {.name = info.name,
            .declared = with_fresh_symbols(info.type),
            .encoded_type = info.encoded_type ? info.encoded_type : std::make_shared<const std::string>(),
            .extras = info.extras};
  }

  /// Exporters copy the user's names unchecked, and runtimes do not compare the sizes that share one.
  static void tell_namesakes_apart(Shape& shape, std::unordered_map<std::string, int>& occurrences) {
    for (Dim& dim : shape) {
      if (const auto name = dim.symbol_name()) dim = dim_algebra::namesake(*name, ++occurrences[*name]);
    }
  }

  /// Tools that merge graphs store a shared constant once for each.
  static void require_same(std::string_view name, const Tensor& first, const Tensor& second) {
    if (first != second) throw_invalid("the value ", quote(name), " is defined twice, as two different constants");
  }

  void read_inputs(const FileGraph& graph) {
    std::unordered_map<std::string_view, const FileTensor*> weights;
    for (const FileTensor& weight : graph.initializers) {
      require_same(weight.name, weights.emplace(weight.name, &weight).first->second->tensor, weight.tensor);
    }
    std::unordered_map<std::string, int> occurrences;
    for (const FileValueInfo& input : graph.inputs) {
      const auto weight = weights.find(input.name);
      // Before IR 4 every initializer had to be listed as an input.
      if (weight != weights.end() && reading_.model.ir_version < 4) continue;
      Terminal terminal = terminal_of(input);
      if (!store_.is_body() && terminal.declared.shape) tell_namesakes_apart(*terminal.declared.shape, occurrences);
      const ValueId id = store_.add_input(std::move(terminal));
      define(input.name, id);
      if (weight == weights.end()) continue;
      const Type given(weight->second->tensor);
      if (provably_differ(given, input.type))
        throw_invalid("the input ", quote(input.name), " is ", input.type, ", but its default is ", given);
      store_.input_terminals.back().default_value = weight->second->tensor;
      store_.value(id).extras = weight->second->extras;
      weights.erase(weight);
    }
    for (const FileTensor& weight : graph.initializers) {
      if (weights.contains(weight.name)) add_constant(weight.name, weight.tensor, weight.extras);
    }
  }

  /// The constant or the input's default with this name, here or further out. Absent if there is none.
  [[nodiscard]] Tensor initializer(std::string_view name) const {
    const auto found = values_.find(name);
    if (found == values_.end()) return outer_ != nullptr ? outer_->initializer(name) : Tensor();
    if (found->second == no_value) return {};
    if (const Tensor& constant = store_.value(found->second).constant) return constant;
    for (const Terminal& input : store_.input_terminals) {
      if (input.name == name) return input.default_value;
    }
    return {};
  }

  void read_annotations(const FileGraph& graph) {
    if (graph.annotations.empty()) return;
    for (const FileAnnotation& annotation : graph.annotations) {
      const auto found = values_.find(annotation.value);
      if (found == values_.end()) continue;
      Annotation& known = store_.value(found->second).annotation;
      auto parameters = known ? *known : std::vector<AnnotatedParameter>();
      for (const auto& [key, name] : annotation.parameters) {
        if (Tensor tensor = initializer(name)) parameters.push_back({key, name, std::move(tensor)});
      }
      known = std::make_shared<const std::vector<AnnotatedParameter>>(std::move(parameters));
    }
    // The interface keeps its own, whichever values come to stand for it.
    for (std::size_t k = 0; k < store_.inputs().size(); ++k)
      store_.input_terminals[k].annotation = store_.value(store_.inputs()[k]).annotation;
    for (std::size_t k = 0; k < store_.output_count(); ++k)
      store_.output_terminals[k].annotation = store_.value(store_.output(k)).annotation;
  }

  void add_constant(const std::string& name, Tensor tensor, Extras extras) {
    if (const auto known = values_.find(name); known != values_.end() && known->second != no_value) {
      if (const Tensor& first = store_.value(known->second).constant) return require_same(name, first, tensor);
    }
    const ValueId id = store_.add_constant(std::move(tensor), reading_.prefix + name);
    store_.value(id).extras = std::move(extras);
    define(name, id);
  }

  void read_nodes(std::span<const FileNode> nodes, const Names& outputs) {
    const NodeOrder order(nodes, outputs);
    for (const FileNode* node : order.sorted()) {
      NodeId id = boundary;
      try {
        id = add_node(*node, order);
      } catch (const Error& error) {
        throw error.within(label_of(*node));
      }
      if (id != boundary) infer_node(store_, id);
    }
  }

  void read_attribute(const std::string& name, const FileAttribute& attribute, Attributes& values, NewNode& made) {
    if (attribute.form == FileAttribute::Form::reference) return read_reference(name, attribute, values, made);
    if (attribute.form == FileAttribute::Form::value) return values.push_back({name, attribute.value});
    for (const FileGraph& graph : attribute.graphs) {
      auto body = std::make_shared<Store>(store_.context(), true);
      GraphReader inner(reading_, *body, this);
      inner.read_graph(graph);
      made.bodies.push_back(
          {name, std::move(body), std::move(inner.captured_), attribute.form == FileAttribute::Form::graphs});
    }
  }

  /// Takes the call's attribute, or else the function's default, or else leaves the attribute out.
  void read_reference(const std::string& name, const FileAttribute& attribute, Attributes& values, NewNode& made) {
    if (!reading_.call) throw_invalid("attribute ", quote(name), " refers to that of a function, outside any function");
    if (is_in_default_)
      throw_invalid("the default of an attribute refers to the attribute ", quote(attribute.reference));
    const AnyNode call = *reading_.call;
    if (const AttributeValue* given = find_attribute(call.opaque()->attributes, attribute.reference))
      return values.push_back({name, *given});
    const std::size_t body_count = made.bodies.size();
    for (std::size_t k = 0; k < call.body_count(); ++k) {
      const BodyData& body = Access::data(call).bodies[k];
      if (body.name != attribute.reference) continue;
      NewBody copy{name, std::make_shared<Store>(*body.store, store_.context()), {}, body.in_list};
      for (const Value captured : call.captured_by(k)) copy.captured.push_back(from_caller(captured.id()));
      made.bodies.push_back(std::move(copy));
    }
    if (made.bodies.size() > body_count) return;
    for (const FileAttribute& usual : reading_.function->attribute_defaults) {
      if (usual.name != attribute.reference) continue;
      is_in_default_ = true;
      read_attribute(name, usual, values, made);
      is_in_default_ = false;
      return;
    }
  }

  /// `opset` is the same at every call.
  const OpVersion* standard_version(std::string_view op, std::int64_t opset) {
    const auto [entry, is_new] = versions_.try_emplace(op);
    return is_new ? entry->second = find_version(op, opset) : entry->second;
  }

  /// Returns `boundary` for a node that became a constant.
  NodeId add_node(const FileNode& node, const NodeOrder& order) {
    NewNode made{.outputs = {}, .name = node.name, .origin = reading_.origin, .extras = node.extras};
    made.inputs.reserve(node.inputs.size());
    for (const std::string& name : node.inputs) {
      const std::optional<ValueId> id = find(name);
      if (!id) throw_invalid("nothing defines its input ", quote(name));
      made.inputs.push_back(*id);
    }
    made.outputs.reserve(node.outputs.size());
    for (const std::string& name : node.outputs) made.outputs.push_back(!name.empty());
    Attributes attributes;
    for (const FileAttribute& attribute : node.attributes) read_attribute(attribute.name, attribute, attributes, made);

    const std::int64_t opset = reading_.version_of(node.domain);
    const OpVersion* version = node.domain.empty() ? standard_version(node.op_type, opset) : nullptr;
    const bool is_call = version == nullptr && reading_.functions.find(node) != nullptr;
    std::string why;
    if (version != nullptr && node.op_type == "Constant") {
      if (!node.inputs.empty() || !made.bodies.empty() || made.outputs.size() != 1 || !made.outputs[0])
        throw_invalid("a Constant has no inputs and one output");
      if (Tensor tensor = constant_value(attributes)) {
        add_constant(node.outputs[0], std::move(tensor), nullptr);
        return boundary;
      }
      why = "it is sparse";
    }
    if (reading_.call) {
      made.name = reading_.prefix + (node.name.empty() ? node.op_type : node.name);
    } else {
      made.origin = store_.context().history.add(
          {.name = std::string(source_name(node)), .op = qualified_name(node.domain, node.op_type)});
    }
    if (version != nullptr && why.empty()) {
      Draft draft{.version = version, .attributes = attributes};
      draft.inputs.reserve(made.inputs.size());
      for (const ValueId input : made.inputs) draft.inputs.push_back({.value = Value(store_, input)});
      for (const std::string& name : node.outputs) draft.outputs.push_back({!name.empty(), order.is_read(name)});
      why = take_lifted(store_, std::move(draft), made).value_or("");
    } else if (version == nullptr && node.domain.empty() && !is_call) {
      why = cat("opset ", opset, " has no such op");
    }
    if (made.descriptor->id == opaque_id)
      made.op = erase_op(OpaqueOp{node.domain, node.op_type, node.overload, opset, std::move(attributes), why});

    // A call's types come from its body once that is inlined. A stale hint would leave its mark on other nodes.
    const bool takes_hints = made.descriptor->id == opaque_id && !is_call;
    const NodeId id = store_.add_node(std::move(made), before_);
    name_results(node, store_.node(id).outputs, takes_hints);
    return id;
  }

  void name_results(const FileNode& node, const std::vector<ValueId>& results, bool takes_hints) {
    for (std::size_t k = 0; k < results.size(); ++k) {
      if (results[k] == no_value) continue;
      const std::string& name = node.outputs[k];
      define(name, results[k]);
      store_.value(results[k]).name = reading_.prefix + name;
      const auto hint = takes_hints ? hints_.find(name) : hints_.end();
      if (hint == hints_.end()) continue;
      // Annotated sizes are often stale, and would be folded into the model.
      Type type = *hint->second;
      if (type.shape) type.shape->assign(type.shape->size(), unnamed_dim(1));
      store_.value(results[k]).type = with_fresh_symbols(std::move(type));
    }
  }

  const Reading& reading_;
  Store& store_;
  GraphReader* outer_;
  int depth_;
  bool is_in_default_ = false;
  NodeId before_ = boundary;
  std::unordered_map<std::string_view, ValueId> values_;
  std::unordered_map<std::string_view, const Type*> hints_;
  std::unordered_map<std::string_view, const OpVersion*> versions_;
  std::unordered_map<ValueId, ValueId> captures_;  ///< By the value of the enclosing graph.
  std::vector<ValueId> captured_;
};

}  // namespace opmap::detail::file

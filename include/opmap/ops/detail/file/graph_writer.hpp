#pragma once

// Spells a graph and its subgraphs as a file does.

#include <map>
#include <string>
#include <string_view>
#include <tuple>
#include <unordered_map>
#include <utility>
#include <vector>

#include "opmap/ops/detail/file/declarations.hpp"
#include "opmap/ops/detail/file/inference_doubts.hpp"
#include "opmap/ops/detail/file/unique_names.hpp"
#include "opmap/ops/detail/file/value_infos.hpp"
#include "opmap/ops/detail/versions/adapt_network.hpp"
#include "opmap/ops/detail/versions/versions.hpp"
#include "opmap/ops/quirks.hpp"

namespace opmap::detail::file {

/// Writes the main graph, or the body of one function. Names are unique across all its scopes.
class GraphWriter {
 public:
  /// What the writer of a graph needs from that of the model.
  class Owner {
   public:
    /// Sets the domain and name of the op in `written`, for a node that is opaque or of a custom op.
    virtual void name_op(const AnyNode& node, FileNode& written) = 0;
    virtual void refuse(std::string reason) = 0;

    /// Declared shapes might make a runtime reject the model, so none are to be declared.
    void doubt_inference() { doubts_inference_ = true; }
    [[nodiscard]] bool doubts_inference() const { return doubts_inference_; }

   protected:
    ~Owner() = default;

   private:
    bool doubts_inference_ = false;
  };

  /// The body of a function takes no names from the model, so that equal bodies are written alike.
  GraphWriter(Owner& owner, int opset, bool is_function) : owner_(owner), opset_(opset), is_function_(is_function) {}

  FileGraph write(const Store& store) {
    find_shared_constants(store);
    if (has_body_that_may_not_fit(store)) owner_.doubt_inference();
    Scope scope(store);
    root_ = &scope;
    write_graph(scope, "main");
    root_ = nullptr;
    return std::move(scope.graph);
  }

 private:
  struct Scope {
    explicit Scope(const Store& of) : store(of), names(of.value_limit()) {}

    Scope(Scope& around, const AnyNode& node, std::size_t body) : Scope(*Access::data(node).bodies[body].store) {
      outer = &around;
      const Values values = node.captured_by(body);
      for (std::size_t k = 0; k < values.size(); ++k) captured[store.captures()[k]] = values[k].id();
    }

    const Store& store;
    Strings names;  ///< By value. Constants and captures get theirs when they are first used.
    Scope* outer = nullptr;
    std::unordered_map<ValueId, ValueId> captured;
    FileGraph graph;
  };

  struct Sharing {
    const Store* first_user;
    bool is_shared = false;
    std::string name{};
  };
  using TensorKey = std::tuple<const void*, DType, Ints>;

  static TensorKey key_of(const Tensor& tensor) {
    return {TensorAccess::storage(tensor).identity(), tensor.dtype(), tensor.shape()};
  }

  void find_shared_constants(const Store& root) {
    std::vector<const Store*> stores;
    for_each_store(root, [&](const Store& store) { stores.push_back(&store); });
    if (stores.size() == 1) return;
    for (const Store* store : stores) {
      for (const Value constant : Graph<>(*store).constants()) {
        if (constant.constant().size() == 0) continue;
        Sharing& sharing = sharings_.emplace(key_of(constant.constant()), Sharing{store}).first->second;
        sharing.is_shared = sharing.is_shared || sharing.first_user != store;
      }
    }
  }

  [[nodiscard]] bool is_interface(const Scope& scope) const { return scope.outer == nullptr && !is_function_; }

  std::string value_name(const std::string& own, const std::string& otherwise) {
    return value_names_.take(is_function_ ? "v" : own.empty() ? otherwise : own);
  }

  std::string add_initializer(Scope& scope, const ValueData& constant, const std::string& user) {
    const auto found = sharings_.empty() ? sharings_.end() : sharings_.find(key_of(constant.constant));
    Sharing* sharing = found != sharings_.end() && found->second.is_shared ? &found->second : nullptr;
    if (sharing != nullptr && !sharing->name.empty()) return sharing->name;
    std::string name = value_name(constant.name, user + "_constant");
    (sharing != nullptr ? *root_ : scope).graph.initializers.push_back({name, constant.constant, constant.extras});
    if (sharing != nullptr) sharing->name = name;
    return name;
  }

  std::string add_own_copy(Scope& scope, Value constant, const std::string& user) {
    std::string name = value_name(constant.name(), user + "_constant");
    scope.graph.initializers.push_back({name, constant.constant(), Access::data(constant).extras});
    return name;
  }

  std::string name_of(Scope& scope, ValueId id, const std::string& user) {
    if (id == no_value) return {};
    std::string& name = scope.names[id];
    if (!name.empty()) return name;
    const ValueData& value = scope.store.value(id);
    if (value.role == ValueData::Role::capture) return name = name_of(*scope.outer, scope.captured.at(id), user);
    if (value.role == ValueData::Role::constant) return name = add_initializer(scope, value, user);
    return name = value_name(value.name, value.name.empty() ? user + "_output" : "");
  }

  void write_inputs(Scope& scope) {
    const Store& store = scope.store;
    for (std::size_t k = 0; k < store.inputs().size(); ++k) {
      const Terminal& terminal = store.input_terminals[k];
      const ValueData& value = store.value(store.inputs()[k]);
      const std::string& name = scope.names[store.inputs()[k]] = value_name(terminal.name, "input");
      scope.graph.inputs.push_back(value_info(name, terminal, value.type));
      if (is_interface(scope)) name_expressions(terminal.declared, scope.graph.inputs.back().type);
      if (terminal.default_value) scope.graph.initializers.push_back({name, terminal.default_value, value.extras});
    }
  }

  /// Returns the outputs that need an Identity.
  std::vector<std::size_t> name_outputs(Scope& scope) {
    const Store& store = scope.store;
    std::vector<std::size_t> copied;
    std::unordered_map<std::string_view, std::size_t> first_with_name;
    for (std::size_t k = 0; k < store.output_count(); ++k) {
      const Terminal& terminal = store.output_terminals[k];
      const ValueId id = store.output(k);
      if (id == no_value) {  // a function must define even an output that its call omits
        scope.graph.outputs.push_back({.name = value_name("", "")});
        scope.graph.initializers.push_back({scope.graph.outputs.back().name, Tensor::scalar(f32, 0)});
        continue;
      }
      const ValueData& value = store.value(id);
      const std::size_t first = first_with_name.emplace(terminal.name, k).first->second;
      // A body that a rule made has no names, and gets an Identity: OpenVINO miscounts inputs that are also outputs.
      const bool is_namesake = !terminal.name.empty() && value.name == terminal.name;
      const bool is_input_itself = value.role == ValueData::Role::input && !is_function_ &&
                                   (is_namesake || (!is_interface(scope) && !identity_takes(value.type, opset_)));
      std::string name;
      if (is_interface(scope) && first != k && store.output(first) == id) {
        name = scope.graph.outputs[first].name;
      } else if (is_input_itself) {
        name = scope.names[id];
      } else {
        name = value_name(terminal.name, value.name.empty() ? "output" : value.name);
        if (is_interface(scope) && !terminal.name.empty() && name != terminal.name)
          throw_invalid("the output ", quote(terminal.name), " has the name of another input or output");
        if (value.role == ValueData::Role::result && scope.names[id].empty())
          scope.names[id] = name;
        else
          copied.push_back(k);
      }
      scope.graph.outputs.push_back(value_info(std::move(name), terminal, value.type));
      if (is_interface(scope)) require_declaration(terminal, scope.graph.outputs.back());
    }
    return copied;
  }

  void write_graph(Scope& scope, const std::string& default_name) {
    const Store& store = scope.store;
    scope.graph.name = store.name.empty() ? default_name : store.name;
    scope.graph.extras = store.extras;
    write_inputs(scope);
    const std::vector<std::size_t> copied = name_outputs(scope);
    const std::vector<NodeId> ids = store.node_ids();
    scope.graph.nodes.reserve(ids.size() + copied.size());
    for (const NodeId id : ids) write_node(scope, AnyNode(store, id));
    for (const std::size_t k : copied) {
      const std::string& output = scope.graph.outputs[k].name;
      if (const Type& type = store.value(store.output(k)).type; !identity_takes(type, opset_))
        owner_.refuse(cat("the output ", quote(output), ": it needs an Identity, which cannot be ", type));
      FileNode copy{.name = node_name(output + "_Identity"), .op_type = "Identity"};
      copy.inputs = {name_of(scope, store.output(k), output)};
      copy.outputs = {output};
      scope.graph.nodes.push_back(std::move(copy));
    }
    ValueInfos::add_to(scope.graph, store, scope.names, opset_, detail_for(scope));
    if (!is_function_) write_annotations(scope);
  }

  /// A subgraph gets no shapes: ONNX Runtime holds them against its own as it loads, even in a branch that never runs.
  [[nodiscard]] ValueInfos::Detail detail_for(const Scope& scope) const {
    if (is_function_) return ValueInfos::Detail::needed;
    return is_interface(scope) && !owner_.doubts_inference() ? ValueInfos::Detail::shapes : ValueInfos::Detail::dtypes;
  }

  void write_annotations(Scope& scope) {
    const Store& store = scope.store;
    FileGraph& graph = scope.graph;
    std::map<std::string_view, const Annotation*> annotations;  // by the names in the file
    const auto note = [&](const std::string& name, const Annotation& annotation) {
      if (annotation && !name.empty()) annotations.emplace(name, &annotation);
    };
    for (std::size_t k = 0; k < graph.inputs.size(); ++k)
      note(graph.inputs[k].name, store.input_terminals[k].annotation);
    for (std::size_t k = 0; k < graph.outputs.size(); ++k)
      note(graph.outputs[k].name, store.output_terminals[k].annotation);
    for (ValueId id = 0; id < store.value_limit(); ++id) note(scope.names[id], store.value(id).annotation);
    if (annotations.empty()) return;

    std::map<TensorKey, std::string> initializers;
    for (const FileTensor& each : graph.initializers) initializers.emplace(key_of(each.tensor), each.name);
    for (const auto& [name, annotation] : annotations) {
      FileAnnotation& written = graph.annotations.emplace_back(FileAnnotation{.value = std::string(name)});
      for (const AnnotatedParameter& parameter : **annotation) {
        std::string& initializer = initializers[key_of(parameter.tensor)];
        if (initializer.empty()) {
          initializer = value_name(parameter.name, "");
          graph.initializers.push_back({initializer, parameter.tensor});
        }
        written.parameters.push_back({parameter.key, initializer});
      }
    }
  }

  std::string node_name(const std::string& wanted) { return is_function_ ? "" : node_names_.take(wanted); }

  std::string node_name(const AnyNode& node, const std::string& op) {
    if (!node.name().empty()) return node_name(node.name());
    const History& history = Access::store(node).context().history;
    const RecordId source = history.first_source(Access::data(node).origin);
    if (source == no_record || history[source].name.empty()) return node_name(op);
    return node_name(history[source].op == op ? history[source].name : history[source].name + "_" + op);
  }

  void write_node(Scope& scope, const AnyNode& node) {
    FileNode written{.extras = Access::data(node).extras};
    Draft draft;
    if (node.schema().standard_index >= 0 || is_legacy(node)) {
      try {
        draft = lower(node, opset_);
      } catch (const Error& error) {
        return owner_.refuse(node.label() + ": " + error.what());
      }
      written.op_type = draft.version->name;
      // ONNX Runtime fuses one between quantizing pairs into an op that lacks this attribute.
      if (node.is<ops::AveragePool>()) adapt::lower_dilations(draft);
    } else {
      draft = draft_of(node);
      owner_.name_op(node, written);
    }
    written.name = node_name(node, written.op_type);
    written.inputs.reserve(draft.inputs.size());
    for (Draft::Input& input : draft.inputs) {
      if (input.made)
        written.inputs.push_back(add_initializer(scope, {.constant = std::move(input.made)}, written.name));
      else if (input.value.is_constant() && needs_own_copy(node, written.inputs.size()))
        written.inputs.push_back(add_own_copy(scope, input.value, written.name));
      else
        written.inputs.push_back(name_of(scope, input.value.id(), written.name));
    }
    for (const Draft::Output& output : draft.outputs)
      written.outputs.push_back(name_of(scope, output.value.id(), written.name));
    if (may_be_inferred_wrongly(node)) owner_.doubt_inference();
    for (Attribute& attribute : draft.attributes)
      written.attributes.push_back({.name = std::move(attribute.name), .value = std::move(attribute.value)});
    if (*draft.holder == node) {
      write_bodies(scope, node, written);
    } else {  // a Scan at opset 8, which also stands for the one in its body
      Scope between(scope, node, 0);
      write_bodies(between, *draft.holder, written);
    }
    scope.graph.nodes.push_back(std::move(written));
  }

  void write_bodies(Scope& scope, const AnyNode& node, FileNode& written) {
    for (std::size_t k = 0; k < node.body_count(); ++k) {
      const BodyData& body = Access::data(node).bodies[k];
      Scope inner(scope, node, k);
      write_graph(inner, body.name);
      drop_inferred_names(inner.graph.inputs);
      drop_inferred_names(inner.graph.outputs);
      if (node.is<ops::Scan>()) declare_ranks(inner.graph.outputs, inner.store);
      if (written.attributes.empty() || written.attributes.back().name != body.name) {
        written.attributes.push_back(
            {.name = body.name, .form = body.in_list ? FileAttribute::Form::graphs : FileAttribute::Form::graph});
      }
      written.attributes.back().graphs.push_back(std::move(inner.graph));
    }
  }

  Owner& owner_;
  int opset_;
  bool is_function_;
  Scope* root_ = nullptr;
  UniqueNames value_names_;
  UniqueNames node_names_;
  std::map<TensorKey, Sharing> sharings_;  ///< A constant that several graphs use is written once, in the outermost.
};

}  // namespace opmap::detail::file

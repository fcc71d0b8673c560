#pragma once

// A graph of builtins as a .tflite file.

#include <algorithm>
#include <filesystem>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include <flatbuffers/flexbuffers.h>

#include "opmap/core/on_demand.hpp"
#include "opmap/litert/container.hpp"
#include "opmap/litert/integer_ends.hpp"
#include "opmap/litert/placeholders.hpp"
#include "opmap/litert/quantization.hpp"
#include "opmap/litert/versions.hpp"
#include "opmap/version.hpp"

namespace opmap::litert {

struct SaveOptions {
  /// The ops, as "domain::Name", that the program registers with its interpreter. They are written as custom ops.
  Strings plugins{};
  /// Past this size the weights lie behind the FlatBuffer, and the file only gives their places.
  std::uint64_t most_inline_bytes = std::numeric_limits<std::int32_t>::max() - (1 << 20);
  /// Inputs and outputs in f32 that the file has in i8 or u8, with the scale of the integer kernels beside them.
  std::map<std::string, DType> integer_ends{};
};

/// One way to run a file. The graphs of a file share the weights that they have in common.
struct Signature {
  std::string name;
  Graph<> graph;
};

inline TensorType tensor_type_of(Value value) {
  using enum TensorType;
  static const std::map<DType, TensorType> types{
      {f32, float32}, {f16, float16}, {f64, float64}, {i8, int8},    {u8, uint8},  {DType::i4, int4},
      {i16, int16},   {u16, uint16},  {i32, int32},   {u32, uint32}, {i64, int64}, {DType::boolean, boolean}};
  const auto found = types.find(value.dtype());
  if (!query::is_ranked_tensor(value) || found == types.end())
    throw_unsupported("LiteRT has no tensor for ", value.label(), ", which is ", value.type());
  return found->second;
}

/// A plugin's attributes as a FlexBuffer map, which is how LiteRT's own custom ops take theirs.
inline std::vector<std::uint8_t> custom_options_of(const AnyNode& node) {
  flexbuffers::Builder map;
  const auto add = [&]<class T>(const T& value) {
    if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string>)
      map.Add(value);
    else if constexpr (std::is_same_v<T, Ints> || std::is_same_v<T, Floats> || std::is_same_v<T, Strings>)
      map.Vector([&] { std::ranges::for_each(value, [&](const auto& element) { map.Add(element); }); });
    else
      throw_unsupported("an attribute of ", node.label(), " is neither numbers nor text");
  };
  map.Map([&] {
    for (const auto& [name, value] : node.attributes()) {
      map.Key(name);
      std::visit(add, value);
    }
  });
  map.Finish();
  return map.GetBuffer();
}

class Writer {
 public:
  Writer(const std::vector<Signature>& all, const SaveOptions& options) : options_(options) {
    std::vector<Table> entries;
    for (const auto& [name, graph] : all) entries.push_back(signature(name, graph, add_subgraph(graph, std::nullopt)));
    const Table signatures = file_.list(entries);
    std::vector<Table> codes;
    for (const auto& [number, version, plugin] : codes_) {
      const Table name = plugin.empty() ? Table() : file_.text(plugin);
      codes.push_back(file_.table(static_cast<std::int8_t>(std::min(number, 127)), name, version, number));
    }
    const Table code_list = file_.list(codes), subgraphs = file_.list(subgraphs_);
    const Table description = file_.text("opmap " OPMAP_VERSION);
    const Table buffers = file_.buffers(options.most_inline_bytes);
    constexpr std::uint32_t schema_version = 3;
    model_ = file_.table(schema_version, code_list, subgraphs, description, buffers, Table(), Table(), signatures);
  }

  void write_to(OutputFile& out) { file_.write(model_, out); }

 private:
  using Indices = std::vector<std::int32_t>;

  struct Code {
    std::int32_t number = 0;
    std::int32_t version = 1;
    std::string plugin{};
    friend bool operator==(const Code&, const Code&) = default;
  };

  /// All of an operator but its tensors.
  struct Operation {
    Code code;
    std::uint8_t options_type = 0;
    Table options{};
    Table custom_options{};
  };

  struct Ends {
    std::int32_t subgraph = 0;
    Indices inputs{};
    Indices outputs{};
  };

  /// How a subgraph gets the values around it: as further inputs, which a loop's body also hands on.
  struct Captures {
    Values passed{};
    Values read{};  ///< What each of its own captures stands for.
    bool are_returned = false;
  };

  /// The subgraph that is being written.
  struct Scope {
    std::vector<Table> tensors;
    std::vector<Table> operators;
    Indices index_by_id;
    IntegerEnds ends{};
  };

  /// That of the nodes which quantize or dequantize it.
  Table quantization_of(Scope& scope, Value value) {
    if (const IntegerEnd* end = scope.ends.find(value)) return table_of(end->parameters);
    const std::vector<AnyNode> sources = converters_of(value);
    if (sources.empty()) return {};
    if (!have_same_parameters(sources)) throw_unsupported(value.label(), " would have two scales or zero points");
    const auto dequantize = sources[0].as<ops::DequantizeLinear>();
    if (dequantize && (*dequantize)->block_size > 0)
      return table_of_blocks(scope, dequantize->input(1), (*dequantize)->block_size);
    return table_of(query::parameters_of(sources[0]));
  }

  Table table_of(const Quantization& parameters) {
    const Table scales = file_.list(parameters.scales), zero_points = file_.list(parameters.zero_points);
    constexpr std::uint8_t no_details = 0;
    return file_.table(Table(), Table(), scales, zero_points, no_details, Table(),
                       static_cast<std::int32_t>(parameters.axis));
  }

  /// The scales of blocks are a tensor of their own, in f16.
  Table table_of_blocks(Scope& scope, Value scales, std::int64_t block_size) {
    constexpr std::uint8_t blockwise = 2;
    constexpr std::int32_t no_zero_points = -1;
    const Tensor& wide = scales.constant();
    const auto narrow = [](const RowFormula::Slab& slab) {
      return Tensor::of(f16, slab.shape, slab.operands[0].to_vector<float>());
    };
    const std::uint32_t buffer =
        file_.buffer_of(computed_on_demand(f16, wide.shape(), {wide.shape().at(0), {{wide, true}}, narrow}));
    const Table shape = sizes_of(scales, scales.shape(), 1);
    const auto index = static_cast<std::int32_t>(scope.tensors.size());
    scope.tensors.push_back(file_.table(shape, TensorType::float16, buffer));
    const Table details = file_.table(index, no_zero_points, static_cast<std::int32_t>(block_size));
    return file_.table(Table(), Table(), Table(), Table(), blockwise, details);
  }

  Table sizes_of(Value value, const opmap::Shape& shape, std::int32_t if_dynamic) {
    Indices sizes;
    for (const Dim& dim : shape) {
      const std::int64_t size = dim.constant().value_or(if_dynamic);
      if (!std::in_range<std::int32_t>(size)) throw_unsupported("a size of ", value.label(), " does not fit i32");
      sizes.push_back(static_cast<std::int32_t>(size));
    }
    return file_.list(sizes);
  }

  /// The runtime infers the shapes of results again, so only inputs need a `placeholder`.
  std::int32_t add_tensor(Scope& scope, Value value, const opmap::Shape* placeholder = nullptr, bool has_data = true) {
    TensorType type = tensor_type_of(value);
    if (const IntegerEnd* end = scope.ends.find(value)) type = end->dtype == i8 ? TensorType::int8 : TensorType::uint8;
    const std::uint32_t buffer = has_data && value.is_constant() ? file_.buffer_of(value.constant()) : 0;
    const Table shape = sizes_of(value, placeholder != nullptr ? *placeholder : value.shape(), 1);
    const Table signature = static_sizes(value.shape()) ? Table() : sizes_of(value, value.shape(), -1);
    const Table name = file_.text(value.name()), quantization = quantization_of(scope, value);
    constexpr bool is_variable = false, has_rank = true;
    scope.tensors.push_back(
        file_.table(shape, type, buffer, name, quantization, is_variable, Table(), signature, has_rank));
    return static_cast<std::int32_t>(scope.tensors.size() - 1);
  }

  /// An omitted input is -1.
  Indices indices_of(Scope& scope, const Values& values) {
    Indices indices;
    for (const Value given : values) {
      const Value value = scope.ends.tensor_for(given);
      if (value && scope.index_by_id[value.id()] < 0) scope.index_by_id[value.id()] = add_tensor(scope, value);
      indices.push_back(value ? scope.index_by_id[value.id()] : -1);
    }
    return indices;
  }

  template <class Op>
  Operation operation_of(Node<Op> node) {
    Operation operation{{Op::builtin.code, version_of(node)}, static_cast<std::uint8_t>(Op::builtin.options)};
    if (Op::builtin.options == 0 || node.body_count() > 0) return operation;
    operation.options = file_.table_from([&] {
      if constexpr (Op::builtin.fields > 0) {
        int count = 0;
        Op::attributes([&](std::string_view, auto member) {
          if (count < Op::builtin.fields) file_.add_field(Op::builtin.first_field + count++, (*node).*member);
        });
      }
    });
    return operation;
  }

  template <class... Op>
  Operation operation_among(const AnyNode& node, OpSet<Op...>) {
    constexpr std::int32_t custom = 32;
    std::optional<Operation> builtin;
    ((builtin = node.is<Op>() ? operation_of(Node<Op>(node)) : builtin), ...);
    if (builtin) return *builtin;
    if (query::is_half_of_pair(node))
      return {{node.is<ops::QuantizeLinear>() ? quantize_code : Dequantize::builtin.code, version_of(node)}};
    if (!lists::is_in(options_.plugins, node.op_name()) || node.body_count() > 0)
      throw_unsupported(node.label(), " is no builtin of LiteRT");
    return {.code = {.number = custom, .plugin = node.op_name()},
            .custom_options = file_.list(custom_options_of(node))};
  }

  void add_operator(Scope& scope, const FoldedNode& folded) {
    const AnyNode& node = folded.node;
    if (query::is_half_of_pair(node) && scope.ends.tensor_for(folded.inputs[0]) == scope.ends.tensor_for(node.output()))
      return;
    Operation operation = operation_among(node, Builtins());
    if (scope.ends.find(node.output()) != nullptr) operation.code = {.number = quantize_code};
    Values inputs = folded.inputs;
    if (node.is<FullyConnected>()) inputs.resize(3);

    Values passed;
    if (node.body_count() > 0) {
      for (const Value value : lists::joined(node.captured_by(0), node.captured_by(1))) {
        if (!value.is_constant() && !lists::is_in(passed, value)) passed.push_back(value);
      }
      const Ends first = add_subgraph(node.body(0), Captures{passed, node.captured_by(0)});
      const Ends second = add_subgraph(node.body(1), Captures{passed, node.captured_by(1), node.is<While>()});
      operation.options = file_.table(first.subgraph, second.subgraph);
    }
    const Table read = file_.list(indices_of(scope, lists::joined(inputs, passed)));
    Indices outputs = indices_of(scope, folded.outputs);
    for (const Value value : node.is<While>() ? passed : Values()) outputs.push_back(add_tensor(scope, value));
    const Table written = file_.list(outputs);

    append(scope, operation, read, written);
  }

  void append(Scope& scope, const Operation& operation, Table read, Table written) {
    if (!lists::is_in(codes_, operation.code)) codes_.push_back(operation.code);
    const auto code = static_cast<std::uint32_t>(std::ranges::find(codes_, operation.code) - codes_.begin());
    scope.operators.push_back(
        file_.table(code, read, written, operation.options_type, operation.options, operation.custom_options));
  }

  /// IF fills only one of two results that are one tensor, and WHILE overwrites its inputs one after the other. So each
  /// result gets a tensor of its own, unless a loop hands it on unchanged.
  Indices results_of_body(Scope& scope, const Values& outputs, const Indices& inputs, bool is_loop) {
    Indices results = indices_of(scope, outputs);
    for (std::size_t k = results.size(); k-- > 0;) {
      const bool is_shared = lists::count_of(results, results[k]) > 1 || (is_loop && lists::is_in(inputs, results[k]));
      if (!is_shared || (is_loop && results[k] == inputs[k])) continue;
      const Table read = file_.list(Indices{results[k]});
      results[k] = add_tensor(scope, outputs[k], nullptr, false);
      append(scope, {.code = {.number = Cast::builtin.code}}, read, file_.list(Indices{results[k]}));
    }
    return results;
  }

  /// That of a signature has no `body`.
  Ends add_subgraph(const Graph<>& graph, const std::optional<Captures>& body) {
    const Captures captures = body.value_or(Captures());
    Ends ends{.subgraph = static_cast<std::int32_t>(subgraphs_.size())};
    subgraphs_.emplace_back();
    Scope scope{
        {}, {}, Indices(graph.value_limit(), -1), body ? IntegerEnds() : IntegerEnds(graph, options_.integer_ends)};
    const auto placeholders = body ? decltype(placeholder_shapes(graph))() : placeholder_shapes(graph);
    for (const Value input : graph.inputs()) {
      const opmap::Shape* placeholder = body ? nullptr : &placeholders[ends.inputs.size()].second;
      ends.inputs.push_back(scope.index_by_id[input.id()] = add_tensor(scope, input, placeholder));
    }

    Indices passed;
    for (const Value value : captures.passed) passed.push_back(add_tensor(scope, value));
    for (std::size_t k = 0; k < captures.read.size(); ++k) {
      const Value outer = captures.read[k];
      const auto position = std::ranges::find(captures.passed, outer) - captures.passed.begin();
      scope.index_by_id[graph.captures()[k].id()] =
          outer.is_constant() ? add_tensor(scope, outer) : lists::nth(passed, position);
    }
    ends.inputs = lists::joined(ends.inputs, passed);

    for (const FoldedNode& node : folded_nodes(graph)) add_operator(scope, node);
    Values outputs;
    for (const auto& [name, value] : graph.outputs()) {
      if (value.is_constant() && value.constant().size() == 0)
        throw_unsupported("the output ", wording::quote(name), " is an empty constant, which LiteRT cannot hand out");
      outputs.push_back(value);
    }
    const Indices results =
        !body ? indices_of(scope, outputs) : results_of_body(scope, outputs, ends.inputs, captures.are_returned);
    ends.outputs = lists::joined(results, captures.are_returned ? passed : Indices());

    const Table tensors = file_.list(scope.tensors), operators = file_.list(scope.operators);
    const Table read = file_.list(ends.inputs), written = file_.list(ends.outputs);
    lists::nth(subgraphs_, ends.subgraph) = file_.table(tensors, read, written, operators);
    return ends;
  }

  Table signature(const std::string& key, const Graph<>& graph, const Ends& ends) {
    const auto entry = [&](const std::string& name, std::int32_t tensor) {
      return file_.table(file_.text(name), static_cast<std::uint32_t>(tensor));
    };
    std::vector<Table> inputs, outputs;
    for (const Value input : graph.inputs()) {
      if (graph.input_default(inputs.size())) {
        throw_unsupported("the input ", input.label(),
                          " has a default, which a signature cannot have; --freeze-initializers makes it a constant");
      }
      inputs.push_back(entry(input.name(), ends.inputs[inputs.size()]));
    }
    for (const auto& output : graph.outputs()) outputs.push_back(entry(output.name, ends.outputs[outputs.size()]));
    const Table read = file_.list(inputs), written = file_.list(outputs);
    const Table name = file_.text(key);
    return file_.table(read, written, name, Table(), static_cast<std::uint32_t>(ends.subgraph));
  }

  const SaveOptions& options_;
  Container file_;

  std::vector<Table> subgraphs_;
  std::vector<Code> codes_;
  Table model_;
};

/// Writes the whole file, or leaves what was there. Throws if a node is neither a builtin nor a plugin.
inline void save(const std::vector<Signature>& signatures, const std::filesystem::path& path,
                 const SaveOptions& options = {}) {
  Writer writer(signatures, options);
  OutputFile out(path);
  writer.write_to(out);
  out.commit();
}

inline void save(const Graph<>& graph, const std::filesystem::path& path, const SaveOptions& options = {}) {
  save(std::vector<Signature>{{"serving_default", graph}}, path, options);
}

}  // namespace opmap::litert

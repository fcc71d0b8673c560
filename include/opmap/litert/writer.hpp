#pragma once

// A graph of builtins as a .tflite file. Fields are added by their numbers in LiteRT's schema, so no generated header
// ties users to one version of FlatBuffers. The weights follow the tables, straight from where they are.

#include <algorithm>
#include <filesystem>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <flatbuffers/flatbuffers.h>

#include "opmap/core/output_file.hpp"
#include "opmap/litert/versions.hpp"
#include "opmap/version.hpp"

namespace opmap::litert {

using Table = flatbuffers::Offset<void>;
using Indices = std::vector<std::int32_t>;

inline TensorType tensor_type_of(Value value) {
  using enum TensorType;
  static const std::map<DType, TensorType> types{{f32, float32},
                                                 {f16, float16},
                                                 {f64, float64},
                                                 {i8, int8},
                                                 {u8, uint8},
                                                 {i16, int16},
                                                 {u16, uint16},
                                                 {i32, int32},
                                                 {u32, uint32},
                                                 {i64, int64},
                                                 {DType::boolean, boolean}};
  const auto found = types.find(value.dtype());
  if (!query::is_ranked_tensor(value) || found == types.end())
    throw_unsupported("LiteRT has no tensor for ", value.label(), ", which is ", value.type());
  return found->second;
}

class Writer {
 public:
  /// A FlatBuffer ends before 2 GiB. Weights that would pass `most_inline_bytes` lie behind it.
  Writer(const Graph<Builtins>& graph, std::uint64_t most_inline_bytes) {
    file_.ForceDefaults(true);
    const Ends ends = add_subgraph(graph, {});
    const auto signatures = file_.CreateVector(std::vector{signature(graph, ends)});
    std::vector<Table> codes;
    for (const auto& [code, version] : codes_)
      codes.push_back(table(static_cast<std::int8_t>(std::min(code, 127)), Table(), version, code));

    std::uint64_t size = file_.GetSize();
    for (const Tensor& weight : weights_) size += weight.byte_size() + (4 * alignment);
    is_inline_ = size <= most_inline_bytes;
    const auto buffers = file_.CreateVector(buffer_tables());
    constexpr std::uint32_t schema_version = 3;
    const auto description = file_.CreateString("opmap " OPMAP_VERSION);
    file_.Finish(table(schema_version, file_.CreateVector(codes), file_.CreateVector(subgraphs_), description, buffers,
                       Table(), Table(), signatures),
                 "TFL3");
  }

  void write_to(OutputFile& out) {
    std::vector<std::uint64_t> starts;
    std::uint64_t end = file_.GetSize();
    for (std::size_t k = 0; k < weights_.size(); ++k) {
      starts.push_back((end + sizeof(std::uint32_t) + alignment - 1) / alignment * alignment);
      end = starts[k] + weights_[k].byte_size();
      const std::uint64_t link = file_.GetSize() - links_[k];
      if (is_inline_)
        flatbuffers::WriteScalar(file_.GetBufferPointer() + link,
                                 static_cast<std::uint32_t>(starts[k] - sizeof(std::uint32_t) - link));
      else
        flatbuffers::WriteScalar(file_.GetBufferPointer() + link, starts[k]);
    }
    out.reserve(end);
    out.write({reinterpret_cast<const char*>(file_.GetBufferPointer()), file_.GetSize()});
    end = file_.GetSize();
    for (std::size_t k = 0; k < weights_.size(); ++k) {
      const auto bytes = weights_[k].bytes();
      const auto length = flatbuffers::EndianScalar(static_cast<std::uint32_t>(bytes.size()));
      out.write(std::string(starts[k] - end - sizeof length, '\0'));
      out.write({reinterpret_cast<const char*>(&length), sizeof length});
      out.write({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
      end = starts[k] + bytes.size();
    }
  }

 private:
  static constexpr std::uint64_t alignment = 16;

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
  };

  static flatbuffers::voffset_t field(int number) {
    return flatbuffers::FieldIndexToOffset(static_cast<flatbuffers::voffset_t>(number));
  }

  template <class T>
  void add_field(int number, T value) {
    if constexpr (std::is_enum_v<T>)
      add_field(number, static_cast<std::underlying_type_t<T>>(value));
    else if constexpr (std::is_same_v<T, bool>)
      add_field(number, static_cast<std::uint8_t>(value));
    else if constexpr (std::is_arithmetic_v<T>)
      file_.AddElement(field(number), value, T());
    else
      file_.AddOffset(field(number), value);
  }

  /// A table with these as its fields 0, 1, ... `Table()` leaves one out.
  template <class... Fields>
  Table table(Fields... fields) {
    const auto start = file_.StartTable();
    [[maybe_unused]] int number = 0;
    (add_field(number++, fields), ...);
    return file_.EndTable(start);
  }

  template <class Op>
  Table options_of(const Op& op) {
    if (Op::builtin.options == 0) return {};
    const auto start = file_.StartTable();
    if constexpr (Op::builtin.fields > 0) {
      int number = 0;
      Op::attributes([&](std::string_view, auto member) {
        if (number < Op::builtin.fields) add_field(number++, op.*member);
      });
    }
    return file_.EndTable(start);
  }

  /// Buffer 0 is that of all tensors without data. The links to the others are set once the tables' size is known.
  std::vector<Table> buffer_tables() {
    std::vector<Table> buffers{table()};
    for (const Tensor& weight : weights_) {
      const auto start = file_.StartTable();
      if (is_inline_) {
        add_field(0, std::uint32_t{0});
      } else {
        add_field(2, std::uint64_t{weight.byte_size()});
        add_field(1, std::uint64_t{0});
      }
      links_.push_back(file_.GetSize());
      buffers.emplace_back(file_.EndTable(start));
    }
    return buffers;
  }

  std::uint32_t buffer_of(Value value) {
    if (!value.is_constant() || value.constant().byte_size() == 0) return 0;
    const auto bytes = value.constant().bytes();
    const auto [entry, is_new] = buffer_by_bytes_.try_emplace({bytes.data(), bytes.size()}, weights_.size() + 1);
    if (is_new) weights_.push_back(value.constant());
    return entry->second;
  }

  std::int32_t add_tensor(Scope& scope, Value like, std::uint32_t buffer, const std::string& name) {
    const TensorType type = tensor_type_of(like);
    Indices placeholder, declared;
    for (const Dim& dim : like.shape()) {
      const std::int64_t size = dim.constant().value_or(-1);
      if (!std::in_range<std::int32_t>(size)) throw_unsupported("a size of ", like.label(), " does not fit i32");
      declared.push_back(static_cast<std::int32_t>(size));
      placeholder.push_back(size < 0 ? 1 : declared.back());
    }
    const auto shape = file_.CreateVector(placeholder);
    const Table signature = placeholder == declared ? Table() : file_.CreateVector(declared).Union();
    constexpr bool is_variable = false, has_rank = true;
    scope.tensors.push_back(
        table(shape, type, buffer, file_.CreateString(name), Table(), is_variable, Table(), signature, has_rank));
    return static_cast<std::int32_t>(scope.tensors.size() - 1);
  }

  /// An omitted input is -1.
  Indices indices_of(Scope& scope, const Values& values) {
    Indices indices;
    for (const Value value : values) {
      if (value && scope.index_by_id[value.id()] < 0)
        scope.index_by_id[value.id()] = add_tensor(scope, value, buffer_of(value), value.name());
      indices.push_back(value ? scope.index_by_id[value.id()] : -1);
    }
    return indices;
  }

  void add_operator(Scope& scope, const AnyNode& node, Builtin builtin, const Indices& inputs, const Indices& outputs,
                    Table options) {
    const std::pair code(builtin.code, version_of(node));
    if (!lists::is_in(codes_, code)) codes_.push_back(code);
    const auto position = static_cast<std::uint32_t>(std::ranges::find(codes_, code) - codes_.begin());
    const auto read = file_.CreateVector(inputs);
    const auto written = file_.CreateVector(outputs);
    scope.operators.push_back(table(position, read, written, static_cast<std::uint8_t>(builtin.options), options));
  }

  void add_node(Scope& scope, const AnyNode& node, Builtin builtin, Table options) {
    Values inputs = node.inputs();
    if (node.is<FullyConnected>()) inputs.resize(3);
    const Indices read = indices_of(scope, inputs);
    add_operator(scope, node, builtin, read, indices_of(scope, node.outputs()), options);
  }

  void add_control_flow(Scope& scope, const NodeIn<Builtins>& node, Builtin builtin) {
    Values passed;
    for (const Value value : lists::joined(node.captured_by(0), node.captured_by(1))) {
      if (!value.is_constant() && !lists::is_in(passed, value)) passed.push_back(value);
    }
    const bool is_loop = node.is<While>();
    const Ends first = add_subgraph(node.body(0), {passed, node.captured_by(0)});
    const Ends second = add_subgraph(node.body(1), {passed, node.captured_by(1), is_loop});
    const Indices read = indices_of(scope, lists::joined(node.inputs(), passed));
    Indices written = indices_of(scope, node.outputs());
    for (const Value value : is_loop ? passed : Values()) written.push_back(add_tensor(scope, value, 0, ""));
    add_operator(scope, node, builtin, read, written, table(first.subgraph, second.subgraph));
  }

  Ends add_subgraph(const Graph<Builtins>& graph, const Captures& captures) {
    Ends ends{.subgraph = static_cast<std::int32_t>(subgraphs_.size())};
    subgraphs_.emplace_back();
    Scope scope{{}, {}, Indices(graph.value_limit(), -1)};
    const auto inputs = graph.inputs();
    ends.inputs = indices_of(scope, {inputs.begin(), inputs.end()});

    Indices passed;
    for (const Value value : captures.passed) passed.push_back(add_tensor(scope, value, 0, value.name()));
    for (std::size_t k = 0; k < captures.read.size(); ++k) {
      const Value outer = captures.read[k];
      const auto position = std::ranges::find(captures.passed, outer) - captures.passed.begin();
      scope.index_by_id[graph.captures()[k].id()] =
          outer.is_constant() ? add_tensor(scope, outer, buffer_of(outer), outer.name()) : lists::nth(passed, position);
    }
    ends.inputs = lists::joined(ends.inputs, passed);

    for (const auto& node : graph.nodes()) {
      node.visit([&]<class Op>(Node<Op> typed) {
        if (typed.body_count() > 0) return add_control_flow(scope, node, Op::builtin);
        add_node(scope, typed, Op::builtin, options_of(*typed));
      });
    }
    Values outputs;
    for (const auto& [name, value] : graph.outputs()) {
      if (value.is_constant() && value.constant().size() == 0)
        throw_unsupported("the output ", wording::quote(name), " is an empty constant, which LiteRT cannot hand out");
      outputs.push_back(value);
    }
    ends.outputs = lists::joined(indices_of(scope, outputs), captures.are_returned ? passed : Indices());

    const auto tensors = file_.CreateVector(scope.tensors);
    const auto read = file_.CreateVector(ends.inputs);
    const auto written = file_.CreateVector(ends.outputs);
    lists::nth(subgraphs_, ends.subgraph) = table(tensors, read, written, file_.CreateVector(scope.operators));
    return ends;
  }

  Table signature(const Graph<Builtins>& graph, const Ends& ends) {
    const auto entry = [&](const std::string& name, std::int32_t tensor) {
      return table(file_.CreateString(name), static_cast<std::uint32_t>(tensor));
    };
    std::vector<Table> inputs, outputs;
    for (const Value input : graph.inputs()) {
      if (graph.input_default(inputs.size()))
        throw_unsupported("the input ", input.label(), " has a default, which a signature cannot have");
      inputs.push_back(entry(input.name(), ends.inputs[inputs.size()]));
    }
    for (const auto& output : graph.outputs()) outputs.push_back(entry(output.name, ends.outputs[outputs.size()]));
    const auto read = file_.CreateVector(inputs);
    const auto written = file_.CreateVector(outputs);
    return table(read, written, file_.CreateString("serving_default"));
  }

  flatbuffers::FlatBufferBuilder file_;
  std::vector<Table> subgraphs_;
  std::vector<std::pair<std::int32_t, std::int32_t>> codes_;  ///< Each with its version.
  std::vector<Tensor> weights_;
  std::map<std::pair<const std::byte*, std::size_t>, std::uint32_t> buffer_by_bytes_;
  std::vector<std::uint32_t> links_;  ///< Where each weight's link lies, counted from the end of the tables.
  bool is_inline_ = true;
};

struct SaveOptions {
  /// Past this size the weights lie behind the FlatBuffer, and the file only gives their places.
  std::uint64_t most_inline_bytes = std::numeric_limits<std::int32_t>::max() - (1 << 20);
};

/// Writes the whole file, or leaves what was there.
inline void save(const Graph<Builtins>& graph, const std::filesystem::path& path, const SaveOptions& options = {}) {
  Writer writer(graph, options.most_inline_bytes);
  OutputFile out(path);
  writer.write_to(out);
  out.commit();
}

}  // namespace opmap::litert

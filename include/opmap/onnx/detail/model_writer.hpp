#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "opmap/onnx/detail/encoder.hpp"
#include "opmap/onnx/detail/external_data.hpp"
#include "opmap/onnx/detail/types.hpp"
#include "opmap/ops/detail/file/file_model.hpp"

namespace opmap::detail::wire {

/// Shape inference in ONNX and ONNX Runtime cannot read external data, so what may be a shape or a list of sizes stays.
inline bool stays_inline(const Tensor& tensor) {
  const bool may_be_sizes = tensor.rank() <= 1 && (tensor.dtype() == i64 || tensor.dtype() == i32);
  return tensor.byte_size() < (may_be_sizes ? 64U * 1024 : 1024U);
}

/// The fields of a TensorProto. Given a data file, large elements go there. They must outlive `out` and `data`.
inline void encode_tensor(Encoder& out, const FileTensor& named, DataLayout* data) {
  const Tensor& tensor = named.tensor;
  if (!tensor) throw_invalid("tensor ", quote(named.name), " is absent, and cannot be saved");
  for (const std::int64_t size : tensor.shape()) out.integer(tensor_field::dims, size);
  out.integer(tensor_field::data_type, static_cast<std::int64_t>(tensor.dtype()));
  out.string_if_any(tensor_field::name, named.name);
  if (tensor.dtype() == DType::string) {
    out.strings(tensor_field::string_data, tensor.strings());
  } else if (data != nullptr && !stays_inline(tensor)) {
    data->place(TensorAccess::storage(tensor), out);
  } else {
    out.view(tensor_field::raw_data, TensorAccess::storage(tensor));
  }
  out.extras(named.extras);
}

/// Which large tensors go to the data file. Runtimes look there for weights, but not for every op's attributes.
enum class Outside : std::uint8_t { nothing, weights, all_tensors };

/// Lays out a ModelProto and its data file. The model must outlive this.
class ModelWriter {
 public:
  ModelWriter(std::string location, Outside outside) : data_(std::move(location)), outside_(outside) {}

  [[nodiscard]] const Encoder& message() const { return out_; }
  [[nodiscard]] const DataLayout& data() const { return data_; }

  void model(const FileModel& source) {
    out_.integer(model_field::ir_version, source.ir_version);
    out_.extras(source.extras);
    graph(model_field::graph, source.graph);
    in_function_ = true;
    for (const FileFunction& each : source.functions) function(each);
    opsets(model_field::opset_import, source.opsets);  // Last, so that a file cut between two fields is refused.
  }

 private:
  void opsets(Number field, const std::vector<FileOpset>& source) {
    for (const FileOpset& opset : source) {
      out_.message(field, [&] {
        out_.string(opset_field::domain, opset.domain);
        out_.integer(opset_field::version, opset.version);
      });
    }
  }

  void function(const FileFunction& source) {
    out_.message(model_field::functions, [&] {
      out_.string(function_field::name, source.name);
      out_.strings(function_field::input, source.inputs);
      out_.strings(function_field::output, source.outputs);
      out_.strings(function_field::attribute, source.attribute_names);
      for (const FileNode& each : source.nodes) node(function_field::node, each);
      opsets(function_field::opset_import, source.opsets);
      out_.string(function_field::domain, source.domain);
      for (const FileAttribute& each : source.attribute_defaults)
        attribute(function_field::attribute_proto, each, false);
      out_.string_if_any(function_field::overload, source.overload);
      for (const auto& [key, value] : source.metadata) out_.entry(function_field::metadata_props, key, value);
      out_.extras(source.extras);
    });
  }

  void graph(Number field, const FileGraph& source) {
    out_.message(field, [&] {
      for (const FileNode& each : source.nodes) node(graph_field::node, each);
      out_.string(graph_field::name, source.name);
      for (const FileTensor& each : source.initializers) tensor(graph_field::initializer, each, true);
      value_infos(graph_field::input, source.inputs);
      value_infos(graph_field::output, source.outputs);
      value_infos(graph_field::value_info, source.value_infos);
      for (const FileAnnotation& each : source.annotations) annotation(each);
      out_.extras(source.extras);
    });
  }

  void annotation(const FileAnnotation& source) {
    out_.message(graph_field::quantization_annotation, [&] {
      out_.string(annotation_field::tensor_name, source.value);
      for (const auto& [key, name] : source.parameters) out_.entry(annotation_field::parameters, key, name);
    });
  }

  void value_infos(Number field, const std::vector<FileValueInfo>& source) {
    for (const FileValueInfo& info : source) {
      out_.message(field, [&] {
        out_.string(value_info_field::name, info.name);
        if (info.encoded_type)
          out_.string_if_any(value_info_field::type, *info.encoded_type);
        else if (can_encode(info.type))
          out_.message(value_info_field::type, [&] { encode_type(info.type, info.type.kind, out_); });
        out_.extras(info.extras);
      });
    }
  }

  void node(Number field, const FileNode& source) {
    const bool is_constant = source.domain.empty() && source.op_type == "Constant";
    out_.message(field, [&] {
      out_.strings(node_field::input, source.inputs);
      out_.strings(node_field::output, source.outputs);
      out_.string_if_any(node_field::name, source.name);
      out_.string(node_field::op_type, source.op_type);
      for (const FileAttribute& each : source.attributes) attribute(node_field::attribute, each, is_constant);
      out_.string_if_any(node_field::domain, source.domain);
      out_.string_if_any(node_field::overload, source.overload);
      out_.extras(source.extras);
    });
  }

  void attribute(Number field, const FileAttribute& source, bool is_weight) {
    out_.message(field, [&] {
      out_.string(attribute_field::name, source.name);
      Number holder = 0;
      if (source.form == FileAttribute::Form::graph || source.form == FileAttribute::Form::graphs) {
        holder = source.form == FileAttribute::Form::graph ? attribute_field::g : attribute_field::graphs;
        for (const FileGraph& each : source.graphs) graph(holder, each);
      } else {
        holder = attribute_value(source.value, is_weight);
      }
      if (holder != 0) out_.integer(attribute_field::type, static_cast<std::int64_t>(attribute_type_of_field(holder)));
      out_.string_if_any(attribute_field::ref_attr_name, source.reference);
    });
  }

  /// Returns the field that holds it, or 0 if it brings its own type.
  Number attribute_value(const AttributeValue& value, bool is_weight) {
    using namespace attribute_field;
    switch (kind_of(value)) {
      case AttributeKind::integer: out_.integer(i, std::get<std::int64_t>(value)); return i;
      case AttributeKind::real: out_.real(f, std::get<float>(value)); return f;
      case AttributeKind::string: out_.string(s, std::get<std::string>(value)); return s;
      case AttributeKind::tensor: tensor(t, {.tensor = std::get<Tensor>(value)}, is_weight); return t;
      case AttributeKind::integers:
        for (const std::int64_t each : std::get<Ints>(value)) out_.integer(ints, each);
        return ints;
      case AttributeKind::reals:
        for (const float& each : std::get<Floats>(value)) out_.real(floats, each);
        return floats;
      case AttributeKind::strings: out_.strings(strings, std::get<Strings>(value)); return strings;
      case AttributeKind::tensors:
        for (const Tensor& each : std::get<std::vector<Tensor>>(value)) tensor(tensors, {.tensor = each}, false);
        return tensors;
      case AttributeKind::encoded: out_.encoded(std::get<EncodedAttribute>(value).bytes); break;
    }
    return 0;
  }

  void tensor(Number field, const FileTensor& source, bool is_weight) {
    const bool may_leave = outside_ >= (is_weight && !in_function_ ? Outside::weights : Outside::all_tensors);
    out_.message(field, [&] { encode_tensor(out_, source, may_leave ? &data_ : nullptr); });
  }

  Encoder out_;
  DataLayout data_;
  Outside outside_;
  bool in_function_ = false;
};

}  // namespace opmap::detail::wire

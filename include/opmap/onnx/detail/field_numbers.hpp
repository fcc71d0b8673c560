#pragma once

// The numbers in onnx.proto. The generated classes have them too, but those of an old ONNX lack the newer ones.

#include <array>
#include <cstddef>
#include <cstdint>

namespace opmap::detail::wire {

using Number = std::uint32_t;

namespace model_field {
inline constexpr Number ir_version = 1, graph = 7, opset_import = 8, training_info = 20, functions = 25;
}

namespace opset_field {
inline constexpr Number domain = 1, version = 2;
}

namespace entry_field {
inline constexpr Number key = 1, value = 2;
}

namespace function_field {
inline constexpr Number name = 1, input = 4, output = 5, attribute = 6, node = 7, opset_import = 9, domain = 10,
                        attribute_proto = 11, overload = 13, metadata_props = 14;
}

namespace graph_field {
inline constexpr Number node = 1, name = 2, initializer = 5, input = 11, output = 12, value_info = 13,
                        quantization_annotation = 14, sparse_initializer = 15;
}

namespace training_field {
inline constexpr Number initialization = 1, algorithm = 2;
}

namespace annotation_field {
inline constexpr Number tensor_name = 1, parameters = 2;
}

namespace value_info_field {
inline constexpr Number name = 1, type = 2;
}

namespace type_field {
inline constexpr Number tensor_type = 1, sequence_type = 4, optional_type = 9;
inline constexpr Number elem_type = 1, shape = 2;               // within those
inline constexpr Number dim = 1, dim_value = 1, dim_param = 2;  // within a shape, and within its dim
}  // namespace type_field

namespace node_field {
inline constexpr Number input = 1, output = 2, name = 3, op_type = 4, attribute = 5, domain = 7, overload = 8;
}

namespace attribute_field {
inline constexpr Number name = 1, f = 2, i = 3, s = 4, t = 5, g = 6, floats = 7, ints = 8, strings = 9, tensors = 10,
                        graphs = 11, tp = 14, type_protos = 15, type = 20, ref_attr_name = 21, sparse_tensor = 22,
                        sparse_tensors = 23;
}

namespace tensor_field {
inline constexpr Number dims = 1, data_type = 2, segment = 3, float_data = 4, int32_data = 5, string_data = 6,
                        int64_data = 7, name = 8, raw_data = 9, double_data = 10, uint64_data = 11, external_data = 13,
                        data_location = 14;
}

namespace sparse_field {
inline constexpr Number values = 1, indices = 2, dims = 3;
}

/// For each AttributeProto.AttributeType, the field that holds such a value.
inline constexpr std::array<Number, 15> field_of_attribute_type{
    0,
    attribute_field::f,
    attribute_field::i,
    attribute_field::s,
    attribute_field::t,
    attribute_field::g,
    attribute_field::floats,
    attribute_field::ints,
    attribute_field::strings,
    attribute_field::tensors,
    attribute_field::graphs,
    attribute_field::sparse_tensor,
    attribute_field::sparse_tensors,
    attribute_field::tp,
    attribute_field::type_protos,
};

/// 0 if the field holds no value.
constexpr std::uint64_t attribute_type_of_field(Number field) {
  for (std::size_t type = 1; type < field_of_attribute_type.size(); ++type) {
    if (field_of_attribute_type[type] == field) return type;
  }
  return 0;
}

enum class WireType : std::uint8_t { varint = 0, fixed64 = 1, bytes = 2, fixed32 = 5 };

}  // namespace opmap::detail::wire

#pragma once

// An entry of Ascend's files: an msopgen prototype, or one instance of an op for ATC. See docs/ascend.md.

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "opmap/graph/graph.hpp"

namespace opmap::command::ascend {

struct DTypeName {
  DType dtype;
  std::string_view name;
  int number;  ///< In Ascend's own enumeration.
};

inline constexpr std::array<DTypeName, 18> dtype_table{{
    {f32, "float", 0},
    {f16, "float16", 1},
    {i8, "int8", 2},
    {i32, "int32", 3},
    {u8, "uint8", 4},
    {i16, "int16", 6},
    {u16, "uint16", 7},
    {u32, "uint32", 8},
    {i64, "int64", 9},
    {u64, "uint64", 10},
    {f64, "double", 11},
    {boolean, "bool", 12},
    {DType::c64, "complex64", 16},
    {DType::c128, "complex128", 17},
    {bf16, "bfloat16", 27},
    {DType::i4, "int4", 29},
    {DType::f8e5m2, "float8_e5m2", 35},
    {DType::f8e4m3fn, "float8_e4m3fn", 36},
}};

/// A prototype has one dtype and format for each of its signatures, and an instance has one. An omitted input has none.
struct TensorDesc {
  std::string name{};
  Port::Arity arity = Port::Arity::required;  ///< In an instance, variadic ones of one name are a group.
  std::vector<DType> dtypes{};
  Strings formats{};  ///< In capitals.
  Ints shape{};       ///< -1 is a dynamic size.
  std::vector<std::array<std::int64_t, 2>> ranges{};
  std::string origin_format{};
  std::optional<Ints> origin_shape{};
  Tensor constant{};
};

struct AttributeDesc {
  std::string name{};
  std::string type{};  ///< As a description names it.
  bool is_required = false;
  std::optional<AttributeValue> value{};  ///< In a prototype, the default.
};

struct OpDesc {
  std::string op{};
  std::string name{};
  bool is_instance = false;
  std::vector<TensorDesc> inputs{};
  std::vector<TensorDesc> outputs{};
  std::vector<AttributeDesc> attributes{};
};

/// Throws an Error that names the file and the key. What it reads and cannot use goes into `notes`.
std::vector<OpDesc> read_ops(const std::string& path, Strings& notes);

/// The text of an ATC single-op file for a graph of one node. Throws if no op of Ascend's is known to equal it.
std::string single_op_file(const Graph<>& graph, Strings& notes);

}  // namespace opmap::command::ascend

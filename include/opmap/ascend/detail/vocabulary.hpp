#pragma once

// Ascend's words for dtypes, groups of dtypes and formats.

#include <iterator>
#include <sstream>

#include "opmap/ascend/detail/entry.hpp"
#include "opmap/core/lists.hpp"
#include "opmap/describe/detail/json_entry.hpp"

namespace opmap::detail::cann {

struct DTypeName {
  DType dtype;  ///< Unknown if ONNX has none.
  std::string_view name;
  int number = -1;  ///< In Ascend's own enumeration.

  [[nodiscard]] bool is_quantized() const { return name.starts_with('q'); }
};

/// A dtype is written by its first name.
inline constexpr auto dtype_table = std::to_array<DTypeName>({
    // clang-format off
    {f32, "float", 0}, {f16, "float16", 1}, {f64, "double", 11}, {bf16, "bfloat16", 27}, {boolean, "bool", 12},
    {i8, "int8", 2}, {i16, "int16", 6}, {i32, "int32", 3}, {i64, "int64", 9},
    {u8, "uint8", 4}, {u16, "uint16", 7}, {u32, "uint32", 8}, {u64, "uint64", 10},
    {DType::i4, "int4", 29}, {DType::i2, "int2", 31}, {DType::u2, "uint2", 32},
    {DType::c64, "complex64", 16}, {DType::c128, "complex128", 17},
    {DType::f8e5m2, "float8_e5m2", 35}, {DType::f8e4m3fn, "float8_e4m3fn", 36}, {DType::f8e8m0, "float8_e8m0", 37},
    {DType::f6e3m2, "float6_e3m2", 38}, {DType::f6e2m3, "float6_e2m3", 39}, {DType::f4e2m1, "float4_e2m1", 40},
    {i8, "qint8", 18}, {i16, "qint16", 19}, {i32, "qint32", 20}, {u8, "quint8", 21}, {u16, "quint16", 22},
    {{}, "dual_sub_int8", 14}, {{}, "dual_sub_uint8", 15}, {{}, "resource", 23}, {{}, "string_ref", 24},
    {{}, "dual", 25}, {{}, "variant", 26}, {{}, "uint1", 30}, {{}, "complex32", 33}, {{}, "hifloat8", 34},
    {{}, "float4_e1m2", 41}, {{}, "hifloat4", 42},
    // clang-format on
});

/// The members are in msopgen's order, which pairs them with the dtypes of the other tensors.
inline constexpr auto dtype_groups = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"numbertype",
     "float16 float double int8 int16 int32 int64 uint8 uint16 uint32 uint64 qint8 quint8 complex32 complex64 "
     "complex128 qint32 int2"},
    {"realnumbertype", "float16 float double int8 int16 int32 int64 uint8 uint16 uint32 uint64"},
    {"quantizedtype", "qint8 quint8 qint16 quint16 qint32"},
    {"IndexNumberType", "int32 int64"},
    {"BasicType",
     "float double int32 uint8 int16 int8 complex32 complex64 int64 qint8 quint8 qint32 qint16 quint16 uint16 "
     "complex128 float16 uint32 uint64 int2"},
    {"all",
     "float double int32 uint8 int16 int8 string complex32 complex64 int64 bool qint8 quint8 qint32 bfloat16 qint16 "
     "quint16 uint16 complex128 float16 resource variant uint32 uint64 int2"},
});

inline constexpr std::string_view format_names =
    "ND NCHW NHWC HWCN CHWN NCDHW NDHWC DHWCN DHWNC NC CN NCL MD NYUV NYUV_A ALL NULL FSR_NCHW BN_WEIGHT FILTER_HWCK "
    "NC1HWC0 NC1HWC0_C04 NDC1HWC0 NHWC1C0 C1HWC0 C1HWNC0 C1HWNCoC0 NC1C0HWPAD NC1KHKWHWC0 ND_RNN_BIAS "
    "FRACTAL_Z FRACTAL_Z_C04 FRACTAL_Z_G FRACTAL_Z_WINO FRACTAL_Z_3D FRACTAL_Z_3D_TRANSPOSE FRACTAL_ZZ "
    "FRACTAL_ZN_LSTM FRACTAL_ZN_RNN FRACTAL_NZ FRACTAL_NZ_C0_2 FRACTAL_NZ_C0_4 FRACTAL_NZ_C0_8 FRACTAL_NZ_C0_16 "
    "FRACTAL_NZ_C0_32 FRACTAL_DECONV FRACTAL_DECONV_TRANSPOSE FRACTAL_DECONV_SP_STRIDE_TRANS "
    "FRACTAL_DECONV_SP_STRIDE8_TRANS HASHTABLE_LOOKUP_LOOKUPS HASHTABLE_LOOKUP_KEYS HASHTABLE_LOOKUP_VALUE "
    "HASHTABLE_LOOKUP_OUTPUT HASHTABLE_LOOKUP_HITS";

/// A prototype for MindSpore joins a dtype and one of these, as in F16_5HD.
inline constexpr auto mindspore_formats = std::to_array<std::pair<std::string_view, std::string_view>>({
    // clang-format off
    {"Default", "ND"}, {"None", "ND"}, {"NCHW", "NCHW"}, {"NHWC", "NHWC"}, {"HWCN", "HWCN"}, {"NDHWC", "NDHWC"},
    {"5HD", "NC1HWC0"}, {"C1HWNCoC0", "C1HWNCoC0"},
    {"FracZ", "FRACTAL_Z"}, {"FracNZ", "FRACTAL_NZ"}, {"FracZNLSTM", "FRACTAL_ZN_LSTM"},
    // clang-format on
});

inline Strings words_in(std::string_view text) {
  std::istringstream stream{std::string(text)};
  return {std::istream_iterator<std::string>(stream), std::istream_iterator<std::string>()};
}

/// Without the letter case and the underscores, in which Ascend's tools differ: list_int is listInt too.
inline std::string bare(std::string_view word) {
  std::string letters;
  for (const char letter : word) {
    if (letter != '_' && letter != ' ') letters += to_lower(letter);
  }
  return letters;
}

/// The position in `valid` of the entry's word.
inline std::size_t choice_of(const JsonEntry& entry, std::string_view what, const Strings& valid) {
  const std::string word = bare(entry.text());
  for (std::size_t k = 0; k < valid.size(); ++k) {
    if (bare(valid[k]) == word) return k;
  }
  entry.reject(no_such_word(what, entry.text(), valid));
}

inline std::string read_format(const JsonEntry& entry) {
  static const Strings formats = words_in(format_names);
  return formats[choice_of(entry, "format", formats)];
}

/// Ascend's name, also as DT_FLOAT, or a usual one, such as fp16. The word stands at `place`.
inline DTypeName dtype_named(std::string_view word, const JsonEntry& place) {
  std::string name = bare(word);
  if (name.starts_with("dt")) name.erase(0, 2);
  for (const DTypeName& each : dtype_table) {
    if (bare(each.name) == name) return each;
  }
  if (const auto dtype = find_dtype(name)) return {*dtype, to_string(*dtype)};
  Strings valid{"half", "fp16", "fp32", "bf16", "string"};
  for (const DTypeName& each : dtype_table) valid.emplace_back(each.name);
  for (const auto& group : dtype_groups) valid.emplace_back(group.first);
  if (any_of(dtype_groups, [&](const auto& group) { return bare(group.first) == name; }))
    place.reject(cat(quote(word), " is a group of dtypes, which only a prototype's tensor can have"));
  place.reject(no_such_word("dtype", word, valid));
}

inline DTypeName dtype_numbered(const JsonEntry& entry) {
  for (const DTypeName& each : dtype_table) {
    if (each.number == read_integer(entry)) return each;
  }
  entry.reject(cat("there is no dtype with the number ", read_integer(entry)));
}

inline DType onnx_dtype(const DTypeName& theirs, Strings& notes) {
  if (theirs.is_quantized())
    notes.push_back(cat(theirs.name, " is read as ", theirs.dtype, ", as ONNX's dtypes do not tell what is quantized"));
  return theirs.dtype;
}

/// By name or by number. Rejects one that ONNX lacks.
inline DType read_dtype(const JsonEntry& entry, Strings& notes) {
  const DTypeName theirs = entry->is_number() ? dtype_numbered(entry) : dtype_named(entry.text(), entry);
  if (theirs.dtype == DType::unknown) entry.reject("ONNX has no dtype " + quote(theirs.name));
  return onnx_dtype(theirs, notes);
}

inline const DTypeName& name_of(DType dtype) {
  for (const DTypeName& each : dtype_table) {
    if (each.dtype == dtype && dtype != DType::unknown) return each;
  }
  throw_unsupported("the file has no type for ", dtype);
}

}  // namespace opmap::detail::cann

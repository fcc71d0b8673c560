#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "opmap/onnx/detail/external_data.hpp"
#include "opmap/onnx/detail/sparse.hpp"
#include "opmap/onnx/detail/typed_data.hpp"
#include "opmap/onnx/detail/types.hpp"
#include "opmap/ops/detail/file/file_model.hpp"

namespace opmap::detail::wire {

/// The fields of a TensorProto, not yet checked against each other.
struct TensorFields {
  std::string_view name;
  std::int64_t data_type = 0;
  Ints dims;
  std::string_view raw_data;
  std::uint32_t typed_fields = 0;  ///< Bit k is set if the typed field numbered k has elements.
  bool is_external = false;
  bool is_segment = false;
  std::vector<std::string_view> external_data;
  std::string extras;

  explicit TensorFields(std::string_view message) {
    for (Decoder field(message); field.next();) {
      switch (field.number) {
        case tensor_field::name: name = field.bytes(); break;
        case tensor_field::data_type: data_type = field.integer(); break;
        case tensor_field::dims: field.append_to(dims); break;
        case tensor_field::raw_data: raw_data = field.bytes(); break;
        case tensor_field::data_location: is_external = field.integer() == 1; break;
        case tensor_field::segment: is_segment = true; break;
        case tensor_field::external_data: external_data.push_back(field.bytes()); break;
        case tensor_field::string_data: typed_fields |= 1U << field.number; break;
        case tensor_field::float_data:
        case tensor_field::double_data:
        case tensor_field::int32_data:
        case tensor_field::int64_data:
        case tensor_field::uint64_data: typed_fields |= field.payload.empty() ? 0 : 1U << field.number; break;
        default: extras += field.whole;
      }
    }
  }
};

/// Reads the tensors of one file, as views wherever the file has their bytes in one piece.
class TensorReader {
 public:
  /// `path` is empty for bytes in memory.
  TensorReader(const std::shared_ptr<const void>& file, const std::filesystem::path& path,
               const onnx::LoadOptions& options)
      : file_(file), data_files_(path, options.data_files), densify_budget_(as_size(options.caps.max_sparse_bytes)) {}

  [[nodiscard]] Strings data_files() const { return data_files_.paths(); }
  [[nodiscard]] std::size_t sparse_bytes() const { return sparse_bytes_; }

  FileTensor dense(std::string_view message) {
    TensorFields fields(message);
    try {
      return {std::string(fields.name), with_proper_bools(elements(fields, message)),
              to_extras(std::move(fields.extras))};
    } catch (const Error& error) {
      throw error.within(fields.name.empty() ? "tensor" : "tensor " + quote(fields.name));
    }
  }

  FileTensor sparse(std::string_view message) {
    std::optional<std::string_view> values;
    std::optional<std::string_view> indices;
    Ints shape;
    for (Decoder field(message); field.next();) {
      if (field.number == sparse_field::values) field.store_once(values);
      if (field.number == sparse_field::indices) field.store_once(indices);
      if (field.number == sparse_field::dims) field.append_to(shape);
    }
    if (!values) throw_invalid("a sparse tensor has no values");
    FileTensor result = dense(*values);
    try {
      result.tensor = densify(result.tensor, indices ? dense(*indices).tensor : Tensor(), shape, densify_budget_);
      sparse_bytes_ += result.tensor.byte_size();
    } catch (const Error& error) {
      throw error.within("sparse tensor " + quote(result.name));
    }
    return result;
  }

 private:
  Tensor elements(const TensorFields& fields, std::string_view message) {
    if (fields.is_segment) throw_unsupported("tensors in segments are not supported");
    const DType dtype = decode_dtype(fields.data_type);
    if (dtype == DType::unknown) throw_invalid("it has no data type");
    const TypedField typed = typed_field_of(dtype);
    if ((fields.typed_fields & ~(1U << typed.number)) != 0) {
      throw_invalid("its elements are in a field for another type; those of ", dtype, " belong in ", typed.name);
    }
    const bool is_raw = !fields.raw_data.empty();
    if (int{is_raw} + int{fields.is_external} + int{fields.typed_fields != 0} > 1) {
      throw_invalid("it has more than one of raw_data, ", typed.name, " and external data");
    }
    if (is_raw) return view_tensor(dtype, fields.dims, fields.raw_data, file_);
    if (!fields.is_external) return decode_typed_data(dtype, fields.dims, message, file_);
    auto [bytes, owner] = data_files_.find(fields.external_data, byte_count(dtype, element_count(fields.dims)));
    return view_tensor(dtype, fields.dims, bytes, std::move(owner));
  }

  std::shared_ptr<const void> file_;
  DataFiles data_files_;
  std::size_t sparse_bytes_ = 0;
  std::size_t densify_budget_;
};

}  // namespace opmap::detail::wire

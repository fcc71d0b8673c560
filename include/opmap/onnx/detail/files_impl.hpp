#pragma once

#include <cstring>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "opmap/core/caps.hpp"
#include "opmap/core/detail/config.hpp"
#include "opmap/core/function_ref.hpp"
#include "opmap/core/output_file.hpp"
#include "opmap/onnx/detail/data_file_names.hpp"
#include "opmap/onnx/detail/foreign_formats.hpp"
#include "opmap/onnx/detail/model_reader.hpp"
#include "opmap/onnx/detail/model_writer.hpp"
#include "opmap/onnx/detail/output_lock.hpp"
#include "opmap/ops/detail/file/file_model.hpp"

namespace opmap::detail {
namespace wire {

/// Protobuf's parsers refuse a longer message.
inline constexpr std::uint64_t max_message_bytes = (std::uint64_t{1} << 31U) - 1;

inline onnx::BytesInMemory copy_of(std::string_view bytes) {
  const std::shared_ptr<std::byte> copy = allocate_bytes(bytes.size());
  std::memcpy(copy.get(), bytes.data(), bytes.size());
  return {as_text({copy.get(), bytes.size()}), copy};
}

template <class Read>
auto read_file(const std::filesystem::path& path, std::string_view expected, const onnx::LoadOptions& options,
               const Read& read) {
  const auto file = std::make_shared<const MappedFile>(path);
  if (file->bytes().empty()) throw_invalid(cite(path), " is empty");
  try {
    const auto [bytes, owner] = options.copies_file ? copy_of(file->bytes()) : onnx::BytesInMemory{file->bytes(), file};
    TensorReader tensors(owner, path, options);
    auto result = read(bytes, tensors);
    // A save replaces the model before its data file, so the same model means the same weights.
    if (!tensors.data_files().empty() && id_of(path) != file->id()) throw_invalid("it was replaced while it was read");
    return result;
  } catch (const Error& error) {
    const std::string_view format = foreign_format(file->bytes());
    if (!format.empty()) throw_invalid(cite(path), " is not ", expected, ", but ", format);
    throw error.within(cite(path));
  }
}

/// Moves out as little as makes the model fit, but no less than `least`.
inline ModelWriter encode_to_fit(const FileModel& model, const std::string& location, Outside least, Outside most) {
  for (Outside outside = least;; outside = outside == Outside::nothing ? Outside::weights : Outside::all_tensors) {
    ModelWriter writer(location, outside);
    writer.model(model);
    if (writer.message().size() <= max_message_bytes) return writer;
    if (outside == most) {
      throw_unsupported("the model takes ", writer.message().size(), " bytes ",
                        most == Outside::nothing ? "without" : "even with",
                        " external data, but an ONNX file holds at most 2 GB");
    }
  }
}

inline Encoder encoded_tensor(const FileTensor& tensor) {
  Encoder message;
  encode_tensor(message, tensor, nullptr);
  if (message.size() > max_message_bytes) {
    throw_unsupported("tensor ", quote(tensor.name), " takes ", message.size(),
                      " bytes, but an ONNX file holds at most 2 GB");
  }
  return message;
}

/// Two files cannot be renamed at once, and an old model must never meet new weights. So a third file bridges the gap:
/// the new model, with its weights under their temporary name. `write_bridge(file, location)` writes it.
inline void commit_both(OutputFile& model, OutputFile& data,
                        FunctionRef<void(OutputFile&, const std::string&)> write_bridge) {
  model.finish();
  data.finish();
  const std::string weights = data.temporary();
  const std::string second_name = weights + "2";
  const bool replaces = ::access(model.path().c_str(), F_OK) == 0 && ::access(data.path().c_str(), F_OK) == 0;
  if (!replaces) {
    data.commit();
    model.commit();
    return;
  }
  OutputFile bridge(model.path());
  write_bridge(bridge, std::filesystem::path(weights).filename().string());
  bridge.commit();
  data.abandon();
  // Without hard links, the bridge lacks its weights for a moment; but it never reads wrong ones.
  const bool is_linked = ::link(weights.c_str(), second_name.c_str()) == 0;
  if (std::rename((is_linked ? second_name : weights).c_str(), data.path().c_str()) != 0)
    throw_system_error("write", data.path());
  model.commit();
  ::unlink(weights.c_str());
}

}  // namespace wire

OPMAP_COMPILED_ONCE FileModel read_model_file(const std::filesystem::path& path, const onnx::LoadOptions& options) {
  FileModel model =
      wire::read_file(path, "an ONNX model", options, [&](std::string_view bytes, wire::TensorReader& tensors) {
        return wire::ModelReader(tensors, options.caps).model(bytes);
      });
  model.path = std::filesystem::absolute(path).string();
  return model;
}

OPMAP_COMPILED_ONCE FileModel read_model_bytes(std::string_view bytes, const std::shared_ptr<const void>& owner,
                                               const onnx::LoadOptions& options) {
  if (bytes.empty()) throw_invalid("the model is empty");
  try {
    wire::TensorReader tensors(owner, {}, options);
    return wire::ModelReader(tensors, options.caps).model(bytes);
  } catch (const Error&) {
    const std::string_view format = wire::foreign_format(bytes);
    if (!format.empty()) throw_invalid("the bytes are not an ONNX model, but ", format);
    throw;
  }
}

OPMAP_COMPILED_ONCE FileTensor read_tensor_bytes(std::string_view bytes, const std::shared_ptr<const void>& owner) {
  return wire::TensorReader(owner, {}, {}).dense(bytes);
}

OPMAP_COMPILED_ONCE std::string model_bytes(const FileModel& model) {
  wire::OutputBytes out;
  wire::encode_to_fit(model, {}, wire::Outside::nothing, wire::Outside::nothing).message().write_to(out);
  return std::move(out.bytes);
}

OPMAP_COMPILED_ONCE std::string tensor_bytes(const FileTensor& tensor) {
  wire::OutputBytes out;
  wire::encoded_tensor(tensor).write_to(out);
  return std::move(out.bytes);
}

OPMAP_COMPILED_ONCE FileTensor read_tensor_file(const std::filesystem::path& path) {
  return wire::read_file(path, "an ONNX tensor", {},
                         [](std::string_view bytes, wire::TensorReader& tensors) { return tensors.dense(bytes); });
}

OPMAP_COMPILED_ONCE void write_model_file(const FileModel& model, const std::filesystem::path& path,
                                          std::optional<bool> external_data) {
  using wire::Outside;
  const Outside least = external_data.value_or(!model.data_files.empty()) ? Outside::weights : Outside::nothing;
  const Outside most = external_data.value_or(true) ? Outside::all_tensors : Outside::nothing;
  const auto encode = [&](const std::string& location) { return wire::encode_to_fit(model, location, least, most); };
  const std::string usual_location = path.filename().string() + ".data";
  wire::ModelWriter writer = encode(usual_location);
  for (const std::string& source : model.data_files) {
    if (wire::is_same_file(source, path) && wire::is_taken(path))
      throw_invalid("cannot write ", wire::cite(path), ": it holds the weights of the source; choose another name");
  }
  wire::OutputFile file(path);
  wire::require_no_weights_in(path);

  const wire::OutputLock lock(path);
  wire::DataFileNames names(path, model);
  const auto data = writer.data().empty() ? wire::DataFileNames::Choice{{}, true} : names.choose(writer.data());
  if (!data.path.empty() && data.path.filename() != usual_location) writer = encode(data.path.filename().string());
  writer.message().write_to(file);
  if (data.is_written) {
    file.commit();
  } else {
    wire::OutputFile data_file(data.path, path);
    writer.data().write_to(data_file);
    wire::commit_both(file, data_file, [&](wire::OutputFile& bridge, const std::string& location) {
      encode(location).message().write_to(bridge);
    });
  }
  names.remove_old(data.path);
}

OPMAP_COMPILED_ONCE void write_tensor_file(const FileTensor& tensor, const std::filesystem::path& path) {
  const wire::Encoder message = wire::encoded_tensor(tensor);
  wire::OutputFile file(path);
  message.write_to(file);
  file.commit();
}

}  // namespace opmap::detail

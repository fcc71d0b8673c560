#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <string_view>

namespace opmap::detail::wire {

inline constexpr std::string_view lfs_pointer_start = "version https://git-lfs";
inline constexpr std::string_view lfs_pointer = "a Git LFS pointer; fetch the real file with `git lfs pull`";

/// What a file that could not be read seems to be, or nothing.
inline std::string_view foreign_format(std::string_view bytes) {
  using namespace std::string_view_literals;
  struct Signature {
    std::size_t offset;
    std::string_view magic;
    std::string_view format;
  };
  constexpr std::array<Signature, 12> signatures{{
      {0, lfs_pointer_start, lfs_pointer},
      {0, "PK\x03\x04", "a zip archive, perhaps a PyTorch checkpoint; unpack it or export it to ONNX"},
      {0, "\x80\x02", "a Python pickle, perhaps a PyTorch checkpoint; export it to ONNX"},
      {0, "\x80\x04", "a Python pickle; export it to ONNX"},
      {0, "\x80\x05", "a Python pickle; export it to ONNX"},
      {0, "\x1f\x8b", "a gzip archive; unpack it"},
      {0, "\x89HDF", "an HDF5 file, perhaps a Keras model; export it to ONNX"},
      {0, "\x93NUMPY", "a NumPy array"},
      {0, "GGUF", "a GGUF file"},
      {4, "TFL3", "a TensorFlow Lite model"},
      {4, "ORTM", "a model in ONNX Runtime's own format"},
      {4, "\0\0\0\0{\""sv, "a safetensors file, which holds weights and no graph"},
  }};
  for (const auto& [offset, magic, format] : signatures) {
    if (bytes.substr(std::min(offset, bytes.size())).starts_with(magic)) return format;
  }
  if (bytes.starts_with("\xEF\xBB\xBF")) bytes.remove_prefix(3);
  bytes.remove_prefix(std::min(bytes.find_first_not_of(" \t\r\n"), bytes.size()));
  for (const std::string_view start : {"<!", "<?xml", "<html", "<HTML", "<head"}) {
    if (bytes.starts_with(start)) return "an HTML or XML page; the download may have failed";
  }
  if (bytes.starts_with('{')) return "JSON text";
  if (bytes.starts_with('<') || bytes.starts_with("ir_version")) return "text; only the binary format is read";
  return {};
}

}  // namespace opmap::detail::wire

#pragma once

// Scratch folders, and messages spelled by field number, which works whatever ONNX's headers know.

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <initializer_list>
#include <iterator>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include <unistd.h>

#include "opmap/onnx/detail/files.hpp"
#include "support/catch.hpp"

namespace onnx_test {

namespace fs = std::filesystem;

inline std::string contents(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

class Folder {
 public:
  Folder() {
    std::string pattern = (fs::temp_directory_path() / "opmap-test-XXXXXX").string();
    REQUIRE(::mkdtemp(pattern.data()) != nullptr);
    root_ = pattern;
  }
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder() { fs::remove_all(root_); }

  fs::path operator/(const std::string& name) const { return root_ / name; }

  /// Makes a new file, as an old one may still be mapped.
  fs::path write(const std::string& name, const std::string& bytes) {
    fs::create_directories((root_ / name).parent_path());
    fs::remove(root_ / name);
    std::ofstream(root_ / name, std::ios::binary) << bytes;
    return root_ / name;
  }

  opmap::detail::FileModel read(const std::string& bytes) {
    return opmap::detail::read_model_file(write("model.onnx", bytes));
  }

  [[nodiscard]] std::map<std::string, std::string> files() const {
    std::map<std::string, std::string> found;
    for (const auto& entry : fs::directory_iterator(root_)) {
      found[entry.path().filename().string()] = entry.is_regular_file() ? contents(entry.path()) : "";
    }
    return found;
  }

 private:
  fs::path root_;
};

/// "invalid: MESSAGE", "unsupported: MESSAGE" or "accepted".
template <class Action>
std::string outcome(const Action& action) {
  try {
    action();
    return "accepted";
  } catch (const opmap::Error& error) {
    return (error.kind() == opmap::Error::Kind::invalid ? "invalid: " : "unsupported: ") + std::string(error.what());
  }
}

inline std::string varint(std::uint64_t value) {
  std::string digits;
  for (; value >= 128; value /= 128) digits += static_cast<char>(128 + (value % 128));
  return digits + static_cast<char>(value);
}

inline std::string number(std::uint64_t field, std::int64_t value) {
  return varint(field * 8) + varint(static_cast<std::uint64_t>(value));
}

inline std::string text(std::uint64_t field, const std::string& bytes) {
  return varint((field * 8) + 2) + varint(bytes.size()) + bytes;
}

inline std::string numbers(std::uint64_t field, const opmap::Ints& values) {
  std::string run;
  for (const std::int64_t value : values) run += varint(static_cast<std::uint64_t>(value));
  return text(field, run);
}

template <class T>
std::string raw(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

inline std::string real(std::uint64_t field, float value) { return varint((field * 8) + 5) + raw<float>({value}); }

inline std::string entry(std::uint64_t field, const std::string& key, const std::string& value) {
  return text(field, text(1, key) + text(2, value));
}

/// A TensorProto but for its elements.
inline std::string tensor(opmap::DType dtype, const opmap::Ints& shape, const std::string& name = "weight") {
  return numbers(1, shape) + number(2, static_cast<std::int64_t>(dtype)) + text(8, name);
}

inline std::string located(const std::string& location) { return number(14, 1) + entry(13, "location", location); }

/// The fields of a graph with one node, which has one attribute.
inline std::string node_with(const std::string& attribute, const std::string& op_type = "Op") {
  return text(1, text(2, "y") + text(5, attribute) + text(4, op_type));
}

inline std::string model(const std::string& graph) { return number(1, 10) + text(7, graph) + text(8, number(2, 18)); }

inline std::string bytes_of(const opmap::Tensor& values) {
  return {reinterpret_cast<const char*>(values.bytes().data()), values.bytes().size()};
}

}  // namespace onnx_test

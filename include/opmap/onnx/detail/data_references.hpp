#pragma once

// Finds out which models point at which data files, without loading any.

#include <algorithm>
#include <array>
#include <cstdint>
#include <filesystem>
#include <set>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include <unistd.h>

#include "opmap/core/function_ref.hpp"
#include "opmap/onnx/detail/decoder.hpp"
#include "opmap/onnx/detail/mapped_file.hpp"

namespace opmap::detail::wire {

enum class Message : std::uint8_t { model, training, function, graph, node, attribute, sparse, tensor, entry };

struct Nesting {
  Message outer;
  Number field;
  Message inner;
};

/// Every way from a model to the external_data of a tensor, sorted by the outer message.
inline constexpr std::array nestings{
    Nesting{Message::model, model_field::graph, Message::graph},
    Nesting{Message::model, model_field::functions, Message::function},
    Nesting{Message::model, model_field::training_info, Message::training},
    Nesting{Message::training, training_field::initialization, Message::graph},
    Nesting{Message::training, training_field::algorithm, Message::graph},
    Nesting{Message::function, function_field::node, Message::node},
    Nesting{Message::function, function_field::attribute_proto, Message::attribute},
    Nesting{Message::graph, graph_field::node, Message::node},
    Nesting{Message::graph, graph_field::initializer, Message::tensor},
    Nesting{Message::graph, graph_field::sparse_initializer, Message::sparse},
    Nesting{Message::node, node_field::attribute, Message::attribute},
    Nesting{Message::attribute, attribute_field::t, Message::tensor},
    Nesting{Message::attribute, attribute_field::tensors, Message::tensor},
    Nesting{Message::attribute, attribute_field::g, Message::graph},
    Nesting{Message::attribute, attribute_field::graphs, Message::graph},
    Nesting{Message::attribute, attribute_field::sparse_tensor, Message::sparse},
    Nesting{Message::attribute, attribute_field::sparse_tensors, Message::sparse},
    Nesting{Message::sparse, sparse_field::values, Message::tensor},
    Nesting{Message::sparse, sparse_field::indices, Message::tensor},
    Nesting{Message::tensor, tensor_field::external_data, Message::entry},
};

inline std::set<std::string_view> external_locations(std::string_view file, Message content) {
  std::set<std::string_view> locations;
  std::vector<std::pair<Message, std::string_view>> pending{{content, file}};
  while (!pending.empty()) {
    const auto [kind, bytes] = pending.back();
    pending.pop_back();
    if (kind == Message::entry) {
      if (const auto [key, value] = decode_entry(bytes); key == "location") locations.insert(value);
      continue;
    }
    const auto [first, last] = std::ranges::equal_range(nestings, kind, {}, &Nesting::outer);
    for (Decoder field(bytes); field.next();) {
      for (auto nesting = first; nesting != last; ++nesting) {
        if (nesting->field == field.number) pending.emplace_back(nesting->inner, field.bytes());
      }
    }
  }
  return locations;
}

/// Exporters write the ir_version first.
inline bool begins_as_model(const std::filesystem::path& path) {
  std::error_code absent;
  if (!std::filesystem::is_regular_file(path, absent)) return false;
  const Descriptor file(open_to_read(path));
  std::uint8_t tag = 0;
  return file && ::read(file.get(), &tag, 1) == 1 && tag == model_field::ir_version << 3U;
}

/// None if the file does not hold such a message.
inline std::vector<std::filesystem::path> data_files_in(const std::filesystem::path& path, Message content) {
  std::error_code absent;
  if (!std::filesystem::is_regular_file(path, absent)) return {};
  try {
    const MappedFile file(path);
    std::vector<std::filesystem::path> files;
    for (const std::string_view location : external_locations(file.bytes(), content))
      files.push_back(path.parent_path() / location);
    return files;
  } catch (const Error&) {
    return {};
  }
}

/// None if the file is no model.
inline std::vector<std::filesystem::path> data_files_of(const std::filesystem::path& model) {
  if (model.extension() != ".onnx" && !begins_as_model(model)) return {};
  return data_files_in(model, Message::model);
}

/// The data files of the models in a folder. A model that was renamed or copied there still points at the old ones.
class DataReferences {
 public:
  /// The models that `is_replaced` do not count. Nor do links to those, which will lead to the new ones.
  DataReferences(const std::filesystem::path& folder, FunctionRef<bool(const std::filesystem::path&)> is_replaced) {
    std::error_code error;
    for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
      const std::filesystem::path& model = entry.path();
      if (is_scratch(model) || is_replaced(model) || (entry.is_symlink() && is_replaced(resolved(model)))) continue;
      for (std::filesystem::path& data : data_files_of(model)) references_.emplace_back(model, std::move(data));
    }
    if (error) throw_system_error("read", folder, error.value());
  }

  /// Null if no model points at it.
  [[nodiscard]] const std::filesystem::path* user_of(const std::filesystem::path& file) const {
    for (const auto& [model, data] : references_) {
      if (is_same_file(data, file)) return &model;
    }
    return nullptr;
  }

  void require_unused(const std::filesystem::path& file) const {
    if (const std::filesystem::path* model = user_of(file))
      throw_invalid("cannot write ", cite(file), ": ", cite(*model), " keeps its weights there; choose another name");
  }

 private:
  std::vector<std::pair<std::filesystem::path, std::filesystem::path>> references_;
};

/// For a file that the user named: naming a model's weights is a slip.
inline void require_no_weights_in(const std::filesystem::path& path) {
  if (!is_taken(path) || (path.extension() == ".onnx" && begins_as_model(path))) return;
  DataReferences(folder_of(path), [](const std::filesystem::path&) { return false; }).require_unused(path);
}

}  // namespace opmap::detail::wire

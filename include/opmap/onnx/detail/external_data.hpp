#pragma once

// Weights in files beside the model.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include "opmap/core/detail/parse_number.hpp"
#include "opmap/core/lists.hpp"
#include "opmap/onnx/detail/decoder.hpp"
#include "opmap/onnx/detail/encoder.hpp"
#include "opmap/onnx/detail/foreign_formats.hpp"
#include "opmap/onnx/detail/mapped_file.hpp"
#include "opmap/onnx/options.hpp"

namespace opmap::detail::wire {

/// The folders in which a model's data files may lie once all links are followed: its own, as given and as resolved.
/// In a Hugging Face cache, HUB/models--NAME/snapshots links to the blobs of that repository or of the whole hub.
inline std::vector<std::filesystem::path> data_folders_of(const std::filesystem::path& model) {
  const std::filesystem::path given = resolved(folder_of(model));
  std::vector<std::filesystem::path> folders{given, resolved(model).parent_path()};
  for (std::filesystem::path above = given; above.has_relative_path(); above = above.parent_path()) {
    const std::filesystem::path repository = above.parent_path();
    if (above.filename() != "snapshots" || !repository.filename().string().starts_with("models--")) continue;
    folders.push_back(repository / "blobs");
    folders.push_back(repository.parent_path() / "blobs");
  }
  return folders;
}

/// The data files of a model that is being read. Each is mapped once.
class DataFiles {
 public:
  DataFiles(const std::filesystem::path& model, onnx::FilesInMemory in_memory)
      : model_(model), folder_(model.parent_path()), in_memory_(std::move(in_memory)) {}

  /// The `size` bytes that a tensor's external_data `entries` point at.
  onnx::BytesInMemory find(const std::vector<std::string_view>& entries, std::uint64_t size) {
    std::string_view location;
    std::uint64_t offset = 0;
    std::uint64_t length = 0;
    for (const std::string_view entry : entries) {
      const auto [key, value] = decode_entry(entry);
      if (key == "location") location = value;
      if (key == "offset") offset = parse_count(key, value);
      if (key == "length") length = parse_count(key, value);
    }
    if (length != 0 && length != size) throw_invalid("it needs ", size, " bytes, but its external length is ", length);
    const auto [bytes, owner] = contents_of(location);
    if (offset > bytes.size() || size > bytes.size() - offset) {
      throw_invalid("it needs ", size, " bytes at offset ", offset, " of ", quote(location), ", which has only ",
                    bytes.size());
    }
    return {bytes.substr(offset, size), owner};
  }

  [[nodiscard]] Strings paths() const {
    Strings all;
    for (const auto& entry : files_) all.push_back(std::filesystem::absolute(folder_ / entry.first).string());
    return all;
  }

 private:
  /// Linux gives a process 65,530 mappings by default, and the allocator needs some.
  static constexpr std::size_t max_files = 50'000;

  static std::uint64_t parse_count(std::string_view key, std::string_view text) {
    const std::optional<std::uint64_t> count = parse_number<std::uint64_t>(text);
    if (!count) throw_invalid("its external ", key, " ", quote(text), " is not a number of bytes");
    return *count;
  }

  /// A link in a downloaded model must not copy a local file into the result.
  void require_inside(std::string_view location) {
    std::error_code error;
    const std::filesystem::path real = std::filesystem::canonical(folder_ / location, error);
    if (error) throw_system_error("read", folder_ / location, error.value());
    if (allowed_.empty()) allowed_ = data_folders_of(model_);
    const auto holds_it = [&](const std::filesystem::path& folder) {
      return std::mismatch(folder.begin(), folder.end(), real.begin(), real.end()).first == folder.end();
    };
    if (any_of(allowed_, holds_it)) return;
    throw_invalid("its external location ", quote(location), " is a link to ", cite(real),
                  ", outside the model's folder; if that is meant, put the file beside the model");
  }

  onnx::BytesInMemory contents_of(std::string_view location) {
    if (const auto given = in_memory_.find(location); given != in_memory_.end()) return given->second;
    const std::shared_ptr<const MappedFile>& file = open(location);
    return {file->bytes(), file};
  }

  const std::shared_ptr<const MappedFile>& open(std::string_view location) {
    if (const auto known = files_.find(location); known != files_.end()) return known->second;
    if (location.empty() || location.find('\0') != std::string_view::npos) {
      throw_invalid("its external data has no usable location");
    }
    if (model_.empty())
      throw_invalid("its elements are in the file ", quote(location), "; load the model by its path, or with its data");
    const std::filesystem::path relative(location);
    if (relative.is_absolute() || std::find(relative.begin(), relative.end(), "..") != relative.end()) {
      throw_invalid("its external location ", quote(location),
                    " must stay inside the model's folder: ", "absolute paths and '..' are refused");
    }
    if (files_.size() == max_files) throw_unsupported("the model has more than ", max_files, " data files");
    require_inside(location);
    auto file = std::make_shared<const MappedFile>(folder_ / relative);
    if (file->bytes().starts_with(lfs_pointer_start)) throw_invalid(quote(location), " is ", lfs_pointer);
    return files_.emplace(location, std::move(file)).first->second;
  }

  std::filesystem::path model_;
  std::filesystem::path folder_;
  onnx::FilesInMemory in_memory_;
  std::vector<std::filesystem::path> allowed_;
  std::map<std::string_view, std::shared_ptr<const MappedFile>> files_;  ///< The keys lie in the model's mapping.
};

/// The data file of a model that is being written.
class DataLayout {
 public:
  explicit DataLayout(std::string location) : location_(std::move(location)) {}

  [[nodiscard]] bool empty() const { return pieces_.empty(); }

  /// Finds `bytes`, which must outlive this, a place, and tells it in the tensor's fields. Shared bytes go in once.
  void place(const TensorStorage& bytes, Encoder& tensor) {
    // Pages, so that a runtime can map a large tensor alone, or else cache lines.
    const std::uint64_t alignment = bytes.size() >= 16 * page_bytes ? page_bytes : 64;
    const auto [known, is_new] =
        offsets_.try_emplace({reinterpret_cast<std::uintptr_t>(bytes.identity()), bytes.size()},
                             (size_ + alignment - 1) / alignment * alignment);
    const std::uint64_t offset = known->second;
    if (is_new) {
      pieces_.push_back({offset - size_, &bytes});
      size_ = offset + bytes.size();
    }
    tensor.entry(tensor_field::external_data, "location", location_);
    tensor.entry(tensor_field::external_data, "offset", cat(offset));
    tensor.entry(tensor_field::external_data, "length", cat(bytes.size()));
    tensor.integer(tensor_field::data_location, 1);
  }

  void write_to(OutputFile& file) const {
    file.reserve(size_);
    for (const Piece& piece : pieces_) {
      file.write(std::string(piece.padding_before, '\0'));
      write_elements(*piece.bytes, file);
    }
  }

  /// Whether a file with these bytes would serve as well.
  [[nodiscard]] bool equals(std::string_view bytes) const {
    bool is_equal = bytes.size() == size_;
    for (auto piece = pieces_.begin(); is_equal && piece != pieces_.end(); ++piece) {
      bytes.remove_prefix(piece->padding_before);
      piece->bytes->for_each_piece([&](std::span<const std::byte> part) {
        is_equal = is_equal && bytes.starts_with(as_text(part));
        bytes.remove_prefix(part.size());
      });
    }
    return is_equal;
  }

 private:
  static constexpr std::uint64_t page_bytes = 4096;

  struct Piece {
    std::uint64_t padding_before;
    const TensorStorage* bytes;
  };

  std::string location_;
  std::vector<Piece> pieces_;
  std::map<std::pair<std::uintptr_t, std::size_t>, std::uint64_t> offsets_;
  std::uint64_t size_ = 0;
};

}  // namespace opmap::detail::wire

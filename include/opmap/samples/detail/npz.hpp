#pragma once

// Reads NumPy's .npz format: a zip archive of .npy files.

#include <filesystem>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <zip.h>

#include "opmap/samples/detail/npy.hpp"

namespace opmap::detail::sample_files {

/// In pieces, so that only what the archive really holds takes memory.
inline std::string unzip(zip_t* archive, zip_uint64_t index) {
  const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> entry(zip_fopen_index(archive, index, 0), &zip_fclose);
  if (!entry) throw_invalid(zip_strerror(archive));
  std::string bytes, piece(std::size_t{1} << 20U, '\0');
  while (const zip_int64_t count = zip_fread(entry.get(), piece.data(), piece.size())) {
    if (count < 0) throw_invalid(zip_file_strerror(entry.get()));
    bytes.append(piece, 0, static_cast<std::size_t>(count));
  }
  return bytes;
}

inline std::vector<std::pair<std::string, Tensor>> load_npz(const std::filesystem::path& path) {
  const std::unique_ptr<zip_t, void (*)(zip_t*)> archive(zip_open(path.c_str(), ZIP_RDONLY, nullptr), &zip_discard);
  if (!archive) throw_invalid(quote(path.string()), " cannot be opened as a .npz file");
  std::vector<std::pair<std::string, Tensor>> arrays;
  for (zip_uint64_t index = 0; const char* const entry = zip_get_name(archive.get(), index, 0); ++index) {
    std::string name = entry;
    if (name.ends_with(".npy")) name.resize(name.size() - 4);
    try {
      arrays.emplace_back(name, parse_npy(std::make_shared<const std::string>(unzip(archive.get(), index))));
    } catch (const Error& error) {
      throw error.within(cat("the array ", quote(name), " of ", quote(path.string())));
    }
  }
  return arrays;
}

}  // namespace opmap::detail::sample_files

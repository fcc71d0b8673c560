#include "litert.hpp"

#include "opmap/litert.hpp"

namespace opmap::command {

Profile litert_target() { return profile_of<LiteRt>("LiteRT's builtin ops, for a .tflite file."); }

bool is_tflite(const std::filesystem::path& path) { return path.extension() == ".tflite"; }

void save_tflite(const Graph<>& graph, const std::filesystem::path& path) {
  try {
    litert::save(as_typed<litert::Builtins>(graph), path);
  } catch (const Error& error) {
    throw error.within("the .tflite file is not written");
  }
}

}  // namespace opmap::command

// `opmap op import`

#include <filesystem>

#include "commands.hpp"
#include "file_plan.hpp"
#include "opmap/ascend/files.hpp"
#include "opmap/onnx/test_case.hpp"
#include "output.hpp"

namespace opmap::command {

ExitStatus execute(const OpImport& command) {
  const ascend::Imported imported = ascend::import_ops(command.file, command.domain);
  const std::filesystem::path out = command.out;

  // Nothing is written until all is known to be good.
  FilePlan plan;
  plan.reads_descriptions({command.file});
  for (const auto& [name, text] : imported.descriptions) {
    if (const auto path = out / (name + ".json"); detail::wire::is_taken(path))
      throw_invalid(wording::quote(path.string()),
                    " exists, and may hold your edits; remove it, or choose another folder");
  }
  for (const auto& [name, test_case] : imported.cases) plan.writes(detail::wire::case_folder(out / name));

  Json json{{"descriptions", Json::array()}, {"cases", Json::array()}, {"notes", imported.notes}};
  Table rows;
  const auto listed = [&](const std::string& kind, std::filesystem::path path) {
    json[kind + "s"].push_back(path.string());
    rows.push_back({kind, wording::printable(path.string())});
    return path;
  };
  detail::wire::make_folder(out);
  for (const auto& [name, text] : imported.descriptions)
    detail::wire::write_text_file(listed("description", out / (name + ".json")), text);
  for (const auto& [name, test_case] : imported.cases) onnx::save_case(test_case, listed("case", out / name));
  command.json ? print_json(json) : print_table(rows);
  for (const std::string& note : imported.notes) print("note: " + note + "\n", stderr);
  return done;
}

}  // namespace opmap::command

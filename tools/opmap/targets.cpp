// The targets that ship, and `opmap targets`.

#include <filesystem>
#include <map>

#include "conversion.hpp"
#include "descriptions.hpp"
#include "litert.hpp"
#include "opmap/describe/detail/words.hpp"
#include "opmap/describe/support_table.hpp"
#include "opmap/targets/core.hpp"
#include "opmap/targets/npu.hpp"
#include "opmap/targets/onnx.hpp"
#include "opmap/targets/onnx_runtime.hpp"
#include "shipped_profiles.hpp"

namespace opmap::command {
namespace {

using detail::cat, detail::join, detail::printable;

std::vector<Profile> with_shipped_profiles(std::vector<Profile> all) {
  const ProfileOptions options{.source_ops_of = all.front()};
  const ProfileOptions on_litert{.bases = {all.back()}, .predicates = ethos_predicates()};
  all.push_back(parse_profile(ethos_u55_profile, "ethos-u55.json", on_litert));
  all.push_back(parse_profile(ethos_u85_profile, "ethos-u85.json", on_litert));
  all.push_back(parse_profile(openvino_profile, "openvino.json", options));
  all.push_back(parse_profile(tensorrt_profile, "tensorrt.json", options));
  all.push_back(parse_profile(tvm_profile, "tvm.json", options));
  return all;
}

std::map<std::string, std::size_t> count_by_support(const SupportTable& table) {
  std::map<std::string, std::size_t> counts;
  for (const OpSupport& row : table.ops) ++counts[row.support];
  return counts;
}

void list_targets(const OpDescriptions& described, bool as_data) {
  Json list = Json::array();
  Table rows{{"target", "direct", "decomposed", "unsupported", ""}};
  for (const Profile& target : with_shipped_profiles(compiled_targets())) {
    auto counts = count_by_support(support_table(with_ops(target, described)));
    list.push_back({{"name", target.name()}, {"description", target.description()}, {"ops", counts}});
    rows.push_back({target.name(), cat(counts["direct"]), cat(counts["decomposed"]), cat(counts["unsupported"]),
                    target.description()});
  }
  as_data ? print_json({{"targets", list}}) : print_table(rows);
}

Json table_as_json(const Profile& target, const SupportTable& table) {
  Json rows = Json::array();
  for (const OpSupport& row : table.ops) {
    Json cost{{"default", row.cost.usual}};
    for (const auto& [dtype, price] : row.cost.by_dtype) cost[cat(dtype)] = price;
    rows.push_back({{"op", row.op},
                    {"support", row.support},
                    {"limits", row.limits},
                    {"cost", cost},
                    {"routes", row.routes},
                    {"lacks", row.lacks}});
  }
  return {{"name", target.name()},
          {"description", target.description()},
          {"opset", table.opset},
          {"limits", table.limits},
          {"ops", rows}};
}

Strings remarks_on(const OpSupport& row) {
  Strings remarks = row.limits;
  if (row.cost.usual != 1) remarks.push_back(cat("it costs ", row.cost.usual));
  for (const auto& [dtype, price] : row.cost.by_dtype) remarks.push_back(cat("at ", dtype, " it costs ", price));
  const bool is_taken = row.support == "direct" || row.support == "plugin";
  if (!row.routes.empty()) remarks.push_back((is_taken ? "otherwise by " : "by ") + join(row.routes));
  if (!row.lacks.empty()) remarks.push_back("its decomposition may need " + join(row.lacks));
  return remarks;
}

void print_support(const Profile& target, const SupportTable& table) {
  print(cat(printable(target.name()), target.description().empty() ? "" : ": ", printable(target.description()),
            "\nopset: ", table.opset, "\n"));
  for (const std::string& limit : table.limits) print("limit: " + limit + "\n");
  Table rows;
  for (const OpSupport& row : table.ops) {
    const Strings remarks = remarks_on(row);
    rows.push_back({printable(row.op), row.support, remarks.empty() ? "" : remarks[0]});
    for (std::size_t k = 1; k < remarks.size(); ++k) rows.push_back({"", "", remarks[k]});
  }
  print_table(rows);
  Strings counts;
  for (const auto& [support, count] : count_by_support(table)) counts.push_back(cat(count, ' ', support));
  print(join(counts) + "\n");
}

}  // namespace

std::vector<Profile> compiled_targets() {
  return {profile_of<targets::Onnx>("Every standard op. Unknown ops are kept, with a warning."),
          profile_of<targets::Core>("44 standard ops: about what a small engine has kernels for."),
          profile_of<targets::OnnxRuntime>("Every standard op, and the fused ops of com.microsoft."),
          profile_of<targets::Npu>("A reference device: channels-last ops of its own, and ranks up to 4."),
          litert_target()};
}

Profile find_target(const std::string& name, const std::vector<std::string>& op_descriptions) {
  const OpDescriptions described = load_descriptions(op_descriptions);
  const std::vector<Profile> compiled = compiled_targets();
  for (const Profile& target : compiled) {
    if (target.name() == name) return with_ops(target, described);
  }
  const ProfileOptions options{.bases = with_shipped_profiles(compiled),
                               .predicates = ethos_predicates(),
                               .ops = described,
                               .source_ops_of = compiled.front()};
  Strings names;
  for (const Profile& target : options.bases) {
    if (target.name() == name) return with_ops(target, described);
    names.push_back(target.name());
  }
  if (is_json_text(name)) return parse_profile(name, "profile", options);
  std::error_code error;
  if (name.find_first_of("./") == std::string::npos && !std::filesystem::exists(name, error))
    throw_invalid(detail::no_such_word("target", name, names), ", or a profile's file");
  return load_profile(name, options);
}

Profile target_for(const std::string& name, const Source& source) {
  if (!name.empty() || source.opset) return find_target(name.empty() ? "onnx" : name, source.op_descriptions);
  return with_ops(profile_of<targets::AsExported>(), load_descriptions(source.op_descriptions));
}

ExitStatus execute(const Targets& command) {
  if (command.name.empty()) {
    list_targets(load_descriptions(command.op_descriptions), command.json);
    return done;
  }
  const Profile target = find_target(command.name, command.op_descriptions);
  const SupportTable table = support_table(target);
  command.json ? print_json(table_as_json(target, table)) : print_support(target, table);
  return done;
}

}  // namespace opmap::command

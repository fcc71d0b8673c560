// `opmap op import`

#include "ascend_import.hpp"

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "ascend_cases.hpp"
#include "ascend_equivalent.hpp"
#include "file_plan.hpp"
#include "opmap/describe/detail/words.hpp"
#include "output.hpp"

namespace opmap::command {
namespace ascend {
namespace {

using detail::cat, detail::join, detail::quote;
using Arity = Port::Arity;

/// Gives names that serve in expressions and as files, each once, whatever its letter case.
class NameGiver {
 public:
  void reserve(const std::string& name) { taken_.insert(lower_case(name)); }

  std::string give(std::string wish, const std::string& otherwise) {
    const auto is_letter = [](char c) { return detail::to_lower(c) >= 'a' && detail::to_lower(c) <= 'z'; };
    std::replace_if(wish.begin(), wish.end(), [&](char c) { return !is_letter(c) && (c < '0' || c > '9'); }, '_');
    wish = wish.empty() ? otherwise : is_letter(wish[0]) ? wish.substr(0, 128) : otherwise + "_" + wish.substr(0, 128);
    std::string name = wish;
    for (int k = 1; !taken_.insert(lower_case(name)).second; ++k) name = cat(wish, '_', k);
    return name;
  }

 private:
  static std::string lower_case(std::string text) {
    std::transform(text.begin(), text.end(), text.begin(), detail::to_lower);
    return text;
  }

  std::set<std::string> taken_;
};

/// A port of the description, with a dtype and a format for each signature or instance. They are unknown where it is
/// omitted.
struct MergedPort {
  std::string name{};
  Arity arity = Arity::required;
  std::vector<DType> dtypes{};
  std::set<std::string> formats{};
  std::string origin{};
};

std::vector<MergedPort> ports_of_prototype(const OpDesc& op, const std::vector<TensorDesc>& side) {
  std::vector<MergedPort> ports;
  for (const TensorDesc& tensor : side) {
    if (tensor.arity == Arity::variadic && &tensor != &side.back())
      throw_unsupported(op.op, ": ", quote(tensor.name), " is dynamic, and in ONNX only the last port can be");
    ports.push_back({tensor.name, tensor.arity, tensor.dtypes, {tensor.formats.begin(), tensor.formats.end()}});
  }
  return ports;
}

/// Where a group that ends the list starts, or the list's size.
std::size_t start_of_last_group(const std::vector<TensorDesc>& side) {
  std::size_t start = side.size();
  while (start > 0 && side[start - 1].arity == Arity::variadic && side[start - 1].name == side.back().name) --start;
  return start;
}

/// ATC takes a tensor's format for granted where the rank does not fit it, as NHWC for a list of sizes.
std::string layout_format(const TensorDesc& tensor) {
  const std::string& format = tensor.formats[0];
  const bool names_axes = format.find_first_not_of("NCDHW") == std::string::npos;
  return names_axes && format.size() != tensor.shape.size() ? "ND" : format;
}

std::vector<MergedPort> ports_of_instances(const std::vector<OpDesc>& all, std::vector<TensorDesc> OpDesc::* side) {
  std::size_t count = 0;
  std::optional<std::size_t> group;
  for (const OpDesc& op : all) {
    count = std::max(count, (op.*side).size());
    const std::size_t start = start_of_last_group(op.*side);
    if (start < (op.*side).size()) group = std::min(start, group.value_or(start));
  }
  std::vector<MergedPort> ports(group ? *group + 1 : count);
  for (std::size_t k = 0; k < ports.size(); ++k) {
    MergedPort& port = ports[k];
    for (const OpDesc& op : all) {
      const std::vector<TensorDesc>& tensors = op.*side;
      std::set<DType> dtypes;
      for (std::size_t at = k; at < tensors.size() && (at == k || group == k); ++at) {
        const TensorDesc& tensor = tensors[at];
        if (port.name.empty()) port.name = tensor.name;
        if (tensor.dtypes.empty()) continue;
        dtypes.insert(tensor.dtypes[0]);
        port.formats.insert(layout_format(tensor));
        if (tensor.origin_format != tensor.formats[0]) port.origin = tensor.origin_format;
      }
      port.dtypes.push_back(dtypes.size() == 1 ? *dtypes.begin() : DType::unknown);
      if (dtypes.empty()) port.arity = Arity::optional;
    }
    if (group == k) port.arity = Arity::variadic;
  }
  return ports;
}

Json default_as_json(const AttributeDesc& attribute) {
  const AttributeValue& value = *attribute.value;
  if (const auto* number = std::get_if<std::int64_t>(&value)) {
    if (attribute.type == "dtype") return cat(static_cast<DType>(*number));
    return attribute.type == "bool" ? Json(*number != 0) : Json(*number);
  }
  if (const auto* number = std::get_if<float>(&value)) return real_as_json(*number);
  if (const auto* text = std::get_if<std::string>(&value)) return *text;
  if (const auto* list = std::get_if<Ints>(&value)) return *list;
  if (const auto* list = std::get_if<Strings>(&value)) return *list;
  if (const auto* table = std::get_if<Tensor>(&value))
    return {{"dtype", "i64"}, {"shape", table->shape()}, {"values", table->to_vector<std::int64_t>()}};
  return reals_as_json(std::get<Floats>(value));
}

Json attributes_as_json(const std::vector<OpDesc>& all) {
  Json json = Json::object();
  for (const OpDesc& op : all) {
    for (const AttributeDesc& attribute : op.attributes) {
      if (json.contains(attribute.name) && json[attribute.name]["type"] != attribute.type)
        throw_invalid(op.op, ": its instances give the attribute ", quote(attribute.name), " different types");
      Json& entry = json[attribute.name] = {{"type", attribute.type}};
      if (attribute.is_required) entry["required"] = true;
      if (!op.is_instance && !attribute.is_required && attribute.value) entry["default"] = default_as_json(attribute);
    }
  }
  return json;
}

Json port_as_json(const std::string& op, const MergedPort& port, Strings& notes) {
  const std::set<std::string> plain{"ND", "NC", "NCL", "NCHW", "NCDHW"};
  const std::set<std::string> layouts{"NHWC", "NDHWC", "HWCN", "NC1HWC0", "FRACTAL_Z", "FRACTAL_NZ"};
  Json json{{"name", port.name}};
  if (port.arity != Arity::required) json["arity"] = port.arity == Arity::optional ? "optional" : "variadic";
  if (port.formats.size() == 1 && layouts.contains(*port.formats.begin())) {
    json["layout"] = *port.formats.begin();
  } else if (!std::includes(plain.begin(), plain.end(), port.formats.begin(), port.formats.end())) {
    json["description"] = "Its formats: " + join(port.formats);
    notes.push_back(
        cat(op, ": ", quote(port.name), " gets no layout, as a description has none for ", join(port.formats, " or ")));
  }
  if (!port.origin.empty() && !json.contains("description")) json["description"] = "Its origin_format: " + port.origin;
  return json;
}

/// `all` is one prototype, or the instances of one op.
Json description_of(const std::vector<OpDesc>& all, const std::string& domain, Strings& notes) {
  const OpDesc& first = all.front();
  auto inputs = first.is_instance ? ports_of_instances(all, &OpDesc::inputs) : ports_of_prototype(first, first.inputs);
  auto outputs =
      first.is_instance ? ports_of_instances(all, &OpDesc::outputs) : ports_of_prototype(first, first.outputs);
  if (inputs.size() > 16 || outputs.size() > 8)
    throw_unsupported(first.op, ": a description has at most 16 inputs and 8 outputs");
  const Json attributes = attributes_as_json(all);
  NameGiver names;
  for (const auto& attribute : attributes.items()) names.reserve(attribute.key());

  Json json{{"format", 1}, {"domain", domain}, {"name", first.op}};
  std::vector<Json> rows(outputs[0].dtypes.size(), Json::object());
  for (auto* side : {&inputs, &outputs}) {
    const std::string kind = side == &inputs ? "input" : "output";
    Json ports = Json::array();
    for (MergedPort& port : *side) {
      port.name = names.give(port.name, cat(kind, ports.size()));
      ports.push_back(port_as_json(first.op, port, notes));
      for (std::size_t k = 0; k < rows.size(); ++k) {
        if (port.dtypes[k] != DType::unknown) rows[k][port.name] = cat(port.dtypes[k]);
      }
    }
    json[kind + "s"] = ports;
  }
  Json& distinct = json["dtype_rows"] = Json::array();
  for (const Json& row : rows) {
    if (std::find(distinct.begin(), distinct.end(), row) == distinct.end()) distinct.push_back(row);
  }
  if (!attributes.empty()) json["attributes"] = attributes;
  return json;
}

OpDesc with_value_names(OpDesc op) {
  NameGiver names;
  std::map<std::string, int> group_sizes;
  for (auto* side : {&op.inputs, &op.outputs}) {
    int position = 0;
    for (TensorDesc& tensor : *side) {
      const std::string wish =
          tensor.arity == Arity::variadic ? cat(tensor.name, group_sizes[tensor.name]++) : tensor.name;
      tensor.name = names.give(wish, cat(side == &op.inputs ? "input" : "output", position++));
    }
  }
  return op;
}

std::map<std::string, std::vector<OpDesc>> grouped_by_op(const std::vector<OpDesc>& all) {
  std::map<std::string, std::vector<OpDesc>> groups;
  for (const OpDesc& op : all) {
    std::vector<OpDesc>& group = groups[op.op];
    if (!group.empty() && (!op.is_instance || !group[0].is_instance))
      throw_invalid(op.op, " has a prototype, and stands in the file once more");
    group.push_back(op);
  }
  return groups;
}

}  // namespace
}  // namespace ascend

ExitStatus execute(const OpImport& command) {
  namespace fs = std::filesystem;
  using namespace ascend;
  if (command.domain.empty() || command.domain == "ai.onnx") throw_invalid("--domain cannot be ONNX's own");
  Strings notes;
  const std::vector<OpDesc> all = read_ops(command.file, notes);

  // Nothing is written until all is known to be good.
  std::map<fs::path, Json> descriptions;
  std::map<fs::path, SingleOpCase> cases;
  NameGiver files, folders;
  for (const auto& [name, group] : grouped_by_op(all)) {
    const fs::path path = fs::path(command.out) / (files.give(name, "op") + ".json");
    if (detail::wire::is_taken(path))
      throw_invalid(quote(path.string()), " exists, and may hold your edits; remove it, or choose another folder");
    descriptions[path] = description_of(group, command.domain, notes);
  }
  for (const OpDesc& op : all) {
    if (op.is_instance)
      cases.emplace(fs::path(command.out) / folders.give(op.name, op.op),
                    make_case(with_value_names(op), command.domain, notes));
  }
  FilePlan plan;
  plan.reads_descriptions({command.file});
  for (const auto& [folder, made] : cases) plan.writes(detail::wire::case_folder(folder));

  detail::wire::make_folder(command.out);
  const std::set<std::string> distinct(notes.begin(), notes.end());
  Json json{{"descriptions", Json::array()}, {"cases", Json::array()}, {"notes", distinct}};
  Table rows;
  for (const auto& [path, description] : descriptions) {
    const std::string hint =
        R"(// Ascend's file has no shape rule and no definition: add "shape" to each output, or a "decomposition".)";
    detail::wire::write_text_file(path,
                                  hint + "\n" + description.dump(2, ' ', false, Json::error_handler_t::replace) + "\n");
    json["descriptions"].push_back(path.string());
    rows.push_back({"description", detail::printable(path.string())});
  }
  for (const auto& [folder, made] : cases) {
    save_case(made, folder);
    json["cases"].push_back(folder.string());
    rows.push_back({"case", detail::printable(folder.string())});
  }
  command.json ? print_json(json) : print_table(rows);
  for (const std::string& note : distinct) print("note: " + note + "\n", stderr);
  return done;
}

}  // namespace opmap::command

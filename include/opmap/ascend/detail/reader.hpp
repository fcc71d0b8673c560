#pragma once

// Reads msopgen prototypes and ATC single-op files. What is read but cannot be kept goes into `notes`.

#include <algorithm>
#include <set>

#include "opmap/ascend/detail/values.hpp"

namespace opmap::detail::cann {

/// Without the spaces around it, as msopgen reads it.
inline std::string read_name(const JsonEntry& entry) {
  std::string name = entry.text();
  name.erase(name.find_last_not_of(' ') + 1);
  return name.erase(0, name.find_first_not_of(' '));
}

inline Port::Arity read_arity(const JsonEntry& owner, const Strings& valid = {"required", "optional", "dynamic"}) {
  const auto entry = owner.find("param_type");
  return entry ? static_cast<Port::Arity>(choice_of(*entry, "param_type", valid)) : Port::Arity::required;
}

inline Ints read_shape(const JsonEntry& entry) {
  return list_of(entry, [](const JsonEntry& item) {
    const std::int64_t size = read_whole_number(item);
    if (size == -2) item.reject("an unknown rank leaves no shape for a case; give one");
    item.require(size >= -1, "a size, or -1");
    return size;
  });
}

inline std::vector<Ints> read_ranges(const JsonEntry& entry, const Ints& shape) {
  std::vector<Ints> ranges = list_of(entry, [](const JsonEntry& item) {
    Ints ends = read_whole_numbers(item);
    if (ends.size() != 2 || ends[0] < 0 || (ends[1] != -1 && ends[1] < ends[0]))
      item.reject(cat("expected [min, max], with a max of -1 for none, not ", ends));
    return ends;
  });
  if (std::ssize(ranges) != count_of(shape, -1))
    entry.reject(
        cat("it needs one range for each -1 in the shape, so ", count_of(shape, -1), ", but has ", ranges.size()));
  return ranges;
}

inline bool is_undefined(const std::optional<JsonEntry>& entry) {
  return !entry || is_in(Strings{"", "undefined", "dtundefined", "reserved"}, bare(entry->text()));
}

inline TensorEntry read_instance_tensor(const JsonEntry& entry, bool is_input, Strings& notes) {
  entry.allow_keys({"name", "param_type", "dynamic_input", "format", "type", "shape", "shape_range", "origin_format",
                    "origin_shape", "is_const", "const_value"});
  TensorEntry tensor{.arity = read_arity(entry), .signatures = {Storage()}};
  if (const auto name = entry.find("name")) tensor.name = read_name(*name);
  if (const auto group = entry.find("dynamic_input")) {
    if (!is_input) group->reject("an output is no input");
    tensor.name = read_name(*group);
    tensor.arity = Port::Arity::variadic;
  }
  const bool is_omitted = is_undefined(entry.find("type"));
  if (is_omitted != is_undefined(entry.find("format")))
    entry.reject(R"(it needs both "type" and "format"; an omitted input leaves both undefined)");
  if (is_omitted) {
    if (!is_input || tensor.arity == Port::Arity::variadic) entry.reject("only an optional input can be omitted");
    return tensor;
  }
  tensor.signatures = {{read_dtype(entry.at("type"), notes), read_format(entry.at("format"))}};
  if (tensor.dtype() == DType::string) entry.at("type").reject("a case cannot hold strings");
  tensor.shape = read_shape(entry.at("shape"));
  if (const auto ranges = entry.find("shape_range")) tensor.ranges = read_ranges(*ranges, tensor.shape);
  if (const auto format = entry.find("origin_format")) tensor.origin_format = read_format(*format);
  if (const auto shape = entry.find("origin_shape")) tensor.origin_shape = read_shape(*shape);
  if (entry.flag("is_const")) {
    if (!is_input) entry.reject("an output cannot be is_const");
    tensor.constant = read_constant(entry.at("const_value"), tensor.dtype(), tensor.shape);
  } else if (entry.find("const_value")) {
    notes.emplace_back("a const_value without is_const is not used");
  }
  return tensor;
}

/// What one word of a prototype's "type" stands for. Only MindSpore's words tell a format.
inline std::vector<Storage> read_type_word(const JsonEntry& entry, const std::string& op, Strings& notes) {
  const std::string word = read_name(entry);
  Strings names{word};
  std::string format;
  for (const auto& [ending, meaning] : mindspore_formats) {
    if (!word.ends_with(cat('_', ending))) continue;
    names = {word.substr(0, word.rfind('_'))};
    format = meaning;
  }
  for (const auto& [group, members] : dtype_groups) {
    if (bare(group) == bare(word)) names = words_in(members);
  }
  std::vector<Storage> storages;
  for (const std::string& name : names) {
    const DTypeName theirs = dtype_named(name, entry);
    if (theirs.dtype == DType::unknown)
      notes.push_back(cat(op, ": the signatures with ", theirs.name, " are left out, as ONNX has no such dtype"));
    storages.push_back({onnx_dtype(theirs, notes), format});
  }
  return storages;
}

/// A prototype's lists are parallel, and one of a single entry stands for as many as the others have.
template <class T>
void repeat_single(std::vector<T>& list, std::size_t count, const JsonEntry& place, const std::string& what) {
  if (list.size() == count) return;
  if (list.size() != 1) {
    place.reject(cat(what, " has ", list.size(), " entries, but another list has ", count,
                     "; the lists are parallel, with an entry for each signature, and a group counts as its dtypes"));
  }
  list = std::vector<T>(count, list[0]);
}

inline TensorEntry read_prototype_tensor(const JsonEntry& entry, const std::string& op, Strings& notes) {
  entry.allow_keys({"name", "param_type", "format", "type"});
  Strings formats;
  if (const auto given = entry.find("format")) {
    for (const JsonEntry& format : given->elements()) formats.push_back(read_format(format));
  }
  if (formats.empty()) formats = {"ND"};
  std::vector<std::vector<Storage>> groups, singles;
  for (const JsonEntry& word : entry.at("type").elements()) {
    groups.push_back(read_type_word(word, op, notes));
    for (const Storage& storage : groups.back()) singles.push_back({storage});
  }
  // There is a format for each dtype, or else for each word.
  if (formats.size() == singles.size()) groups = singles;
  const std::size_t count = std::max(groups.size(), formats.size());
  repeat_single(groups, count, entry, R"("type")");
  repeat_single(formats, count, entry, R"("format")");

  TensorEntry tensor{.name = read_name(entry.at("name")), .arity = read_arity(entry)};
  for (std::size_t k = 0; k < count; ++k) {
    for (const auto& [dtype, format] : groups[k])
      tensor.signatures.push_back({dtype, format.empty() ? formats[k] : format});
  }
  if (tensor.signatures.size() > 4096) entry.reject("it has over 4096 signatures");
  return tensor;
}

/// Gives each tensor of a prototype all signatures, but for those with a dtype that ONNX lacks.
inline void align_signatures(const JsonEntry& entry, OpEntry& op) {
  std::vector<TensorEntry*> tensors;
  std::size_t count = 1;
  for (TensorEntries* side : {&op.inputs, &op.outputs}) {
    for (TensorEntry& tensor : *side) {
      if (tensor.arity == Port::Arity::variadic && &tensor != &side->back())
        throw_unsupported(op.op, ": ", quote(tensor.name), " is dynamic, and in ONNX only the last port can be");
      tensors.push_back(&tensor);
      count = std::max(count, tensor.signatures.size());
    }
  }
  for (TensorEntry* tensor : tensors) repeat_single(tensor->signatures, count, entry, quote(tensor->name));
  for (auto k = static_cast<std::ptrdiff_t>(count) - 1; k >= 0; --k) {
    const auto has_dtype = [&](TensorEntry* tensor) { return nth(tensor->signatures, k).dtype != DType::unknown; };
    if (all_of(tensors, has_dtype)) continue;
    for (TensorEntry* tensor : tensors) tensor->signatures.erase(tensor->signatures.begin() + k);
  }
}

/// Ascend's name for an attribute's type, and a description's, which is empty if there is none.
inline std::pair<std::string, std::string> read_attribute_type(const JsonEntry& entry) {
  const std::vector<std::array<std::string, 3>> spelling_theirs_ours{{"bool", "bool", "bool"},
                                                                     {"int", "int", "int"},
                                                                     {"float", "float", "float"},
                                                                     {"string", "string", "string"},
                                                                     {"str", "string", "string"},
                                                                     {"data_type", "data_type", "dtype"},
                                                                     {"type", "data_type", "dtype"},
                                                                     {"tensor", "tensor", "tensor"},
                                                                     {"list_bool", "list_bool", "ints"},
                                                                     {"list_int", "list_int", "ints"},
                                                                     {"list_float", "list_float", "floats"},
                                                                     {"list_string", "list_string", "strings"},
                                                                     {"list_str", "list_string", "strings"},
                                                                     {"list_type", "list_type", "ints"},
                                                                     {"list_list_int", "list_list_int", "tensor"},
                                                                     {"list_tensor", "list_tensor", ""}};
  Strings spellings;
  for (const auto& row : spelling_theirs_ours) spellings.push_back(row[0]);
  const auto& row = spelling_theirs_ours[choice_of(entry, "attribute type", spellings)];
  return {row[1], row[2]};
}

inline void add_attribute(const JsonEntry& entry, OpEntry& op, Strings& notes) {
  entry.allow_keys({"name", "param_type", "type", op.is_instance ? "value" : "default_value"});
  const auto [theirs, ours] = read_attribute_type(entry.at("type"));
  const bool is_required = read_arity(entry, {"required", "optional"}) == Port::Arity::required;
  AttributeEntry attribute{read_name(entry.at("name")), ours, is_required && !op.is_instance};
  const std::string name = quote(attribute.name);
  if (attribute.name.empty()) entry.reject("its name is empty");
  if (any_of(op.attributes, [&](const AttributeEntry& other) { return other.name == attribute.name; }))
    entry.reject(name + " stands twice");

  const bool holds_tensors = theirs.ends_with("tensor");  // The files have no notation for them.
  const auto usual = entry.find("default_value");
  const bool has_default = usual && !(*usual)->is_null() && (theirs == "string" || (*usual)->dump() != R"("")");
  if (op.is_instance) {
    if (holds_tensors) entry.reject("an instance cannot have an attribute of the type " + theirs);
    attribute.value = read_value(entry.at("value"), theirs, notes);
  } else if (ours.empty()) {
    notes.push_back(cat(op.op, ": the attribute ", name, " is left out, as a description has no ", theirs));
    return;
  } else if (has_default && holds_tensors) {
    notes.push_back(cat(op.op, ": the default of the tensor ", name, " is left out"));
  } else if (has_default) {
    attribute.value = read_default(*usual, theirs, notes);
  }
  op.attributes.push_back(std::move(attribute));
}

inline OpEntry read_op(const JsonEntry& entry, Strings& notes) {
  entry.allow_keys({"op", "name", "compile_flag", "language", "input_desc", "output_desc", "attr"});
  OpEntry op{.op = read_name(entry.at("op"))};
  entry.at("op").require(!op.op.empty() && op.op.size() <= 128 && all_of(op.op, is_in_word),
                         "a name of letters, digits and _");
  if (const auto name = entry.find("name")) op.name = read_name(*name);
  if (entry.find("compile_flag")) notes.emplace_back("compile_flag steers only ATC, and is not kept");

  const std::vector<JsonEntry> inputs = items_of(entry.at("input_desc")), outputs = items_of(entry.at("output_desc"));
  if (outputs.empty()) entry.reject("output_desc is empty");
  const auto has_shape = [](const JsonEntry& tensor) { return tensor.find("shape").has_value(); };
  op.is_instance = any_of(inputs, has_shape) || any_of(outputs, has_shape);
  const auto read_tensor = [&](const JsonEntry& tensor, bool is_input) {
    return op.is_instance ? read_instance_tensor(tensor, is_input, notes) : read_prototype_tensor(tensor, op.op, notes);
  };
  const std::size_t earlier_notes = notes.size();
  for (const JsonEntry& input : inputs) op.inputs.push_back(read_tensor(input, true));
  for (const JsonEntry& output : outputs) op.outputs.push_back(read_tensor(output, false));
  if (!op.is_instance) align_signatures(entry, op);
  if (op.signature_count() == 0) {
    const std::set<std::string> reasons(notes.begin() + static_cast<std::ptrdiff_t>(earlier_notes), notes.end());
    throw_unsupported(join(reasons, "; "), "; so it has no signature");
  }
  if (const auto attributes = entry.find("attr")) {
    for (const JsonEntry& attribute : items_of(*attributes)) add_attribute(attribute, op, notes);
  }
  return op;
}

inline std::vector<OpEntry> read_entries(std::string_view text, Strings& notes) {
  const nlohmann::json json = parse_json(text);
  std::vector<OpEntry> entries;
  for (const JsonEntry& entry : JsonEntry(json).elements()) entries.push_back(read_op(entry, notes));
  return entries;
}

}  // namespace opmap::detail::cann

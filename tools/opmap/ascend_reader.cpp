// Reads msopgen prototypes and ATC single-op files.

#include <algorithm>
#include <cmath>
#include <set>

#include "ascend_op.hpp"
#include "opmap/describe/detail/json_entry.hpp"

namespace opmap::command::ascend {
namespace {

using detail::cat, detail::JsonEntry, detail::quote;

/// Without the letter case and the underscores, in which Ascend's tools differ: list_int is listInt too.
std::string bare(std::string_view word) {
  std::string letters;
  for (const char letter : word) {
    if (letter != '_' && letter != ' ') letters += detail::to_lower(letter);
  }
  return letters;
}

std::string one_of(const JsonEntry& entry, std::string_view what, const Strings& valid) {
  const std::string word = entry.text();
  const auto found =
      std::find_if(valid.begin(), valid.end(), [&](const auto& each) { return bare(each) == bare(word); });
  if (found == valid.end()) entry.reject(detail::no_such_word(what, word, valid));
  return *found;
}

/// Unlike JsonEntry::elements, this takes an empty list and no single value.
std::vector<JsonEntry> items(const JsonEntry& entry) {
  entry.require(entry->is_array(), "a list");
  return entry->empty() ? std::vector<JsonEntry>() : entry.elements(std::size_t{1} << 22U);
}

std::int64_t whole_number(const JsonEntry& entry) {
  if (entry->is_number_integer()) {
    entry.require(!entry->is_number_unsigned() || entry->get<std::uint64_t>() >> 63U == 0, "a number that fits int64");
    return entry->get<std::int64_t>();
  }
  entry.require(
      entry->is_number() && entry.number() == std::floor(entry.number()) && std::fabs(entry.number()) < 0x1p53,
      "a whole number");
  return static_cast<std::int64_t>(entry.number());
}

std::int64_t truth(const JsonEntry& entry) {
  const std::string word = entry->is_string() ? bare(entry.text()) : entry->is_primitive() ? entry->dump() : "";
  entry.require(word == "true" || word == "false" || word == "1" || word == "0", "true or false");
  return word == "true" || word == "1" ? 1 : 0;
}

float real_number(const JsonEntry& entry) {
  entry.require(std::fabs(entry.number()) < 0x1.FFFFFFp127, "a number that fits float");
  return static_cast<float>(entry.number());
}

template <class Read>
auto list_of(const JsonEntry& entry, const Read& read) {
  std::vector<decltype(read(entry))> values;
  for (const JsonEntry& item : items(entry)) values.push_back(read(item));
  return values;
}

/// By name, also as DT_FLOAT, or by Ascend's number.
DType read_dtype(const JsonEntry& entry) {
  std::string word = entry->is_number() ? "" : entry.text();
  if (bare(word.substr(0, 3)) == "dt") word.erase(0, 3);
  for (const DTypeName& each : dtype_table) {
    if (entry->is_number() ? whole_number(entry) == each.number : bare(word) == bare(each.name)) return each.dtype;
  }
  entry.require(!entry->is_number(), "the number of a dtype that ONNX has");
  return entry.dtype_named(word);
}

std::string read_format(const JsonEntry& entry) {
  const Strings formats{"ND",        "NCHW",          "NHWC",        "HWCN",         "CHWN",       "NCDHW",
                        "NDHWC",     "DHWCN",         "DHWNC",       "NC",           "CN",         "NCL",
                        "NC1HWC0",   "NC1HWC0_C04",   "NDC1HWC0",    "NHWC1C0",      "C1HWNC0",    "C1HWNCOC0",
                        "FRACTAL_Z", "FRACTAL_Z_C04", "FRACTAL_Z_G", "FRACTAL_Z_3D", "FRACTAL_NZ", "FRACTAL_ZN_LSTM"};
  return one_of(entry, "format", formats);
}

Ints read_shape(const JsonEntry& entry) {
  return list_of(entry, [](const JsonEntry& item) {
    const std::int64_t size = whole_number(item);
    if (size == -2) item.reject("an unknown rank leaves no shape for a case; give one");
    item.require(size >= -1, "a size, or -1");
    return size;
  });
}

void read_ranges(const JsonEntry& entry, TensorDesc& tensor) {
  tensor.ranges = list_of(entry, [](const JsonEntry& item) {
    const Ints ends = list_of(item, whole_number);
    if (ends.size() != 2 || ends[0] < 0 || (ends[1] != -1 && ends[1] < ends[0]))
      item.reject(cat("expected [min, max], with a max of -1 for none, not ", ends));
    return std::array{ends[0], ends[1]};
  });
  const auto unknown = std::count(tensor.shape.begin(), tensor.shape.end(), -1);
  if (std::ssize(tensor.ranges) != unknown)
    entry.reject(cat("it needs one range for each -1 in the shape, so ", unknown, ", but has ", tensor.ranges.size()));
}

Tensor read_constant(const JsonEntry& entry, DType dtype, const Ints& shape) {
  try {
    if (!is_computable(dtype)) throw_invalid("a constant cannot be ", dtype);
    if (is_float(dtype)) return Tensor::of(dtype, shape, list_of(entry, [](const JsonEntry& x) { return x.number(); }));
    const Ints numbers = list_of(entry, dtype == boolean ? truth : whole_number);
    Tensor tensor = Tensor::of(dtype, shape, numbers);
    const bool is_negative = std::any_of(numbers.begin(), numbers.end(), [](std::int64_t n) { return n < 0; });
    if (tensor.to_vector<std::int64_t>() != numbers || (is_negative && !is_signed_integer(dtype)))
      throw_invalid("a value does not fit ", dtype);
    return tensor;
  } catch (const Error& error) {
    entry.reject(error.what());
  }
}

bool is_undefined(const std::optional<JsonEntry>& entry) {
  const std::string word = entry && (*entry)->is_string() ? bare(entry->text()) : "?";
  return !entry || word.empty() || word == "undefined" || word == "dtundefined" || word == "reserved";
}

TensorDesc read_instance_tensor(const JsonEntry& entry, bool is_input, Strings& notes) {
  entry.allow_keys({"name", "dynamic_input", "format", "type", "shape", "shape_range", "origin_format", "origin_shape",
                    "is_const", "const_value"});
  TensorDesc tensor;
  if (const auto name = entry.find("name")) tensor.name = name->text();
  if (const auto group = entry.find("dynamic_input")) {
    if (!is_input) group->reject("an output is no input");
    tensor.name = group->text();
    tensor.arity = Port::Arity::variadic;
  }
  if (is_undefined(entry.find("type")) && is_undefined(entry.find("format"))) {
    if (!is_input || tensor.arity == Port::Arity::variadic) entry.reject("only an optional input can be omitted");
    return tensor;
  }
  if (is_undefined(entry.find("type")) || is_undefined(entry.find("format")))
    entry.reject(R"(it needs both "type" and "format"; an omitted input leaves both undefined)");
  const JsonEntry type = entry.at("type");
  type.require(type->is_string(), "the name of a dtype");
  tensor.dtypes = {read_dtype(type)};
  if (tensor.dtypes[0] == DType::string) type.reject("a case cannot hold strings");
  tensor.formats = {read_format(entry.at("format"))};
  tensor.shape = read_shape(entry.at("shape"));
  if (const auto ranges = entry.find("shape_range")) read_ranges(*ranges, tensor);
  const auto origin_format = entry.find("origin_format");
  tensor.origin_format = origin_format ? read_format(*origin_format) : tensor.formats[0];
  if (const auto origin = entry.find("origin_shape")) tensor.origin_shape = read_shape(*origin);
  if (entry.flag("is_const")) {
    if (!is_input) entry.reject("an output cannot be is_const");
    tensor.constant = read_constant(entry.at("const_value"), tensor.dtypes[0], tensor.shape);
  } else if (entry.find("const_value")) {
    notes.emplace_back("a const_value without is_const is not used");
  }
  return tensor;
}

Port::Arity read_arity(const JsonEntry& owner, const Strings& valid) {
  const auto entry = owner.find("param_type");
  const std::string word = entry ? one_of(*entry, "param_type", valid) : "required";
  return word == "required"   ? Port::Arity::required
         : word == "optional" ? Port::Arity::optional
                              : Port::Arity::variadic;
}

TensorDesc read_prototype_tensor(const JsonEntry& entry) {
  entry.allow_keys({"name", "param_type", "format", "type"});
  TensorDesc tensor{.name = entry.at("name").text(), .arity = read_arity(entry, {"required", "optional", "dynamic"})};
  for (const JsonEntry& type : entry.at("type").elements()) {
    type.require(type->is_string(), "the name of a dtype");
    tensor.dtypes.push_back(read_dtype(type));
  }
  if (const auto formats = entry.find("format")) {
    for (const JsonEntry& format : formats->elements()) tensor.formats.push_back(read_format(format));
  } else {
    tensor.formats = {"ND"};
  }
  return tensor;
}

/// A prototype's lists are parallel, and one of a single entry stands for as many as the others have.
void spread_signatures(const JsonEntry& entry, OpDesc& op) {
  std::size_t count = 1;
  for (const auto* side : {&op.inputs, &op.outputs}) {
    for (const TensorDesc& tensor : *side) count = std::max({count, tensor.dtypes.size(), tensor.formats.size()});
  }
  const auto spread = [&](const TensorDesc& tensor, std::string_view key, auto& list) {
    if (list.size() != 1 && list.size() != count) {
      entry.reject(cat(quote(tensor.name), " has ", list.size(), " entries in \"", key, "\", but another list has ",
                       count, "; the lists are parallel, with one entry for each signature"));
    }
    const auto first = list[0];
    list.resize(count, first);
  };
  for (auto* side : {&op.inputs, &op.outputs}) {
    for (TensorDesc& tensor : *side) {
      spread(tensor, "type", tensor.dtypes);
      spread(tensor, "format", tensor.formats);
    }
  }
}

Tensor read_table(const JsonEntry& entry) {
  const std::vector<Ints> rows = list_of(entry, [](const JsonEntry& row) { return list_of(row, whole_number); });
  Ints all;
  for (const Ints& row : rows) {
    if (row.size() != rows[0].size()) entry.reject("ONNX has no attribute for a list_list_int of unequal lists");
    all.insert(all.end(), row.begin(), row.end());
  }
  return Tensor::of(i64, {std::ssize(rows), rows.empty() ? 0 : std::ssize(rows[0])}, all);
}

AttributeValue read_attribute_value(const JsonEntry& entry, const std::string& type) {
  if (type == "bool") return truth(entry);
  if (type == "int") return whole_number(entry);
  if (type == "float") return real_number(entry);
  if (type == "string" || type == "str") return entry.text();
  if (type == "list_bool") return list_of(entry, truth);
  if (type == "list_int") return list_of(entry, whole_number);
  if (type == "list_float") return list_of(entry, real_number);
  if (type == "list_string") return list_of(entry, [](const JsonEntry& item) { return item.text(); });
  if (type == "list_list_int") return read_table(entry);
  return static_cast<std::int64_t>(read_dtype(entry));
}

/// Prototypes often give a number or a list as text, such as "0.1" or "{1, 2}", and no default as "".
std::optional<AttributeValue> read_default(const JsonEntry& entry, const std::string& type) {
  if (entry->is_null()) return std::nullopt;
  if (!entry->is_string() || type == "string" || type == "str") return read_attribute_value(entry, type);
  std::string text = entry.text();
  if (text.empty()) return std::nullopt;
  if (type == "bool" || type == "data_type" || type == "type") return read_attribute_value(entry, type);
  std::replace(text.begin(), text.end(), '{', '[');
  std::replace(text.begin(), text.end(), '}', ']');
  try {
    const nlohmann::json parsed = detail::parse_json(text);
    return read_attribute_value(JsonEntry(parsed), type);
  } catch (const Error&) {
    entry.reject(cat(quote(entry.text()), " is no ", type));
  }
}

AttributeDesc read_attribute(const JsonEntry& entry, bool is_instance) {
  const Strings theirs{"bool",     "int",        "float",       "string",        "str",       "list_bool",
                       "list_int", "list_float", "list_string", "list_list_int", "data_type", "type"};
  const Strings ours{"bool", "int",    "float",   "string", "string", "ints",
                     "ints", "floats", "strings", "tensor", "dtype",  "dtype"};
  entry.allow_keys(is_instance ? Strings{"name", "type", "value"}
                               : Strings{"name", "param_type", "type", "default_value"});
  const auto type = std::find(theirs.begin(), theirs.end(), one_of(entry.at("type"), "attribute type", theirs));
  AttributeDesc attribute{entry.at("name").text(), ours[static_cast<std::size_t>(type - theirs.begin())]};
  if (attribute.name.empty()) entry.reject("its name is empty");
  if (is_instance) {
    attribute.value = read_attribute_value(entry.at("value"), *type);
  } else {
    attribute.is_required = read_arity(entry, {"required", "optional"}) == Port::Arity::required;
    if (const auto usual = entry.find("default_value")) attribute.value = read_default(*usual, *type);
  }
  return attribute;
}

OpDesc read_op(const JsonEntry& entry, Strings& notes) {
  entry.allow_keys({"op", "name", "compile_flag", "language", "input_desc", "output_desc", "attr"});
  OpDesc op{.op = entry.at("op").text()};
  const auto is_plain = [](char c) {
    return c == '_' || (c >= '0' && c <= '9') || (detail::to_lower(c) >= 'a' && detail::to_lower(c) <= 'z');
  };
  entry.at("op").require(!op.op.empty() && op.op.size() <= 128 && std::all_of(op.op.begin(), op.op.end(), is_plain),
                         "a name of letters, digits and _");
  if (const auto name = entry.find("name")) op.name = name->text();
  if (entry.find("compile_flag")) notes.emplace_back("compile_flag steers only ATC, and is not kept");

  const std::vector<JsonEntry> inputs = items(entry.at("input_desc")), outputs = items(entry.at("output_desc"));
  if (outputs.empty()) entry.reject("output_desc is empty");
  for (const auto* side : {&inputs, &outputs}) {
    for (const JsonEntry& tensor : *side) op.is_instance = op.is_instance || tensor.find("shape");
  }
  for (const JsonEntry& input : inputs)
    op.inputs.push_back(op.is_instance ? read_instance_tensor(input, true, notes) : read_prototype_tensor(input));
  for (const JsonEntry& output : outputs)
    op.outputs.push_back(op.is_instance ? read_instance_tensor(output, false, notes) : read_prototype_tensor(output));
  if (!op.is_instance) spread_signatures(entry, op);

  const auto attributes = entry.find("attr");
  std::set<std::string> seen;
  for (const JsonEntry& attribute : attributes ? items(*attributes) : std::vector<JsonEntry>()) {
    op.attributes.push_back(read_attribute(attribute, op.is_instance));
    if (!seen.insert(op.attributes.back().name).second)
      attribute.reject(quote(op.attributes.back().name) + " stands twice");
  }
  return op;
}

}  // namespace

std::vector<OpDesc> read_ops(const std::string& path, Strings& notes) {
  const std::string text = detail::read_json_file(path);
  try {
    const nlohmann::json json = detail::parse_json(text);
    std::vector<OpDesc> all;
    for (const JsonEntry& entry : JsonEntry(json).elements()) all.push_back(read_op(entry, notes));
    return all;
  } catch (const Error& error) {
    throw error.within(quote(path));
  }
}

}  // namespace opmap::command::ascend

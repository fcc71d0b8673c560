#pragma once

// Reads the attribute values, tensors and test cases of a description.

#include <algorithm>
#include <limits>
#include <string>
#include <vector>

#include "opmap/describe/detail/json_entry.hpp"
#include "opmap/describe/detail/ops/description.hpp"
#include "opmap/describe/detail/ops/interpreter.hpp"
#include "opmap/verify/inputs.hpp"

namespace opmap::detail::described {

inline constexpr std::size_t max_listed_elements = std::size_t{1} << 18U;

/// JSON has no infinity and no NaN, so those are strings.
inline double read_real(const JsonEntry& entry) {
  if (!entry->is_string()) return entry.number();
  const std::string text = entry.text();
  entry.require(text == "inf" || text == "-inf" || text == "nan", R"(a number, "inf", "-inf" or "nan")");
  const double infinity = std::numeric_limits<double>::infinity();
  return text == "nan" ? std::numeric_limits<double>::quiet_NaN() : text == "inf" ? infinity : -infinity;
}

inline void read_nested_numbers(const JsonEntry& entry, const Ints& shape, std::size_t axis, Terms& numbers) {
  if (axis == shape.size()) {
    const bool is_whole = entry->is_boolean() || entry->is_number_integer();
    numbers.push_back(is_whole ? Term::integer(read_integer(entry)) : Term::real(read_real(entry)));
    return;
  }
  entry.require(entry->is_array() && std::cmp_equal(entry->size(), shape[axis]), cat("a list of ", shape[axis]));
  for (const JsonEntry& item : items_of(entry, max_listed_elements))
    read_nested_numbers(item, shape, axis + 1, numbers);
}

/// Nested lists, or {"dtype", "shape", "values"}. Without values it is random, if there is a `seed`.
inline Tensor read_tensor(const JsonEntry& entry, DType usual, std::optional<std::uint64_t> seed) {
  const bool is_object = entry->is_object();
  if (is_object) entry.allow_keys({"dtype", "shape", "values"});
  const auto member = [&](std::string_view key) { return is_object ? entry.find(key) : std::nullopt; };
  const std::optional<JsonEntry> values = is_object ? entry.find("values") : entry;
  const DType dtype = member("dtype") ? member("dtype")->dtype() : usual;
  if (!values && (!seed || !member("shape")))
    entry.reject(seed ? R"(it needs "values" or "shape")" : R"(it needs "values")");

  Ints shape;
  Terms numbers;
  if (values) {
    for (const nlohmann::json* at = values->operator->(); at != nullptr && at->is_array();) {
      shape.push_back(static_cast<std::int64_t>(at->size()));
      at = at->empty() ? nullptr : &at->front();
    }
    read_nested_numbers(*values, shape, 0, numbers);
  }
  if (const auto sizes = member("shape")) {
    shape.clear();
    for (const JsonEntry& size : items_of(*sizes, 16)) shape.push_back(size.integer(0, 1 << 18));
  }
  try {
    if (element_count(shape) > max_listed_elements) throw_invalid("a tensor this large belongs in a test folder");
    return values ? tensor_of(dtype, shape, numbers) : generate_tensor(dtype, shape, *seed);
  } catch (const Error& error) {
    entry.reject(error.what());
  }
}

inline AttributeValue read_attribute_value(const JsonEntry& entry, const DescribedAttribute& attribute) {
  const auto list_of = [&]<class List>(List list, const auto& read) {
    for (const JsonEntry& item : items_of(entry)) list.push_back(read(item));
    return list;
  };
  const auto read_float = [](const JsonEntry& item) { return static_cast<float>(read_real(item)); };
  if (attribute.is_dtype) return static_cast<std::int64_t>(entry.dtype());
  switch (attribute.kind) {
    case AttributeKind::integer: return read_integer(entry);
    case AttributeKind::real: return read_float(entry);
    case AttributeKind::string: return entry.text();
    case AttributeKind::integers: return list_of(Ints(), read_integer);
    case AttributeKind::reals: return list_of(Floats(), read_float);
    case AttributeKind::strings: return list_of(Strings(), [](const JsonEntry& item) { return item.text(); });
    default: return read_tensor(entry, f32, std::nullopt);
  }
}

/// The entries by position, with none for a gap. The values of a variadic port x are x0, x1 and so on.
inline std::vector<std::optional<JsonEntry>> by_position(const std::optional<JsonEntry>& entry,
                                                         const std::vector<DescribedPort>& ports) {
  std::vector<std::optional<JsonEntry>> entries;
  if (!entry) return entries;
  Strings names = names_of(ports);
  if (!ports.empty() && ports.back().arity == Port::Arity::variadic) {
    names.pop_back();
    for (std::size_t k = 0; k < (*entry)->size(); ++k) names.push_back(cat(ports.back().name, k));
  }
  for (const JsonEntry& member : entry->members()) {
    const std::size_t position = entry->position_of("port", member.key(), names);
    entries.resize(std::max(entries.size(), position + 1));
    entries[position] = member;
  }
  return entries;
}

inline DescribedCase read_test_case(const JsonEntry& entry, const Description& op) {
  const auto name = entry.find("name");
  DescribedCase test{.name = name ? name->text() : entry.path()};
  if (const auto tolerance = entry.find("tolerance")) {
    test.tolerance = tolerance->number();
    tolerance->require(*test.tolerance >= 0, "a tolerance of at least 0");
  }
  if (const auto folder = entry.find("folder")) {
    entry.allow_keys({"name", "folder", "tolerance"});
    folder->require(!folder->text().empty(), "a folder");
    test.folder = op.path.parent_path() / folder->text();
    return test;
  }
  entry.allow_keys({"name", "folder", "attributes", "inputs", "outputs", "tolerance"});
  if (const auto attributes = entry.find("attributes")) {
    for (const JsonEntry& member : attributes->members()) {
      const std::size_t position = attributes->position_of("attribute", member.key(), names_of(op.attributes));
      test.attributes.push_back({member.key(), read_attribute_value(member, op.attributes[position])});
    }
  }
  for (const auto& input : by_position(entry.find("inputs"), op.inputs)) {
    const DescribedPort& port = op.inputs[std::min(test.inputs.size(), op.inputs.size() - 1)];
    test.inputs.push_back(input ? read_tensor(*input, port.usual_dtype(), test.inputs.size() + 1) : Tensor());
  }
  for (const auto& output : by_position(entry.find("outputs"), op.outputs)) {
    test.outputs.push_back({output ? read_tensor(*output, f64, std::nullopt) : Tensor(),
                            output && (*output)->is_object() && output->find("dtype")});
  }
  return test;
}

}  // namespace opmap::detail::described

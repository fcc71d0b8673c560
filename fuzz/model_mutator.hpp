#pragma once

// Changes an ONNX file field by field, so that its lengths stay right and most mutants get past the parser.

#include <array>
#include <cstring>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "harness.hpp"
#include "opmap/core/lists.hpp"
#include "opmap/onnx/detail/decoder.hpp"
#include "opmap/onnx/detail/encoder.hpp"
#include "opmap/ops/detail/standard_descriptors.hpp"

namespace opmap::fuzz {

namespace wire = detail::wire;

/// What a field holds. Those from `model` on are messages.
enum class Part : std::uint8_t {
  other,
  value_name,
  op_name,
  raw_data,
  model,
  opset,
  function,
  graph,
  node,
  attribute,
  tensor,
  sparse,
  entry,
  value_info,
  type,
  tensor_type,
  container_type,
  shape,
  dimension
};

inline Part part_in(Part message, wire::Number number) {
  using enum Part;
  struct Row {
    Part message;
    std::array<wire::Number, 3> numbers;
    Part part;
  };
  static constexpr Row rows[]{
      {model, {7}, graph},           {model, {8}, opset},
      {model, {25}, function},       {function, {4, 5}, value_name},
      {function, {7}, node},         {function, {9}, opset},
      {function, {11}, attribute},   {graph, {1}, node},
      {graph, {5}, tensor},          {graph, {11, 12, 13}, value_info},
      {graph, {15}, sparse},         {node, {1, 2}, value_name},
      {node, {4}, op_name},          {node, {5}, attribute},
      {attribute, {5, 10}, tensor},  {attribute, {6, 11}, graph},
      {attribute, {22, 23}, sparse}, {attribute, {14, 15}, type},
      {tensor, {8}, value_name},     {tensor, {9}, raw_data},
      {tensor, {13}, entry},         {sparse, {1, 2}, tensor},
      {value_info, {1}, value_name}, {value_info, {2}, type},
      {type, {1, 8}, tensor_type},   {type, {4, 9}, container_type},
      {container_type, {1}, type},   {tensor_type, {2}, shape},
      {shape, {1}, dimension},
  };
  for (const Row& row : rows) {
    if (row.message == message && detail::is_in(row.numbers, number)) return row.part;
  }
  return other;
}

struct Twig {
  wire::Number number = 0;
  wire::WireType type = wire::WireType::bytes;
  Part part = Part::other;
  std::int64_t integer = 0;
  std::string bytes{};
  std::vector<Twig> twigs{};

  [[nodiscard]] bool is_message() const { return part >= Part::model; }
};

inline std::vector<Twig> parse_twigs(std::string_view bytes, Part message, int depth = 0) {
  if (depth > 60) opmap::throw_invalid("it is nested too deeply");
  std::vector<Twig> twigs;
  for (wire::Decoder field(bytes); field.next();) {
    Twig& twig = twigs.emplace_back(Twig{field.number, field.type, part_in(message, field.number)});
    if (twig.is_message())
      twig.twigs = parse_twigs(field.bytes(), twig.part, depth + 1);
    else if (field.type == wire::WireType::varint)
      twig.integer = field.integer();
    else
      twig.bytes = field.payload;
  }
  return twigs;
}

inline std::string encode(const std::vector<Twig>& twigs) {
  std::string bytes;
  for (const Twig& twig : twigs) {
    wire::append_varint(bytes, (std::uint64_t{twig.number} << 3U) | static_cast<std::uint64_t>(twig.type));
    const std::string payload = twig.is_message() ? encode(twig.twigs) : twig.bytes;
    if (twig.type == wire::WireType::varint) wire::append_varint(bytes, static_cast<std::uint64_t>(twig.integer));
    if (twig.type == wire::WireType::bytes) wire::append_varint(bytes, payload.size());
    bytes += payload;
  }
  return bytes;
}

class ModelMutator {
 public:
  /// Throws unless `bytes` is a message.
  ModelMutator(std::string_view bytes, Dice& dice)
      : dice_(dice), root_{.part = Part::model, .twigs = parse_twigs(bytes, Part::model)} {
    list_places(root_);
    if (places_.empty()) opmap::throw_invalid("it is empty");
  }
  ModelMutator(const ModelMutator&) = delete;
  ModelMutator& operator=(const ModelMutator&) = delete;

  std::string mutant() && {
    const Place place = dice_.one_of(places_);
    std::vector<Twig>& siblings = place.message->twigs;
    switch (dice_.below(12)) {
      case 0: siblings.erase(siblings.begin() + place.index); break;
      case 1: siblings.push_back(Twig(place.twig())); break;
      case 2: std::swap(place.twig(), dice_.one_of(siblings)); break;
      case 3: return std::move(*this).crossed_with(*this);
      default: change(place.twig());
    }
    return encode(root_.twigs);
  }

  /// Takes over a field, in place of one of its own or beside it.
  std::string crossed_with(ModelMutator& donor) && {
    const Place from = dice_.one_of(donor.places_);
    const Twig gift = from.twig();
    std::vector<Place> fitting;
    const bool replaces = dice_.one_in(2);
    for (const Place& place : places_) {
      if (place.message->part == from.message->part && (!replaces || place.twig().number == gift.number))
        fitting.push_back(place);
    }
    if (!fitting.empty()) {
      const Place to = dice_.one_of(fitting);
      (replaces ? to.twig() : to.message->twigs.emplace_back()) = gift;
    }
    return encode(root_.twigs);
  }

 private:
  struct Place {
    Twig* message;
    std::ptrdiff_t index;

    [[nodiscard]] Twig& twig() const { return message->twigs.begin()[index]; }
  };

  /// Numbers and tensors stand several times: most changes to the others make a model that is refused at once.
  void list_places(Twig& message) {
    for (Twig& twig : message.twigs) {
      const bool is_number = twig.type != wire::WireType::bytes && twig.number != wire::attribute_field::type;
      const bool is_rich = is_number || twig.part == Part::tensor || twig.part == Part::raw_data;
      places_.insert(places_.end(), is_rich ? 5 : 1, {&message, &twig - message.twigs.data()});
      if (twig.part == Part::value_name) value_names_.push_back(twig.bytes);
      list_places(twig);
    }
  }

  void change(Twig& twig) {
    if (twig.type == wire::WireType::varint) {
      twig.integer = dice_.one_in(4) ? static_cast<std::int64_t>(dice_.below(28)) : dice_.integer();
    } else if (twig.type == wire::WireType::fixed32) {
      overwrite(twig.bytes, real());
    } else if (twig.part == Part::op_name) {
      twig.bytes = detail::standard_descriptor(dice_.below(ops::count)).schema->name;
    } else if (twig.part == Part::value_name) {
      twig.bytes = dice_.one_of(value_names_);
    } else if (twig.part == Part::raw_data) {
      dice_.one_in(3) ? overwrite(twig.bytes, real()) : overwrite(twig.bytes, dice_.integer());
    } else if (twig.part == Part::tensor) {
      reshape(twig.twigs);
    } else if (twig.part == Part::dimension) {
      twig.twigs = {{.number = 2, .bytes = dice_.one_in(2) ? "n" : "m"}};
    } else if (twig.is_message()) {
      if (!twig.twigs.empty()) change(dice_.one_of(twig.twigs));
    } else if (twig.type == wire::WireType::bytes) {
      mutate_bytes(twig.bytes);
    }
  }

  float real() {
    using Limits = std::numeric_limits<float>;
    static constexpr std::array edges{Limits::infinity(), Limits::quiet_NaN(), Limits::max(), Limits::min(), 0.5F};
    if (dice_.one_in(2)) return static_cast<float>(dice_.integer());
    return dice_.one_of(edges) * (dice_.one_in(3) ? -1.0F : 1.0F);
  }

  template <class Element>
  void overwrite(std::string& bytes, Element element) {
    if (const std::size_t count = bytes.size() / sizeof(element); count > 0)
      std::memcpy(&bytes[dice_.below(count) * sizeof(element)], &element, sizeof(element));
  }

  /// Gives a tensor another shape or dtype, and as many bytes as those need.
  void reshape(std::vector<Twig>& fields) {
    namespace field = wire::tensor_field;
    Ints shape;
    std::int64_t dtype = 1;
    std::string name;
    std::string data;
    for (const Twig& twig : fields) {
      if (twig.number == field::dims) shape.push_back(twig.integer);
      if (twig.number == field::data_type) dtype = twig.integer;
      if (twig.number == field::name) name = twig.bytes;
      if (twig.number == field::raw_data) data = twig.bytes;
    }
    const auto size = static_cast<std::int64_t>(dice_.below(5));
    switch (dice_.below(6)) {
      case 0: dtype = static_cast<std::int64_t>(dice_.below(detail::dtype_facts.size())); break;
      case 1: shape.resize(dice_.below(shape.size() + 2), size); break;
      case 2: shape.insert(shape.begin(), size); break;
      default:
        if (!shape.empty()) dice_.one_of(shape) = detail::is_in(shape, 0) ? dice_.integer() : size;
    }
    if (!detail::is_dtype_number(dtype)) return;
    const std::size_t byte_count = opmap::byte_count(static_cast<DType>(dtype), opmap::element_count(shape));
    if (byte_count > 4096) return;
    while (!data.empty() && data.size() < byte_count) data += data;
    data.resize(byte_count);
    fields = {{.number = field::name, .bytes = name},
              {.number = field::data_type, .type = wire::WireType::varint, .integer = dtype},
              {.number = field::raw_data, .bytes = data}};
    for (const std::int64_t each : shape)
      fields.push_back({.number = field::dims, .type = wire::WireType::varint, .integer = each});
  }

  Dice& dice_;
  Twig root_;
  std::vector<Place> places_;
  Strings value_names_{""};
};

}  // namespace opmap::fuzz

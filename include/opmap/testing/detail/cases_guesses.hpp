#pragma once

// Guesses at the parts of a node. Names only make a good guess likelier: the op's shape rule and kernel judge it.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/ops/detail/attribute_words.hpp"
#include "opmap/testing/detail/cases_draft.hpp"

namespace opmap::detail::cases {

inline Ints shuffled_axes(Rng& rng, std::size_t rank) {
  Ints axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  for (std::size_t k = rank; k > 1; --k) std::swap(axes[k - 1], axes[rng.below(k)]);
  return axes;
}

/// Another shape with as many elements.
inline Ints regrouped(Rng& rng, const Ints& shape) {
  Ints sizes(rng.below(5) + 1, 1);
  for (std::int64_t size : shape) {
    for (std::int64_t factor = 2; factor < 8; ++factor) {
      for (; size % factor == 0 && size > 0; size /= factor) sizes[rng.below(sizes.size())] *= factor;
    }
    sizes[rng.below(sizes.size())] *= size;
  }
  return sizes;
}

/// Guesses the lists of one node, which agree on how many axes they are about.
class ListGuesser {
 public:
  /// `reach` is the largest number that a window may need.
  ListGuesser(Rng& rng, const Draft& draft, std::int64_t reach)
      : rng_(rng),
        x_(draft.inputs.empty() ? Ints() : draft.inputs[0].shape),
        count_(rng.chance(0.3) ? x_.size() : std::min(rng.below(2) + 1, x_.size())),
        reach_(reach),
        goes_backwards_(rng.chance(0.25)) {}

  /// `length` 0 leaves it open.
  Ints guess(std::string_view name, bool is_attribute, std::size_t length = 0) {
    const std::size_t spatial = std::max<std::size_t>(x_.size(), 3) - 2;
    const auto numbers = [&](std::size_t usual, std::int64_t low, std::int64_t high) {
      const std::array others{std::size_t{1}, x_.size(), spatial};
      Ints list(length > 0 ? length : rng_.chance(0.9) ? usual : rng_.pick(others));
      for (std::int64_t& each : list) each = rng_.between(low, high);
      return list;
    };
    if (mentions(name, {"perm", "order"})) return shuffled_axes(rng_, x_.size());
    if (mentions(name, {"axes", "dims"})) return some_axes(length > 0 ? length : count_);
    if (mentions(name, {"axis"})) return some_axes(1);
    if (mentions(name, {"output_padding"})) return numbers(spatial, 0, 1);
    if (mentions(name, {"pad"})) return numbers(2 * (is_attribute ? spatial : count_), 0, rng_.between(1, 2));
    if (mentions(name, {"kernel", "window"})) return numbers(spatial, rng_.chance(0.7) ? 1 : reach_, reach_);
    if (mentions(name, {"stride", "dilation"})) return numbers(spatial, 1, rng_.between(1, 3));
    if (mentions(name, {"start", "begin"})) return goes_backwards_ ? numbers(count_, -2, -1) : numbers(count_, 0, 1);
    if (mentions(name, {"end"})) return goes_backwards_ ? numbers(count_, -9, -4) : numbers(count_, 2, 9);
    if (mentions(name, {"step"})) return goes_backwards_ ? numbers(count_, -2, -1) : numbers(count_, 1, 2);
    if (name == "scales") return scales();
    if (mentions(name, {"split"}) && !x_.empty()) return two_parts(rng_.pick(x_));
    if (mentions(name, {"shape", "size"}) && rng_.chance(0.7)) return rng_.chance(0.7) ? regrouped(rng_, x_) : grown();
    return numbers(name.size() == 1 || mentions(name, {"count"}) ? 1 : x_.size(), 1, 3);
  }

 private:
  Ints some_axes(std::size_t count) {
    Ints axes = shuffled_axes(rng_, std::max(x_.size(), count));
    axes.resize(count);
    std::sort(axes.begin(), axes.end());
    return axes;
  }

  /// The batch and the channels stay.
  Ints scales() {
    Ints factors(x_.size(), 1);
    for (std::size_t axis = x_.size() > 2 ? 2 : 0; axis < x_.size(); ++axis) factors[axis] = rng_.between(1, 3);
    return factors;
  }

  Ints two_parts(std::int64_t size) {
    const std::int64_t first = rng_.between(1, size - 1);
    return {first, size - first};
  }

  /// A shape that the input broadcasts to.
  Ints grown() {
    Ints sizes = x_;
    for (std::int64_t& size : sizes) size = size == 1 ? rng_.between(1, 3) : size;
    if (rng_.chance(0.5)) sizes.insert(sizes.begin(), 2);
    return sizes;
  }

  Rng& rng_;
  Ints x_;
  std::size_t count_;
  std::int64_t reach_;
  bool goes_backwards_;
};

inline bool may_be_a_list(const Schema& schema, const Port& port) {
  const std::string_view name = port.name;
  if (schema.standard_index >= 0 && !takes_only_indices(port)) return name == "scales";
  return name == "k" || name == "K" ||
         mentions(name, {"shape", "size", "axes", "axis", "dims", "start", "begin", "end", "step", "pad", "perm",
                         "repeat", "split"});
}

inline void set_list(Input& input, const Port& port, Ints list) {
  const std::string_view name = port.name;
  const bool is_scalar = list.size() == 1 && (name == "axis" || name == "k");
  input.shape = is_scalar ? Ints() : Ints{std::ssize(list)};
  input.list = std::move(list);
  input.is_constant = true;
}

/// The dtypes of a set that can be computed with; or if `is_named` by a limit, that can be made from bytes.
inline std::vector<DType> members_of(DTypeSet set, bool is_named = false) {
  std::vector<DType> members;
  for (std::size_t number = 1; number < dtype_facts.size(); ++number) {
    const auto dtype = static_cast<DType>(number);
    const bool is_narrow = bit_width(dtype) > 0 && bit_width(dtype) <= 8;
    if (set.contains(dtype) && (is_computable(dtype) || (is_named && is_narrow))) members.push_back(dtype);
  }
  return members;
}

inline DType guess_dtype(Rng& rng, const Demands& demands, const Port& port, const Input& input, DType likeliest) {
  DTypeSet allowed = port.types.tensors;
  bool is_named = false;
  for (const Limit* limit : demands.on(Kind::dtype_in, port.name)) {
    if (limit->subject.empty() && input.is_constant && takes_only_indices(port)) continue;
    allowed = allowed - (DTypeSet::all() - limit->dtypes);
    is_named = is_named || !limit->dtypes.contains(DType::unknown);
  }
  const bool is_index = input.list || holds_indices(port);
  const DTypeSet others = DTypeSet::all() - DTypeSet{i32, i64};
  if (is_index && !(allowed - others).empty()) allowed = allowed - others;
  const DType usual = is_index ? i64 : likeliest != DType::unknown ? likeliest : f32;
  if (allowed.contains(usual) && rng.chance(usual == likeliest ? 0.9 : 0.5)) return usual;
  const std::vector<DType> choices = members_of(allowed, is_named);
  return choices.empty() ? usual : rng.pick(choices);
}

inline void guess_dtypes(Rng& rng, const Demands& demands, Draft& draft) {
  const Bounds tables = demands.on(Kind::dtype_rows);
  const Limit::Row row = tables.empty() ? Limit::Row() : rng.pick(tables.back()->rows);
  DType likeliest = DType::unknown;
  for (std::size_t k = 0; k < draft.inputs.size(); ++k) {
    const Port& port = demands.input_port(k);
    const std::size_t column = std::min(k, demands.schema().inputs.size() - 1);
    DType dtype = column < row.size() ? row[column] : DType::unknown;
    for (std::size_t before = 0; before < k && dtype == DType::unknown; ++before) {
      const std::string_view variable = demands.input_port(before).type_variable;
      if (before == column || (!variable.empty() && variable == port.type_variable)) dtype = draft.inputs[before].dtype;
    }
    draft.inputs[k].dtype =
        dtype != DType::unknown ? dtype : guess_dtype(rng, demands, port, draft.inputs[k], likeliest);
    if (likeliest == DType::unknown && port.types.tensors.only() == DType::unknown) likeliest = draft.inputs[k].dtype;
  }
}

/// Those of ONNX, also for a custom op whose attribute has the name and a word of a standard one.
inline Strings known_words(const Schema& schema, std::string_view attribute, const std::string& usual) {
  if (schema.standard_index >= 0) return words_of_attribute(schema.name, attribute);
  Strings words = words_of_attribute("", attribute);
  return count_of(words, usual) > 0 ? words : Strings();
}

inline std::int64_t guess_integer(Rng& rng, const Field& field, const std::optional<AttributeValue>& usual,
                                  const Ints& x) {
  const std::int64_t number = usual ? std::get<std::int64_t>(*usual) : 0;
  if (field.codec->is_dtype) {
    const bool is_inner = mentions(field.name, {"stash", "precision"});
    return static_cast<std::int64_t>(is_inner ? f32 : rng.pick(members_of(DTypeSet::all())));
  }
  if (mentions(field.name, {"axis"}) || field.name == "dim") return rng.between(0, std::ssize(x) - 1);
  const bool is_count = mentions(field.name, {"group", "stride", "dilation", "size", "num", "count", "channel"}) &&
                        !mentions(field.name, {"include"});
  if (usual && !field.required && !is_count && (number == 0 || number == 1)) return 1 - number;
  return x.empty() || rng.chance(0.7) ? rng.between(1, 3) : rng.pick(x);
}

inline float guess_real(Rng& rng, const std::optional<AttributeValue>& usual) {
  const float number = usual ? std::get<float>(*usual) : 0;
  const float factor = static_cast<float>(rng.one_of({1, 2, 3, 6, 8})) / 4;
  return number == 0 || std::fabs(number) > 1e30F ? std::copysign(factor, number) : number * factor;
}

/// Its other values are valid only in rare company, which no shape rule checks; or they leave the result open.
inline bool is_delicate(const Schema& schema, std::string_view attribute) {
  return schema.standard_index >= 0 &&
         mentions(attribute, {"training_mode", "saturate", "round_mode", "block_size", "sorted", "keep_aspect",
                              "value_", "num_heads", "exclude_outside"});
}

/// ONNX wants a scalar there, although opmap takes any tensor of one element.
inline bool is_scalar_port(const Schema& schema, std::string_view name) {
  return schema.standard_index >= 0 && (schema.name == "Range" || name == "min" || name == "max" ||
                                        mentions(name, {"constant_value", "depth", "threshold"}));
}

/// Empty for an attribute that is left without a value. `field` holds the op's default.
inline std::optional<AttributeValue> guess_attribute(Rng& rng, const Demands& demands, const Field& field,
                                                     const Draft& draft, ListGuesser& lists) {
  std::optional<AttributeValue> usual = field.codec->get(field.member);
  const bool is_sought = demands.goal && demands.goal->kind == Kind::attribute && demands.goal->subject == field.name;
  // A Conv's window follows from its weights, and would only pin their sizes.
  if (!usual && mentions(field.name, {"kernel_shape", "output_shape"}) && demands.schema().inputs.size() > 1)
    return usual;
  if (!field.required && !is_sought && (is_delicate(demands.schema(), field.name) || rng.chance(0.5))) return usual;
  switch (field.codec->kind) {
    case AttributeKind::integer:
      return guess_integer(rng, field, usual, draft.inputs.empty() ? Ints() : draft.inputs[0].shape);
    case AttributeKind::real: return guess_real(rng, usual);
    case AttributeKind::integers: return lists.guess(field.name, true, usual ? std::get<Ints>(*usual).size() : 0);
    case AttributeKind::string: {
      std::string word = usual ? std::get<std::string>(*usual) : std::string();
      const Strings words = known_words(demands.schema(), field.name, word);
      if (!words.empty()) return rng.pick(words);
      if (is_sought) return word;
      return field.required && word.empty() ? std::nullopt : usual;
    }
    default: return usual;
  }
}

}  // namespace opmap::detail::cases

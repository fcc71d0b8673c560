#pragma once

// What a model's input is for, by its name and its readers, and elements that fit that.

#include <algorithm>
#include <cctype>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "opmap/eval/detail/samples/draws.hpp"
#include "opmap/graph/queries.hpp"
#include "opmap/ops/detail/op_structs.hpp"

namespace opmap::detail::samples {

/// Where usual inputs do not run, these are tried in turn. All but the first keep floats positive, and give one value
/// to integers that are no indices or masks.
enum class Caution : std::uint8_t { none, ones, zeros };

/// How the elements of a set of inputs are drawn.
struct Style {
  Caution caution = Caution::none;
  double reach = 3;  ///< Of floats, on either side of 0.
  bool pads_left = false;
  bool has_flat_row = false;
  bool is_flat_row_zero = false;
  bool takes_largest_row = false;  ///< Of an embedding table, where that of a special token may stand out.
  double hidden = -1e4;            ///< What a mask that is added holds where it hides.
};

class InputRole {
 public:
  explicit InputRole(Value input) : dtype_(input.dtype()), name_(input.name()) {
    for (char& letter : name_) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    follow(input, 0, 0);
  }

  /// Odd and even seeds set a switch differently, so that both branches of an If get to run.
  [[nodiscard]] Tensor generate(const Ints& shape, std::uint64_t seed, const Style& style) const {
    const bool is_cautious = style.caution != Caution::none;
    const bool is_even = seed % 2 == 0;
    Draws draws(seed);
    std::vector<double> elements(element_count(shape));
    const bool is_switch = elements.size() == 1;
    const auto length = static_cast<std::size_t>(shape.empty() ? 1 : shape.back());
    for (std::size_t k = 0; k < elements.size(); ++k) {
      const double draw = draws.unit();
      const bool is_padding =
          style.pads_left ? is_left_padding(k, shape) : is_right_padding(k + (seed % 2 * length), length);
      const bool is_special = is_switch ? is_even && !is_cautious : style.pads_left && is_padding;
      if (is_mask(shape))
        elements[k] = mask_element(is_padding, style);
      else if (is_float(dtype_))
        elements[k] = is_cautious ? 0.1 + (0.8 * draw) : style.reach * ((2 * draw) - 1);
      else if (dtype_ == boolean && is_switch)
        elements[k] = is_even == (style.caution == Caution::zeros) ? 0 : 1;
      else if (special_ && is_special)
        elements[k] = *special_;
      else if (dtype_ != boolean && is_named("position") && !is_cautious)
        elements[k] = static_cast<double>(static_cast<std::int64_t>(k % length) % rows_.value_or(1 << 30));
      else if (rows_ || dtype_ == boolean || (bit_width(dtype_) == 8 && !is_cautious))
        elements[k] = std::floor(draw * static_cast<double>(value_count()));
      else
        elements[k] = style.caution == Caution::zeros ? 0 : is_cautious ? 1 : 1 + std::floor(draw * 3);
    }
    const bool is_data = !is_mask(shape) && (is_float(dtype_) || dtype_ == u8);
    if (style.has_flat_row && is_data && !elements.empty()) {
      const std::size_t rows = shape.size() > 1 ? static_cast<std::size_t>(shape[0]) : 1;
      const double level = style.is_flat_row_zero ? 0 : elements[0];
      std::fill_n(elements.begin(), elements.size() / rows, level);
    }
    if (style.takes_largest_row && !is_cautious && table_ && !is_named("position") && !elements.empty())
      elements[0] = static_cast<double>(std::min(largest_row_of(table_), value_count() - 1));
    return Tensor::of(dtype_, shape, elements);
  }

 private:
  /// Each further row ends a little sooner, and none is empty.
  static bool is_right_padding(std::size_t index, std::size_t length) {
    return index % length >= std::max<std::size_t>(1, length - (index / length % 3 * length / 4));
  }

  /// Every other row has only its last token. A mask with a row for each query hides all keys from the first.
  static bool is_left_padding(std::size_t index, const Ints& shape) {
    const auto length = static_cast<std::size_t>(shape.empty() ? 1 : shape.back());
    const std::size_t row = index / length;
    if (row == 0 && shape.size() > 2 && shape[shape.size() - 2] > 1) return true;
    return index % length < (row % 2 == 0 ? length - 1 : length / 3);
  }

  static std::int64_t largest_row_of(const Tensor& table) {
    const Tensor own = table.transient();
    const auto elements = own.elements<float>();
    const auto largest = std::ranges::max_element(elements, {}, [](float x) { return std::fabs(x); });
    return (largest - elements.begin()) / (static_cast<std::int64_t>(table.size()) / table.shape()[0]);
  }

  [[nodiscard]] double mask_element(bool is_padding, const Style& style) const {
    if (is_float(dtype_) && is_added_) return is_padding ? style.hidden : 0;
    return is_padding ? 0 : 1;
  }

  [[nodiscard]] bool is_named(std::string_view word) const { return name_.find(word) != std::string::npos; }

  [[nodiscard]] bool is_mask(const Ints& shape) const {
    const bool is_no_image = bit_width(dtype_) > 16 || is_truth_value_;
    const bool is_tested_integer = is_integer(dtype_) && is_no_image && shape.size() > 1 && is_tested_;
    return !rows_ && (is_named("mask") || masks_attention_ || is_tested_integer);
  }

  [[nodiscard]] std::int64_t value_count() const {
    const std::int64_t most =
        dtype_ == boolean
            ? 2
            : std::int64_t{1} << (std::min<std::size_t>(bit_width(dtype_), 32) - (is_signed_integer(dtype_) ? 1 : 0));
    return std::min(rows_.value_or(most), most);
  }

  static bool keeps_elements(const AnyNode& node, Value value) {
    const bool is_first = node.input(0) == value;
    return node.is<ops::Concat>() || (is_first && (only(Work::selects, node) || node.is<ops::Cast>()));
  }

  /// `offset` has been added to the elements on their way.
  void follow(Value value, std::int64_t offset, int depth) {
    if (!value || depth > 12 || !seen_.insert(value.id()).second) return;
    for (const AnyNode& user : value.users()) {
      if (const auto rows = rows_indexed(user, value))
        rows_ = std::max<std::int64_t>(1, std::min(*rows - offset, rows_.value_or(*rows)));
      if (offset == 0 && looks_up_embeddings(user, value)) table_ = user.input(0).constant();
      is_added_ = is_added_ || user.is<ops::Add>() || user.is<ops::Attention>();
      is_tested_ = is_tested_ || (user.is<ops::Cast>() && !is_integer(user.output().dtype()));
      is_truth_value_ = is_truth_value_ || (user.is<ops::Cast>() && user.output().dtype() == boolean);
      masks_attention_ = masks_attention_ || (user.is<ops::Attention>() && user.input(3) == value);
      const Value other = user.input(user.input(0) == value ? 1 : 0);
      const bool meets_integer = other.is_constant() && other.constant().size() == 1 && is_integer(other.dtype());
      if (is_any<ops::Equal, ops::Greater, ops::Less, ops::LessOrEqual>(user) && meets_integer && !special_)
        special_ = other.constant().at(0) - static_cast<double>(offset);
      if (user.is<ops::Add>() && meets_integer)
        follow(user.output(), offset + other.constant().at<std::int64_t>(0), depth + 1);
      if (!keeps_elements(user, value)) continue;
      for (const Value output : user.outputs()) follow(output, offset, depth + 1);
    }
  }

  static bool looks_up_embeddings(const AnyNode& node, Value value) {
    const auto gather = node.as<ops::Gather>();
    const Value table = node.input(0);
    return gather && (*gather)->axis == 0 && node.input(1) == value && table.is_constant() && table.dtype() == f32 &&
           table.constant().size() > 0;
  }

  /// If the node picks by this value: among how many.
  static std::optional<std::int64_t> rows_indexed(const AnyNode& node, Value value) {
    if (node.input(1) != value || !node.input(0) || !node.input(0).has_rank()) return std::nullopt;
    const Value table = node.input(0);
    if (const auto gather = node.as<ops::Gather>()) return table.dim((*gather)->axis).constant();
    if (const auto gather = node.as<ops::GatherElements>()) return table.dim((*gather)->axis).constant();
    const bool is_loss = node.is<ops::SoftmaxCrossEntropyLoss>() || node.is<ops::NegativeLogLikelihoodLoss>();
    return is_loss ? table.dim(1).constant() : std::nullopt;
  }

  DType dtype_;
  std::string name_;
  std::optional<std::int64_t> rows_;
  Tensor table_;
  std::optional<double> special_;  ///< What the model compares it with: the id of padding, or the value of a switch.
  bool masks_attention_ = false;
  bool is_added_ = false;
  bool is_tested_ = false;
  bool is_truth_value_ = false;
  std::unordered_set<ValueId> seen_;
};

}  // namespace opmap::detail::samples

#pragma once

// What a model's input is for, by its name and its readers, and elements that fit that.

#include <algorithm>
#include <cctype>
#include <optional>
#include <string>
#include <unordered_set>
#include <vector>

#include "opmap/detail/graph/queries.hpp"
#include "opmap/detail/ops/op_structs.hpp"
#include "opmap/verify/inputs.hpp"

namespace opmap::detail::checking {

/// Where usual inputs do not run, these are tried in turn. All but the first keep floats positive, and give one value
/// to integers that are no indices or masks.
enum class Caution : std::uint8_t { none, ones, zeros };

class InputRole {
 public:
  explicit InputRole(Value input) : dtype_(input.dtype()), name_(input.name()) {
    for (char& letter : name_) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    follow(input, 0, 0);
  }

  [[nodiscard]] Tensor generate(const Ints& shape, std::uint64_t seed, Caution caution) const {
    const bool is_cautious = caution != Caution::none;
    Draws draws(seed);
    std::vector<double> elements(element_count(shape));
    const auto length = static_cast<std::size_t>(shape.empty() ? 1 : shape.back());
    for (std::size_t k = 0; k < elements.size(); ++k) {
      const double draw = draws.unit();
      // As in a padded batch: each further row ends a little sooner, and none is empty.
      const bool is_kept =
          k % length < std::max<std::size_t>(1, length - (((k / length) + (seed % 2)) % 3 * length / 4));
      if (is_mask(shape))
        elements[k] = is_float(dtype_) && is_added_ ? (is_kept ? 0 : -1e4) : is_kept ? 1 : 0;
      else if (is_float(dtype_))
        elements[k] = is_cautious ? 0.1 + (0.8 * draw) : (6 * draw) - 3;
      else if (dtype_ != boolean && is_named("position") && !is_cautious)
        elements[k] = static_cast<double>(static_cast<std::int64_t>(k % length) % rows_.value_or(1 << 30));
      else if (rows_ || dtype_ == boolean || (bit_width(dtype_) == 8 && !is_cautious))
        elements[k] = std::floor(draw * static_cast<double>(value_count()));
      else
        elements[k] = caution == Caution::zeros ? 0 : is_cautious ? 1 : 1 + std::floor(draw * 3);
    }
    return Tensor::of(dtype_, shape, elements);
  }

 private:
  [[nodiscard]] bool is_named(std::string_view word) const { return name_.find(word) != std::string::npos; }

  [[nodiscard]] bool is_mask(const Ints& shape) const {
    return !rows_ &&
           (is_named("mask") || (is_integer(dtype_) && bit_width(dtype_) > 16 && shape.size() > 1 && is_tested_));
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
    return node.is<ops::Concat>() ||
           (is_first && is_any<ops::Reshape, ops::Squeeze, ops::Unsqueeze, ops::Flatten, ops::Transpose, ops::Slice,
                               ops::Expand, ops::Tile, ops::Identity, ops::Gather, ops::Split, ops::Cast>(node));
  }

  /// `offset` has been added to the elements on their way.
  void follow(Value value, std::int64_t offset, int depth) {
    if (!value || depth > 12 || !seen_.insert(value.id()).second) return;
    for (const AnyNode& user : value.users()) {
      if (const auto rows = rows_indexed(user, value))
        rows_ = std::max<std::int64_t>(1, std::min(*rows - offset, rows_.value_or(*rows)));
      is_added_ = is_added_ || user.is<ops::Add>() || user.is<ops::Attention>();
      is_tested_ = is_tested_ || (user.is<ops::Cast>() && !is_integer(user.output().dtype()));
      const Value other = user.input(user.input(0) == value ? 1 : 0);
      if (user.is<ops::Add>() && other.is_constant() && other.constant().size() == 1 && is_integer(other.dtype()))
        follow(user.output(), offset + other.constant().at<std::int64_t>(0), depth + 1);
      if (!keeps_elements(user, value)) continue;
      for (const Value output : user.outputs()) follow(output, offset, depth + 1);
    }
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
  bool is_added_ = false;
  bool is_tested_ = false;
  std::unordered_set<ValueId> seen_;
};

}  // namespace opmap::detail::checking

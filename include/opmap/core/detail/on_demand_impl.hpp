#pragma once

#include <algorithm>
#include <bit>
#include <cstring>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "opmap/core/detail/config.hpp"
#include "opmap/core/lists.hpp"
#include "opmap/core/row_formula.hpp"

namespace opmap {
namespace detail {

/// A formula and the type of its result.
struct TypedFormula : RowFormula {
  DType dtype = DType::unknown;
  Ints shape;
};

/// Reads a formula's result in order. It holds the operands that are needed whole, and the latest slab.
class SlabReader final : public Recipe {
 public:
  explicit SlabReader(std::shared_ptr<const TypedFormula> formula) : formula_(std::move(formula)) {
    // A slab and its operands stay in the cache.
    constexpr std::size_t slab_elements = std::size_t{1} << 18U;
    const auto parts = static_cast<std::size_t>(formula_->parts);
    std::size_t most_elements = element_count(formula_->shape);
    part_bytes_ = byte_count(formula_->dtype, most_elements) / parts;
    for (const auto& [tensor, is_cut] : formula_->operands) {
      operands_.push_back(is_cut ? TensorAccess::opened(tensor) : tensor.transient());
      if (is_cut)
        most_elements = std::max(most_elements, tensor.size());
      else
        static_cast<void>(operands_.back().bytes());
    }
    parts_in_slab_ = std::bit_ceil(slab_elements / std::max<std::size_t>(most_elements / parts, 1));
  }

  void write(std::size_t offset, std::span<std::byte> out) const override {
    while (!out.empty()) {
      const std::span<const std::byte> ready = piece(offset, out);
      const std::size_t count = std::min(out.size(), ready.size());
      std::memcpy(out.data(), ready.data(), count);
      offset += count;
      out = out.subspan(count);
    }
  }

  [[nodiscard]] std::span<const std::byte> piece(std::size_t offset, std::span<std::byte> buffer) const override {
    if (offset < slab_offset_ || offset >= slab_offset_ + slab_.byte_size()) advance(offset, buffer.size());
    return slab_.bytes().subspan(offset - slab_offset_);
  }

  [[nodiscard]] Tensor computed(std::int64_t first_part, std::int64_t part_count) const {
    RowFormula::Slab slab{operands_, 0, formula_->shape};
    const std::int64_t parts = formula_->parts;
    if (part_count < parts) {
      slab.first_row = slab.shape[0] / parts * first_part;
      slab.shape[0] = slab.shape[0] / parts * part_count;
      for (std::size_t k = 0; k < operands_.size(); ++k) {
        if (!formula_->operands[k].is_cut) continue;
        const std::int64_t rows = operands_[k].shape()[0] / parts;
        slab.operands[k] = operands_[k].rows(rows * first_part, rows * part_count);
      }
    }
    Tensor result = formula_->compute(slab);
    if (result.dtype() != formula_->dtype || result.shape() != slab.shape)
      throw_invalid("a formula gave ", result.dtype(), result.shape(), ", not ", formula_->dtype, slab.shape);
    return result;
  }

 private:
  /// The first slab has only what is wanted, which may be a few bytes.
  void advance(std::size_t offset, std::size_t wanted) const {
    const std::size_t first = offset / part_bytes_;
    const std::size_t end =
        slab_ ? static_cast<std::size_t>(formula_->parts) : ((offset + wanted - 1) / part_bytes_) + 1;
    slab_ = {};
    slab_ =
        computed(static_cast<std::int64_t>(first), static_cast<std::int64_t>(std::min(end - first, parts_in_slab_)));
    slab_offset_ = first * part_bytes_;
  }

  std::shared_ptr<const TypedFormula> formula_;
  std::vector<Tensor> operands_;
  std::size_t part_bytes_ = 0;
  std::size_t parts_in_slab_ = 1;
  mutable Tensor slab_;
  mutable std::size_t slab_offset_ = 0;
};

class FormulaRecipe final : public Recipe {
 public:
  explicit FormulaRecipe(std::shared_ptr<const TypedFormula> formula) : formula_(std::move(formula)) {
    cost_ = cost_now();
    if (!cost_.is_too_high()) return;
    for (const RowFormula::Operand& operand : formula_->operands) static_cast<void>(operand.tensor.bytes());
    cost_ = cost_now();
  }

  void write(std::size_t offset, std::span<std::byte> out) const override { SlabReader(formula_).write(offset, out); }
  [[nodiscard]] std::shared_ptr<const Recipe> open() const override { return std::make_shared<SlabReader>(formula_); }
  [[nodiscard]] Cost cost() const override { return cost_; }
  [[nodiscard]] const RowFormula* formula() const override { return formula_.get(); }

 private:
  [[nodiscard]] Cost cost_now() const {
    Cost total = formula_->parts > 1 ? Cost{1, 0} : Cost{0, 1};
    const auto elements = static_cast<double>(element_count(formula_->shape));
    for (const auto& [tensor, is_cut] : formula_->operands) {
      if (!tensor) continue;
      const Cost own = TensorAccess::storage(tensor).cost();
      const double relative_size = std::max(1.0, static_cast<double>(tensor.size()) / elements);
      total.per_stretch += is_cut ? own.per_stretch : 0;
      total.to_open += is_cut ? own.to_open : (own.per_stretch + own.to_open) * relative_size;
    }
    return total;
  }

  std::shared_ptr<const TypedFormula> formula_;
  Cost cost_;
};

inline bool falls_into_whole_bytes(DType dtype, const Ints& shape, std::int64_t parts) {
  return !shape.empty() && shape[0] % parts == 0 && bit_width(dtype) > 0 &&
         element_count(shape) / static_cast<std::size_t>(parts) * bit_width(dtype) % 8 == 0;
}

}  // namespace detail

OPMAP_COMPILED_ONCE Tensor computed_on_demand(DType dtype, const Ints& shape, RowFormula formula) {
  const auto can_be_cut = [&](const RowFormula::Operand& operand) {
    return !operand.is_cut ||
           detail::falls_into_whole_bytes(operand.tensor.dtype(), operand.tensor.shape(), formula.parts);
  };
  const bool is_small = byte_count(dtype, element_count(shape)) <= detail::most_small_bytes;
  if (is_small || formula.parts <= 1 || !detail::falls_into_whole_bytes(dtype, shape, formula.parts) ||
      !lists::all_of(formula.operands, can_be_cut)) {
    formula.parts = 1;
    for (RowFormula::Operand& operand : formula.operands) operand.is_cut = false;
  }
  auto typed = std::make_shared<const detail::TypedFormula>(detail::TypedFormula{std::move(formula), dtype, shape});
  if (is_small) return detail::SlabReader(std::move(typed)).computed(0, 1);
  return Tensor::deferred(dtype, shape, std::make_shared<detail::FormulaRecipe>(std::move(typed)));
}

}  // namespace opmap

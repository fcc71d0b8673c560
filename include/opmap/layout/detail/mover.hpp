#pragma once

// Builds f(x) as from_layout(f'(to_layout(x))).

#include <algorithm>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/graph/shape_guards.hpp"
#include "opmap/layout/detail/site.hpp"

namespace opmap::detail::layouts {

/// What a node reads and writes in the layout, once it has moved there.
struct Move {
  std::vector<std::size_t> inputs{};   ///< The positions of those that are converted, but for constants.
  std::vector<std::size_t> outputs{};  ///< The same for its results.
  Values adapted{};                    ///< Values that need a conversion for this node alone.
  std::int64_t helpers = 0;            ///< The nodes that it needs beside itself and the conversions.
  bool is_variant = false;             ///< Another op takes its place.
  std::vector<std::pair<ValueId, Tensor>> paddings{};
};

/// A copy of a node, whose inputs and attributes are rewritten one by one. To refuse, its functions throw.
class Mover {
 public:
  /// With `site`, it reads blocked values where they are, whatever their padding holds: no moved op mixes lanes.
  Mover(BuilderBase& base, const AnyNode& moved, const Layout& layout, const Site* site, Move& move)
      : b(base),
        node(moved),
        format(format_for(layout, moved.schema().elementwise ? moved.output() : moved.input(0))),
        inputs(moved.inputs()),
        base_(base),
        layout_(layout),
        site_(site),
        move_(move),
        descriptor_(*Access::data(moved).descriptor),
        op_(descriptor_.copy != nullptr ? descriptor_.copy(Access::data(moved).op.get()) : nullptr),
        paddings_(inputs.size()) {
    if (format.merged > 0 && !node.schema().elementwise) throw_unsupported("the layout merges axes");
  }

  /// Converts an input of the layout's rank.
  void convert(std::size_t k) {
    const Value x = inputs[k];
    require_format(x);
    if (!x.is_constant()) move_.inputs.push_back(k);
    const auto unpack = site_ != nullptr ? x.produced_by<layout::Unpack>() : std::nullopt;
    const bool is_at_hand = unpack && (*unpack)->format == to_string(format);
    inputs[k] = is_at_hand ? unpack->input(0) : to_layout(b, x, layout_);
    paddings_[k] = is_at_hand ? site_->padding_of(inputs[k], format) : Site::zero_of(x.dtype());
    has_full_rank_ = true;
  }

  /// Converts an input that is broadcast to the result.
  void broadcast(std::size_t k) {
    const Value x = inputs[k];
    if (!x) return;
    if (is_single(x) && (x.rank() < format.rank() || !is_single(node.output()))) {
      if (x.is_constant()) paddings_[k] = x.constant().reshaped({});
      if (x.rank() > 1 && format.merged > 0) throw_unsupported("it would raise the rank");
      return;
    }
    const bool fills_blocks = fills_hidden_axes(x);
    if (fills_blocks && x.rank() == format.rank()) return convert(k);
    if (format.only_permutes() && is_quantized_constant(x)) return broadcast_integers(k);
    if (!x.is_constant()) move_.adapted.push_back(x);
    const Value full = unsqueeze(x, axis_range(0, format.rank() - x.rank()));
    if (fills_blocks) {
      require_format(full);
      inputs[k] = to_layout(b, full, layout_);
      paddings_[k] = Site::zero_of(x.dtype());
    } else {
      inputs[k] = spread_over_lanes(full);
    }
    if (x.is_constant() && x.rank() < format.rank()) inputs[k] = without_leading_ones(inputs[k]);
  }

  /// The stored axis that is this whole axis.
  [[nodiscard]] std::int64_t stored_axis(std::int64_t axis) const {
    axis = positive_axis(axis, format.rank());
    if (format.hides(axis)) throw_unsupported("axis ", axis, " is cut into blocks");
    return format.position(axis);
  }

  [[nodiscard]] Ints stored_axes(Ints axes) const {
    for (std::int64_t& axis : axes) axis = stored_axis(axis);
    return axes;
  }

  /// Gives a constant input these numbers. Indices keep the dtype of `like`.
  void set_input(std::size_t k, const Ints& numbers, Value like) {
    inputs.resize(std::max(inputs.size(), k + 1));
    const Ints shape = like && like.rank() == 0 ? Ints() : Ints{std::ssize(numbers)};
    inputs[k] = b.constant(Tensor::of(like ? like.dtype() : i64, shape, numbers));
  }

  /// Reorders an input that holds `runs` times an entry for each axis. On a blocked axis each must be `idle`.
  void reorder_entries(std::size_t k, std::int64_t runs, int idle) {
    const Value list = node.input(k);
    if (!list || list.dim(0) == 0) return;
    Ints picks;
    for (std::int64_t first = 0; first < runs * format.rank(); first += format.rank()) {
      for (const std::int64_t axis : format.order) picks.push_back(first + axis);
      for (const Format::Cut& cut : format.cuts) {
        picks.push_back(first + cut.axis);
        const auto at = static_cast<std::size_t>(picks.back());
        const auto& contents = list.type().contents;
        if (list.is_constant() ? list.constant().at(at) != idle : !contents || contents->at(at) != idle)
          throw_unsupported("it may change an axis that is cut into blocks");
      }
    }
    inputs[k] = list.is_constant() ? b.compute(ops::Gather{}, list, picks) : b(ops::Gather{}, list, picks);
  }

  [[nodiscard]] std::int64_t axis_attribute() const {
    const Attributes attributes = node.attributes();
    return positive_axis(std::get<std::int64_t>(*find_attribute(attributes, "axis")), format.rank());
  }

  void set_attribute(std::string_view name, const AttributeValue& value) {
    for (const Field& field : fields_of(descriptor_, op_.get())) {
      if (field.name == name) field.codec->set(field.member, value);
    }
  }

  Values add() { return base_.add(descriptor_, op_, arguments_of(inputs), node.output_count()); }

  /// Adds the node, and converts its results back. `keeps_zeros`: padding lanes of zeros give zeros.
  Replacement finish(bool keeps_zeros) {
    if (!has_full_rank_) throw_unsupported("no input has the rank of the result");
    Values results = add();
    for (std::size_t k = 0; k < results.size(); ++k) {
      const Value old = node.output(k);
      if (!old) continue;
      require_format(old);
      move_.outputs.push_back(k);
      if (site_ != nullptr && !format.cuts.empty())
        move_.paddings.emplace_back(results[k].id(), padding_after(old.dtype(), keeps_zeros));
      results[k] = from_layout(b, results[k], layout_, old.shape());
    }
    return results;
  }

  void note_adapted(Value value) { move_.adapted.push_back(value); }

  Builder<AnyOp> b;
  const AnyNode node;
  const Format format;
  Values inputs;

 private:
  static bool is_single(Value x) { return count_of(x.shape(), Dim(1)) == x.rank(); }

  static bool is_quantized_constant(Value x) {
    const auto dequantize = x.produced_by<ops::DequantizeLinear>();
    return dequantize && x.use_count() == 1 && dequantize->input(0).is_constant() && dequantize->input(1).has_rank() &&
           dequantize->input(1).rank() == 0;
  }

  /// The DequantizeLinear stays next to the node, where runtimes look for it.
  void broadcast_integers(std::size_t k) {
    const AnyNode dequantize = *inputs[k].producer();
    Values operands = dequantize.inputs();
    inputs[k] = operands[0];
    broadcast(k);
    operands[0] = inputs[k];
    inputs[k] = b.like(dequantize, operands)[0];
  }

  static Arguments arguments_of(const Values& values) {
    Arguments arguments;
    arguments.add(values);
    return arguments;
  }

  /// Only these dtypes are padded.
  void require_format(Value x) const {
    if (!is_ranked_tensor(x) || format_for(layout_, x) != format) throw_unsupported("its tensors differ in format");
    if (!format.only_permutes() && !DTypeSet{f16, bf16, f32, f64, i8, u8, i32, i64}.contains(x.dtype()))
      throw_unsupported(x.dtype(), " is not packed");
  }

  [[nodiscard]] bool fills_hidden_axes(Value x) const {
    for (std::int64_t axis = 0; axis < format.rank(); ++axis) {
      const std::int64_t own = axis + x.rank() - format.rank();
      if (format.hides(axis) && !same_size(x, own < 0 ? Dim(1) : x.dim(own), node.output().dim(axis))) return false;
    }
    return true;
  }

  Value without_leading_ones(Value constant) {
    Ints shape = constant.constant().shape();
    while (!shape.empty() && shape[0] == 1) shape.erase(shape.begin());
    return b.constant(constant.constant().reshaped(shape));
  }

  Value unsqueeze(Value x, const Ints& axes) {
    if (axes.empty()) return x;
    return x.is_constant() ? b.compute(ops::Unsqueeze{}, x, axes) : b(ops::Unsqueeze{}, x, axes);
  }

  /// With one block of one lane, which is broadcast to all.
  Value spread_over_lanes(Value x) {
    const auto is_one = [&](const Format::Cut& cut) { return x.dim(cut.axis) == 1; };
    if (format.merged > 0 || !all_of(format.cuts, is_one)) throw_unsupported("it broadcasts within the blocks");
    return unsqueeze(permute(b, x, format.order), axes_after(format.rank() - 1, std::ssize(format.cuts)));
  }

  [[nodiscard]] Tensor padding_after(DType dtype, bool keeps_zeros) const {
    if (node.schema().elementwise) return computed_padding();
    const auto is_clear = [&](std::size_t k) { return Site::is_zero(paddings_[k]); };
    return keeps_zeros && all_of(move_.inputs, is_clear) ? Site::zero_of(dtype) : Tensor();
  }

  /// The op itself, on what the padding lanes of its inputs hold.
  [[nodiscard]] Tensor computed_padding() const {
    Module scratch;
    scratch.context = Access::store(node).context().for_excerpt();
    BuilderBase builder(scratch.main, boundary, no_record, Purpose::rewrite);
    Values operands;
    for (std::size_t k = 0; k < inputs.size(); ++k) {
      if (node.output_count() > 1 || (inputs[k] && !paddings_[k])) return {};
      operands.push_back(inputs[k] ? builder.constant(paddings_[k]) : none);
    }
    try {
      return builder.add_computed(descriptor_, op_, arguments_of(operands)).constant();
    } catch (const Error&) {
      return {};
    }
  }

  BuilderBase& base_;
  Layout layout_;
  const Site* site_;
  Move& move_;
  const OpDescriptor& descriptor_;
  std::shared_ptr<void> op_;
  std::vector<Tensor> paddings_;  ///< By input.
  bool has_full_rank_ = false;
};

}  // namespace opmap::detail::layouts

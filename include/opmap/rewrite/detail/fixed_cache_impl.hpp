#pragma once

// Attention still reads the cache and the new tokens behind it. The model's own mask for padding hides the free slots.

#include <algorithm>

#include "opmap/eval/detail/samples/input_plan.hpp"
#include "opmap/eval/evaluate.hpp"
#include "opmap/rewrite/detail/dead_code.hpp"
#include "opmap/rewrite/interface.hpp"
#include "opmap/rewrite/term.hpp"

namespace opmap {
namespace detail {

struct CacheSizes {
  std::int64_t length = 0;
  std::int64_t tokens = 1;
};

class CacheFixer {
 public:
  CacheFixer(const Graph<>& decoder, const CacheSizes& sizes)
      : decoder_(decoder), inputs_(decoder.inputs()), sizes_(sizes) {
    if (sizes.tokens < 1 || sizes.length <= sizes.tokens)
      throw_invalid("a cache of ", sizes.length, " must be longer than the ", sizes.tokens, " tokens of a run");
    for (std::size_t k = 0; k < decoder.outputs().size(); ++k) find_cache(k);
    if (caches_.empty())
      throw_unsupported("the model has no cache: no output is a Concat of an input of dynamic length and new rows");
    find_mask();
  }

  [[nodiscard]] Graph<> run() const {
    const auto module = take_module(with_input_shapes(decoder_, static_shapes()));
    Store& store = module->main;
    const RecordId origin = store.context().history.add({.name = position_name, .op = "FixedCache"});
    const Terminal terminal{.name = position_name,
                            .declared = Type(i32, Shape{Dim(1)}),
                            .range = std::pair<double, double>(0, sizes_.length - sizes_.tokens)};
    const Value position(store, store.add_input(terminal));

    Builder<AnyOp> last(store, boundary, origin);
    for (const Cache& cache : caches_) {
      const AnyNode join = *behind_copies(Value(store, store.output(cache.output))).producer();
      const Value places = last.term(position).to(i64).expand({*join.input(0).dim(0).constant()});
      const Value updated = last(ops::TensorScatter{.axis = cache.axis}, join.input(0), join.input(1), places);
      store.set_operand(boundary, static_cast<std::uint32_t>(cache.output), updated.id());
      store.output_terminals[cache.output] = {.name = store.output_terminals[cache.output].name,
                                              .declared = updated.type()};
    }

    const Value mask(store, store.inputs()[mask_]);
    Ints slots = axis_range(0, sizes_.length);
    slots.resize(static_cast<std::size_t>(sizes_.length + sizes_.tokens), -1);
    Builder<AnyOp> first(store, store.node(boundary).next, origin);
    const auto is_filled = first.term(first.constant(Tensor::of(i32, {1, std::ssize(slots)}, slots))) < position;
    store.replace_uses(mask.id(), is_filled.to(mask.dtype()).expand({*mask.dim(0).constant(), std::ssize(slots)}).id());
    store.input_terminals[mask_].default_value = Tensor::scalar(mask.dtype(), 0);
    store.freeze_input(mask_);
    remove_dead_code(store);
    Graph<> fixed(module);
    try {
      check(fixed);
    } catch (const Error& error) {
      throw error.within("with a fixed cache");
    }
    return fixed;
  }

 private:
  static constexpr const char* position_name = "cache_position";

  struct Cache {
    std::size_t input = 0;
    std::size_t output = 0;
    std::int64_t axis = 0;
  };

  static Value behind_copies(Value value) {
    const auto copies = [](const AnyNode& node) {
      return node.input_count() == 1 && is_any<ops::Identity, ops::Concat, ops::Cast>(node) &&
             node.input(0).dtype() == node.output().dtype();
    };
    while (value.producer() && copies(*value.producer())) value = value.producer()->input(0);
    return value;
  }

  void find_cache(std::size_t output) {
    const auto join = behind_copies(decoder_.outputs()[output].value).produced_by<ops::Concat>();
    const Value past = join && join->input_count() == 2 ? behind_copies(join->input(0)) : none;
    if (!is_in(inputs_, past) || !past.has_rank()) return;
    const std::int64_t axis = positive_axis((*join)->axis, past.rank());
    const auto input = static_cast<std::size_t>(std::ranges::find(inputs_, past) - inputs_.begin());
    if (axis > 0 && !past.dim(axis).is_constant()) caches_.push_back({input, output, axis});
  }

  [[nodiscard]] const Cache* cache_at(std::size_t input) const {
    const auto found = std::ranges::find(caches_, input, &Cache::input);
    return found != caches_.end() ? &*found : nullptr;
  }

  [[nodiscard]] bool is_by_token(Value input) const {
    return input.has_rank() && input.rank() > 1 &&
           (input.dim(1) == tokens_ || (tokens_.symbol_name() && input.dim(1).symbol_name() == tokens_.symbol_name()));
  }

  /// The first input that is no cache holds the tokens. The mask is the one matrix with another dynamic width.
  void find_mask() {
    std::vector<std::size_t> others;
    for (std::size_t k = 0; k < inputs_.size(); ++k) {
      if (inputs_[k].name() == position_name)
        throw_unsupported("the model has an input ", quote(position_name), " of its own");
      if (cache_at(k) == nullptr && inputs_[k].has_rank() && inputs_[k].rank() > 1) others.push_back(k);
    }
    if (!others.empty()) tokens_ = inputs_[others[0]].dim(1);
    drop_if(others, [&](std::size_t k) {
      return is_by_token(inputs_[k]) || inputs_[k].rank() != 2 || inputs_[k].dim(1).is_constant();
    });
    if (others.size() != 1)
      throw_unsupported(
          "a fixed cache needs one input that masks the past and the new tokens, with a width of its own, but the "
          "model has ",
          others.size());
    mask_ = others[0];
  }

  /// A dynamic batch becomes 1.
  [[nodiscard]] std::vector<std::pair<std::string, Shape>> static_shapes() const {
    std::vector<std::pair<std::string, Shape>> shapes;
    for (std::size_t k = 0; k < inputs_.size(); ++k) {
      const Cache* cache = cache_at(k);
      if (cache == nullptr && k != mask_ && !is_by_token(inputs_[k])) continue;
      Shape& shape = shapes.emplace_back(inputs_[k].name(), inputs_[k].shape()).second;
      shape[0] = shape[0].constant().value_or(1);
      if (cache != nullptr)
        nth(shape, cache->axis) = sizes_.length;
      else
        shape[1] = sizes_.tokens + (k == mask_ ? sizes_.length : 0);
    }
    return shapes;
  }

  /// A model that counts positions by the cache's length, or attends to a window shorter than it, fails this.
  void check(const Graph<>& fixed) const {
    constexpr double most_error = 1e-2;
    const std::int64_t used = std::min<std::int64_t>(3, sizes_.length - sizes_.tokens);
    const auto run = [&](const std::vector<Tensor>& inputs) { return evaluate(fixed, inputs); };
    std::vector<Tensor> inputs = samples::draw_inputs(fixed, samples::find_input_plan(fixed, 0, run));
    inputs.back() = Tensor::of(i32, {1}, Ints{used});
    const std::vector<Tensor> got = run(inputs);

    inputs.pop_back();
    const Ints mask_shape{inputs_[mask_].dim(0).constant().value_or(1), used + sizes_.tokens};
    inputs.insert(inputs.begin() + static_cast<std::ptrdiff_t>(mask_),
                  Tensor::of(inputs_[mask_].dtype(), mask_shape, Ints(element_count(mask_shape), 1)));
    for (const Cache& cache : caches_) {
      GraphBuilder<> b;
      b.output("past", b(ops::Slice{}, inputs[cache.input], Ints{0}, Ints{used}, Ints{cache.axis}));
      inputs[cache.input] = evaluate(b.finish(), {})[0];
    }
    const std::vector<Tensor> expected = evaluate(decoder_, inputs);
    for (std::size_t k = 0; k < got.size(); ++k) {
      if (any_of(caches_, [&](const Cache& cache) { return cache.output == k; })) continue;
      const std::vector<double> a = got[k].to_vector(), b = expected[k].to_vector();
      double off = 0, length = 0;
      for (std::size_t at = 0; at < std::min(a.size(), b.size()); ++at) {
        off += (a[at] - b[at]) * (a[at] - b[at]);
        length += b[at] * b[at];
      }
      const double bound = got[k].dtype() == f32 ? most_error / 100 : most_error;
      if (a.size() == b.size() && off <= bound * bound * length) continue;
      throw_unsupported("the output ", quote(decoder_.outputs()[k].name),
                        " would change; the model must take its positions as an input, and attend to all of the cache "
                        "that its mask shows");
    }
  }

  const Graph<>& decoder_;
  Values inputs_;
  CacheSizes sizes_;
  std::vector<Cache> caches_;
  Dim tokens_;
  std::size_t mask_ = 0;
};

}  // namespace detail

OPMAP_COMPILED_ONCE Graph<> with_fixed_cache(const Graph<>& decoder, std::int64_t length, std::int64_t tokens) {
  return detail::CacheFixer(decoder, {length, tokens}).run();
}

}  // namespace opmap

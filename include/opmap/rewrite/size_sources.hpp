#pragma once

// Where a graph can read its sizes, and the shortest way from there to a list of them.

#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

#include "opmap/core/detail/dim_polynomial.hpp"
#include "opmap/core/lists.hpp"
#include "opmap/rewrite/reshape_plan.hpp"

namespace opmap {

/// What an i64 scalar or list holds.
struct SizeList {
  static std::optional<SizeList> in(Value value) {
    std::optional<Shape> known = query::known_elements(value);
    return known ? std::optional(SizeList{std::move(*known), value.rank() == 0}) : std::nullopt;
  }

  friend bool operator==(const SizeList&, const SizeList&) = default;
  struct Hash {
    std::size_t operator()(const SizeList& sizes) const { return detail::dim_algebra::Hash()(sizes.elements); }
  };

  Shape elements;
  bool is_scalar = false;
};

/// Those that are neither omitted nor constants.
inline Values variables_among(Values values) {
  lists::drop_if(values, [](Value value) { return !value || value.is_constant(); });
  return values;
}

/// What computing a symbolic size may emit.
using SizeOps = OpSet<ops::Shape, ops::Gather, ops::Concat, ops::Reshape, ops::Add, ops::Sub, ops::Mul, ops::Div>;

/// The earliest value that holds each size and each list of sizes.
class SizeSources {
 public:
  struct Source {
    Value value;
    std::int64_t index = 0;
    bool is_axis = false;  ///< The size is one of the value's axes, and not one of its elements.
  };

  SizeSources() = default;

  /// The inputs and captures of a graph.
  explicit SizeSources(const Graph<>& graph) {
    Values given = graph.inputs();
    for (const Value capture : graph.captures()) given.push_back(capture);
    lists::drop_if(given, [](Value value) { return value.is_constant() || !query::is_ranked_tensor(value); });
    for (const Value value : given) {
      if (const auto sizes = SizeList::in(value)) note(*sizes, value, true);
    }
    for (const Value value : given) note_axes_of(value);
  }

  void note_axes_of(Value tensor) {
    if (!query::is_ranked_tensor(tensor)) return;
    const Shape shape = query::resolved_shape(tensor);
    tensors_.try_emplace(SizeList{shape}, tensor);
    offer(shape, tensor, true);
  }

  /// Emits the nodes that compute the sizes, which are those of the model that holds `model`. Without `may_calculate`
  /// it only reads and joins. Where it cannot, it gives an omitted value.
  [[nodiscard]] Value build(Builder<SizeOps> b, const SizeList& sizes, Value model, bool may_calculate) const;

  /// As `build`, for the sizes that `holder` has. That itself is the result if its node already reads what a new one
  /// would.
  [[nodiscard]] Value rebuild(Builder<SizeOps> b, const SizeList& sizes, Value holder, bool may_calculate) const;

  /// Later sizes are read only from a source, which is a value that cannot itself be read from earlier ones.
  void note(const SizeList& sizes, Value value, bool is_source) {
    Value& holder = lists_[sizes];
    if (!holder || !is_alive(holder)) holder = value;
    if (is_source) offer(sizes.elements, value, false);
  }

  [[nodiscard]] Value holder_of(const SizeList& sizes) const {
    const auto found = lists_.find(sizes);
    return found != lists_.end() && is_alive(found->second) ? found->second : none;
  }

  [[nodiscard]] Value input_shaped(const SizeList& sizes) const {
    const auto found = tensors_.find(sizes);
    return found != tensors_.end() ? found->second : none;
  }

  /// Its value is omitted if there is none.
  [[nodiscard]] Source source_of(const Dim& size) const {
    const auto found = sources_.find(size);
    return found != sources_.end() && is_alive(found->second.value) ? found->second : Source();
  }

 private:
  class Reader;

  static bool is_alive(Value value) { return !value.producer() || !value.producer()->is_erased(); }

  void offer(const Shape& sizes, Value value, bool is_axis) {
    for (std::size_t k = 0; k < sizes.size(); ++k) {
      if (sizes[k].is_constant() || sizes[k].is_unknown()) continue;
      Source& source = sources_[sizes[k]];
      if (!source.value || !is_alive(source.value)) source = {value, static_cast<std::int64_t>(k), is_axis};
    }
  }

  std::unordered_map<SizeList, Value, SizeList::Hash> lists_;
  std::unordered_map<SizeList, Value, SizeList::Hash> tensors_;
  std::unordered_map<Dim, Source, detail::dim_algebra::Hash> sources_;
};

class SizeSources::Reader {
 public:
  Reader(Builder<SizeOps>& builder, const SizeSources& sources, Value model, bool may_calculate)
      : b_(builder), sources_(sources), model_(model), calculations_left_(may_calculate ? max_calculations : 0) {}

  /// `old` may already hold the sizes.
  Value build(const SizeList& sizes, Value old = none) {
    const Value built = assemble(sizes, old);
    if (built == old) return old;
    // Otherwise the next sweep would not recognize it, and would build it again.
    return SizeList::in(built) == sizes ? built : none;
  }

 private:
  static constexpr int max_calculations = 9;

  Value fetch(Shape elements) {
    const SizeList sizes{query::resolved_sizes(model_, std::move(elements))};
    if (const auto numbers = static_sizes(sizes.elements)) return b_.constant(Tensor::list(*numbers));
    const Value held = sources_.holder_of(sizes);
    return held ? held : build(sizes);
  }

  /// Whether it is the result of an `Op` on these inputs, apart from constants.
  template <class Op>
  static bool is_made_of(Value old, Values inputs) {
    const auto node = old.produced_by<Op>();
    return node && variables_among(node->inputs()) == variables_among(std::move(inputs));
  }

  Value assemble(const SizeList& sizes, Value old) {
    if (const Value input = sources_.input_shaped(sizes))
      return is_made_of<ops::Shape>(old, {input}) ? old : b_(ops::Shape{}, input);
    const std::vector<Shape> runs = runs_in(sizes.elements);
    if (runs.size() == 1) return read(sizes, old);
    Values pieces;
    pieces.reserve(runs.size());
    for (const Shape& run : runs) {
      pieces.push_back(detail::is_static(run) ? none : fetch(run));
      if (!pieces.back() && !detail::is_static(run)) return none;
    }
    if (is_made_of<ops::Concat>(old, pieces)) return old;
    for (std::size_t k = 0; k < runs.size(); ++k) pieces[k] = pieces[k] ? pieces[k] : fetch(runs[k]);
    return b_(ops::Concat{.axis = 0}, pieces);
  }

  /// Cuts a list into numbers, and into sizes that one Gather can read.
  [[nodiscard]] std::vector<Shape> runs_in(const Shape& elements) const {
    const auto go_together = [&](const Dim& a, const Dim& b) {
      if (a.is_constant() || b.is_constant()) return a.is_constant() && b.is_constant();
      const Source first = sources_.source_of(a);
      const Source second = sources_.source_of(b);
      return first.value && first.value == second.value && first.is_axis == second.is_axis && first.value.rank() > 0;
    };
    std::vector<Shape> runs;
    for (const Dim& element : elements) {
      if (runs.empty() || !go_together(runs.back().back(), element)) runs.emplace_back();
      runs.back().push_back(element);
    }
    return runs;
  }

  Value read(const SizeList& run, Value old) {
    const Source source = sources_.source_of(run.elements[0]);
    if (!source.value) return run.is_scalar ? none : calculate(run.elements[0]);
    const Value list = source.is_axis ? fetch(source.value.shape()) : source.value;
    if (!list) return none;
    if (list.rank() == 0) return run.is_scalar ? list : b_(ops::Reshape{}, list, Ints{1});
    if (is_made_of<ops::Gather>(old, {list})) return old;
    if (run.is_scalar) return b_(ops::Gather{}, list, source.index);
    Ints indices;
    for (const Dim& element : run.elements) indices.push_back(sources_.source_of(element).index);
    return b_(ops::Gather{}, list, indices);
  }

  /// Computes a size by its last operation, if that is a sum, a product or a division by a number.
  Value calculate(const Dim& size) {
    using detail::dim_algebra::Parts;
    using detail::dim_algebra::Term;
    if (--calculations_left_ < 0) return none;
    if (const std::int64_t offset = Parts::offset(size); offset != 0) return join_by(ops::Add{}, size - offset, offset);
    if (const std::int64_t divisor = detail::dim_algebra::constant_divisor(size); divisor != 0) {
      const Dim& dividend = detail::dim_algebra::operands_of(size)[0];  // Div rounds towards zero
      return query::at_most(model_, 0, dividend) ? join_by(ops::Div{}, dividend, divisor) : none;
    }
    if (!detail::dim_algebra::has_kind(size, detail::dim_algebra::Kind::sum)) return none;
    const std::vector<Term>& terms = Parts::expression(size)->terms;
    const Term& last = terms.back();
    Dim leading = 1;
    for (std::size_t k = 0; k + 1 < last.atoms.size(); ++k) leading = leading * last.atoms[k];
    const Dim atoms = leading * last.atoms.back();
    const Dim term = atoms * last.coefficient;
    if (terms.size() > 1)
      return last.coefficient > 0 ? join_by(ops::Add{}, size - term, term) : join_by(ops::Sub{}, size - term, -term);
    return last.coefficient != 1 ? join_by(ops::Mul{}, atoms, last.coefficient)
                                 : join_by(ops::Mul{}, leading, last.atoms.back());
  }

  template <class Op>
  Value join_by(Op op, const Dim& left, const Dim& right) {
    const Value first = fetch({left});
    const Value second = first ? fetch({right}) : none;
    return second ? b_(op, first, second) : none;
  }

  Builder<SizeOps>& b_;
  const SizeSources& sources_;
  Value model_;
  int calculations_left_;
};

inline Value SizeSources::build(Builder<SizeOps> b, const SizeList& sizes, Value model, bool may_calculate) const {
  return Reader(b, *this, model, may_calculate).build(sizes);
}

inline Value SizeSources::rebuild(Builder<SizeOps> b, const SizeList& sizes, Value holder, bool may_calculate) const {
  return Reader(b, *this, holder, may_calculate).build(sizes, holder);
}

}  // namespace opmap

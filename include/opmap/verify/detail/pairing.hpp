#pragma once

// Which value of a result stands for which of the reference.

#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include "opmap/eval/detail/inputs.hpp"
#include "opmap/eval/detail/schedule.hpp"
#include "opmap/rewrite/detail/attempt.hpp"
#include "opmap/verify/detail/slice.hpp"

namespace opmap::detail::checking {

/// A node that only brings a value into another layout or dtype, kept after the result has lost it.
struct View {
  const OpDescriptor* descriptor;
  OpPointer op;
  ValueId input;
  std::vector<ValueData> parameters;  ///< Its other inputs: constants, or lists of sizes.

  [[nodiscard]] Tensor of(const Tensor& tensor, const Context& context, const SymbolSizes& sizes) const {
    const auto module = std::make_shared<Module>();
    module->context = context.for_excerpt();
    Store& store = module->main;
    NewNode node{.descriptor = descriptor, .op = op, .inputs = {store.add_constant(tensor)}};
    for (const ValueData& parameter : parameters) {
      const Tensor value =
          parameter.type.contents && !parameter.constant ? sized(parameter.type, sizes) : parameter.constant;
      node.inputs.push_back(value ? store.add_constant(value) : no_value);
    }
    store.add_output({}, store.node(store.add_node(std::move(node))).outputs[0]);
    return evaluate(Graph<>(module), {})[0];
  }

 private:
  static Tensor sized(const Type& type, const SymbolSizes& sizes) {
    Ints elements;
    for (const Dim& dim : *type.contents) {
      const auto size = sizes.size_of(dim);
      if (!size) throw_unsupported("the size ", dim, " depends on the data");
      elements.push_back(*size);
    }
    return Tensor::of(type.dtype, static_sizes(*type.shape).value(), elements);
  }
};

struct Pair {
  ValueId reference;
  ValueId result;
  std::vector<View> views{};            ///< They lead from the result's value to the form of the reference's.
  std::optional<std::size_t> output{};  ///< Its place among the reference's outputs.
};

/// The two sides of a comparison.
struct Pairing {
  Graph<> reference;
  Graph<> result;
  std::vector<std::size_t> inputs{};  ///< For each of the result's, its place among the reference's.
  std::vector<Pair> pairs{};          ///< In the order in which the evaluator runs the reference.
};

/// For each of `wanted`, its place among `given`: by name if all names are there, or else by position.
inline std::vector<std::size_t> match_terminals(const std::vector<Terminal>& wanted,
                                                const std::vector<Terminal>& given) {
  std::vector<std::size_t> places;
  for (const Terminal& terminal : wanted) {
    const auto is_it = [&](const Terminal& other) { return other.name == terminal.name; };
    places.push_back(static_cast<std::size_t>(std::find_if(given.begin(), given.end(), is_it) - given.begin()));
  }
  // An input with a default may be missing on either side.
  const auto is_placed = [&](std::size_t k) { return places[k] < given.size() || wanted[k].default_value; };
  bool by_name = true;
  for (std::size_t k = 0; k < places.size(); ++k) by_name = by_name && is_placed(k);
  if (by_name) return places;
  const auto names = [](const std::vector<Terminal>& terminals) {
    Strings all;
    for (const Terminal& terminal : terminals) all.push_back(quote(terminal.name));
    return join(all);
  };
  if (wanted.size() != given.size())
    throw_unsupported("the models cannot be matched: one has ", names(wanted), " where the other has ", names(given));
  for (std::size_t k = 0; k < places.size(); ++k) places[k] = k;
  return places;
}

/// `partner` gives a pair for a value of the reference, if it knows one. Inputs and outputs always pair.
inline Pairing pair_values(const Graph<>& reference, const Graph<>& result,
                           const std::function<std::optional<Pair>(ValueId)>& partner) {
  const Store& ours = Access::store(reference);
  const Store& theirs = Access::store(result);
  Pairing pairing{reference, result, match_terminals(theirs.input_terminals, ours.input_terminals)};
  const std::vector<std::size_t> outputs = match_terminals(ours.output_terminals, theirs.output_terminals);
  std::unordered_set<ValueId> paired;
  for (std::size_t k = 0; k < outputs.size(); ++k) {
    const Type::Kind kind = ours.value(ours.output(k)).type.kind;
    if (kind == Type::Kind::tensor || kind == Type::Kind::unknown)
      pairing.pairs.push_back({ours.output(k), theirs.output(outputs[k]), {}, k});
    paired.insert(ours.output(k));
  }
  for (const NodeId id : ours.node_ids()) {
    for (const Value value : AnyNode(ours, id).outputs()) {
      if (!value || value.use_count() == 0 || value.type().kind != Type::Kind::tensor || paired.contains(value.id()))
        continue;
      if (auto pair = partner(value.id())) pairing.pairs.push_back(std::move(*pair));
    }
  }
  std::vector<std::size_t> turns(ours.node_limit());
  for (std::size_t turn = 0; const NodeId id : schedule_of(ours)) turns[id] = ++turn;
  const auto order = [&](const Pair& pair) { return turns[ours.value(pair.reference).producer]; };
  std::stable_sort(pairing.pairs.begin(), pairing.pairs.end(),
                   [&](const Pair& a, const Pair& b) { return order(a) < order(b); });
  return pairing;
}

inline Pairing pair_by_name(const Graph<>& reference, const Graph<>& result) {
  if (&Access::store(reference) == &Access::store(result))
    return pair_values(reference, result, [](ValueId id) { return std::optional(Pair{id, id}); });
  std::unordered_map<std::string, ValueId> named;
  for (const AnyNode& node : result.nodes()) {
    for (const Value value : node.outputs()) {
      if (value && !value.name().empty() && value.use_count() > 0 && value.type().kind == Type::Kind::tensor)
        named[value.name()] = named.contains(value.name()) ? no_value : value.id();
    }
  }
  return pair_values(reference, result, [&](ValueId id) -> std::optional<Pair> {
    const auto found = named.find(Access::store(reference).value(id).name);
    return found == named.end() || found->second == no_value ? std::nullopt : std::optional(Pair{id, found->second});
  });
}

/// Follows each value of a main graph through the rewrites of a conversion.
class Provenance final : public RewriteObserver {
 public:
  void watch(Module& module) {
    main_ = &module.main;
    const auto copy = std::make_shared<Module>(module);
    remove_dead_code(copy->main);
    source_.emplace(copy);
    module.context.observer = this;
  }

  void before_commit(const Rewrite& rewrite) override {
    if (&rewrite.store != main_) return;
    const bool lays_out = rewrite.store.context().history[rewrite.record].step == Step::laid_out;
    const bool saturates = rewrite.store.context().history[rewrite.record].saturates;
    for (const auto& [from, to] : rewrite.values) moves_.push_back({rewrite.record, from, saturates ? no_value : to});
    for (ValueId id = rewrite.first_new_value; id < main_->value_limit(); ++id) {
      if (auto view = view_that_gives(Value(*main_, id), lays_out)) views_.insert_or_assign(id, std::move(*view));
    }
  }

  void rolled_back(const Store& store, Store::Mark mark) override {
    if (&store != main_) return;
    while (!moves_.empty() && moves_.back().record >= mark.records) moves_.pop_back();
    views_.erase(views_.lower_bound(mark.values), views_.end());
  }

  /// The source as it was bound, and `result`.
  Pairing pair_with(const Graph<>& result) {
    if (!source_) throw_invalid("the conversion ignored the options that it was given");
    if (&Access::store(result) != main_) return pair_by_name(*source_, result);
    for (const Move& move : moves_) successors_[move.from] = move.to;
    return pair_values(*source_, result, [&](ValueId id) {
      std::optional<Pair> pair = resolve(id, 0);
      if (pair) pair->reference = id;
      return pair;
    });
  }

 private:
  static constexpr int most_views = 8;

  struct Move {
    RecordId record;
    ValueId from;
    ValueId to;
  };

  static std::optional<View> view_that_gives(Value value, bool lays_out) {
    const std::optional<AnyNode> node = value.producer();
    if (!node || Access::data(*node).erased || node->output_count() != 1 || node->input_count() == 0)
      return std::nullopt;
    const bool is_own_conversion = lays_out && node->schema().standard_index < 0 && node->input_count() == 1;
    if (!is_own_conversion && !node->is<ops::Transpose>() && !node->is<ops::Reshape>() && !node->is<ops::Slice>() &&
        !node->is<ops::Squeeze>() && !node->is<ops::Unsqueeze>() && !node->is<ops::Cast>() &&
        !node->is<ops::DequantizeLinear>())
      return std::nullopt;
    View view{Access::data(*node).descriptor, Access::data(*node).op, node->input(0).id(), {}};
    for (std::size_t k = 1; k < node->input_count(); ++k) {
      const Value input = node->input(k);
      if (input && !input.is_constant() && !input.type().contents) return std::nullopt;
      view.parameters.push_back(input ? ValueData{.type = input.type(), .constant = Access::data(input).constant}
                                      : ValueData());
    }
    return view;
  }

  [[nodiscard]] bool is_alive(ValueId id) const {
    const ValueData& value = main_->value(id);
    return !value.uses.empty() && !main_->node(value.producer).erased;
  }

  [[nodiscard]] std::optional<Pair> resolve(ValueId id, int depth) const {
    ValueIds chain{id};
    for (auto next = successors_.find(id); next != successors_.end() && chain.size() <= moves_.size();
         next = successors_.find(chain.back()))
      chain.push_back(next->second);
    if (chain.back() == no_value) return std::nullopt;
    std::reverse(chain.begin(), chain.end());
    for (const ValueId each : chain) {
      if (is_alive(each)) return Pair{id, each};
    }
    for (const ValueId each : chain) {
      const auto view = views_.find(each);
      if (view == views_.end() || depth == most_views) continue;
      std::optional<Pair> pair = resolve(view->second.input, depth + 1);
      if (pair) pair->views.push_back(view->second);
      return pair;
    }
    return std::nullopt;
  }

  const Store* main_ = nullptr;
  std::optional<Graph<>> source_;
  std::vector<Move> moves_;
  std::map<ValueId, View> views_;
  std::unordered_map<ValueId, ValueId> successors_;
};

}  // namespace opmap::detail::checking

#pragma once

#include <vector>

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/indices.hpp"
#include "opmap/rules/simplify/unrolling.hpp"

namespace opmap::rules {

/// The types of the inputs of its body.
inline std::vector<Type> parameter_types(Node<ops::Loop> loop) {
  std::vector<Type> types;
  for (const Value parameter : loop.body(0).inputs()) types.push_back(without_contents(parameter.type()));
  return types;
}

/// Why carried value `k` of a loop is not a sequence that is only appended to and then only concatenated, or null.
inline const char* why_not_concatenated(Node<ops::Loop> loop, std::size_t k) {
  const Graph<> body = loop.body(0);
  const Value parameter = body.inputs().at(k + 2);
  const Value next = body.outputs().at(k + 1).value;
  const auto append = next.produced_by<ops::SequenceInsert>();
  if (!append || append->input(0) != parameter || append->input(2) || parameter.use_count() != 1 ||
      next.use_count() != 1) {
    return "the body does not just append to the sequence";
  }
  const Value sequence = loop.output(k);
  if (!sequence || sequence.use_count() == 0) return "the sequence is not used";
  const std::vector<AnyNode> users = sequence.users();
  if (users.size() != sequence.use_count()) return "the sequence is an output";
  if (!all_of(users, [](const AnyNode& user) { return user.is<ops::ConcatFromSequence>(); }))
    return "the sequence is not only concatenated";
  return append->input(1).has_rank() ? nullptr : "the rank of the tensors is unknown";
}

/// Why that sequence could not as well be a scan output, or null.
inline const char* why_not_collected(Node<ops::Loop> loop, std::size_t k) {
  if (const char* reason = why_not_concatenated(loop, k)) return reason;
  const Value sequence = loop.output(k);
  for (const AnyNode& user : sequence.users()) {
    const Node<ops::ConcatFromSequence> concat(user);
    if (concat->new_axis == 0 && (!sequence.has_rank() || !follows_from_names(sequence.dim(concat->axis))))
      return "the tensors may differ in size";
  }
  return nullptr;
}

/// scan(f, state, x) = loop(length of x, (t, state) -> f(state, x[t]), state)
struct ScanAsLoop {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = JoinOps<IndexArithmetic, ops::Loop, ops::Slice, ops::Transpose>;
  static Replacement apply(Builder<emits>& b, Node<ops::Scan> scan) {
    const auto entry = [](const std::optional<Ints>& list, std::size_t k) { return list ? list->at(k) : 0; };
    const std::size_t states = scan.input_count() - static_cast<std::size_t>(scan->num_scan_inputs);
    const Values parameters = scan.body(0).inputs();
    std::vector<Type> types{Type(i64, {}), Type(boolean, {})};
    Values initial;
    for (std::size_t k = 0; k < states; ++k) {
      types.push_back(without_contents(parameters.at(k).type()));
      initial.push_back(scan.input(k));
    }
    // ONNX's reference evaluator stacks only lists rightly, so slices of a fixed shape leave the loop flat.
    std::vector<Ints> flattened(scan.output_count());
    const Body step = b.body(types, [&](Builder<emits>& inner, const Values& given) {
      const auto t = inner.term(given[0]);
      Values arguments(given.begin() + 2, given.end());
      for (std::size_t k = 0; states + k < scan.input_count(); ++k) {
        const auto position = entry(scan->scan_input_directions, k) != 0 ? -1 - t : t;
        arguments.push_back(inner.term(scan.input(states + k)).gather(entry(scan->scan_input_axes, k), position));
      }
      Values next = BodyInliner(inner, scan, 0).run(arguments);
      for (std::size_t k = states; k < next.size(); ++k) {
        const Ints sizes = next[k].has_rank() ? static_sizes(next[k].shape()).value_or(Ints()) : Ints();
        if (sizes.size() < 2 || element_count(sizes) == 0) continue;
        flattened.at(k) = sizes;
        next[k] = ravel(inner.term(next[k]));
      }
      return joined({given[1]}, next);
    });
    const auto trips = b.term(scan.input(states)).size(entry(scan->scan_input_axes, 0));
    Values results = b.outputs(scan.output_count(), ops::Loop{}, trips, Tensor::scalar(boolean, 1), initial, step);
    for (std::size_t k = 0; states + k < results.size(); ++k) {
      auto y = b.term(results[states + k]);
      if (const Ints& sizes = flattened[states + k]; !sizes.empty()) y = y.through(ops::Reshape{}, joined({-1}, sizes));
      if (entry(scan->scan_output_directions, k) != 0) y = y.slice(0, -1, -axis_end, -1);
      if (const std::int64_t axis = entry(scan->scan_output_axes, k); axis != 0)
        y = y.transpose(moving_axis(y.rank(), 0, axis));
      results[states + k] = y;
    }
    return results;
  }
};

/// loop(n, f, x) = f(n - 1, ... f(1, f(0, x))), with its scan outputs stacked, for a constant n
struct LoopUnrolled {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Unsqueeze, ops::Concat>;
  static constexpr std::int64_t max_nodes = 4096;
  static Replacement apply(Builder<emits>& b, Node<ops::Loop> loop) {
    return unrolled_loop(b, loop, max_nodes, max_nodes);
  }
};

/// concat_from_sequence(loop(s -> append(s, v), [])) = a scan output of v, transposed and reshaped
struct CollectAsScanOutput {
  static constexpr auto pattern = is<ops::Loop, "loop">();
  static constexpr auto accuracy = Accuracy::exact;
  using emits = JoinOps<IndexArithmetic, ops::Transpose, ops::SequenceEmpty, ops::Loop>;

  static Replacement apply(Builder<emits>& b, const auto& match) { return collect(b, get<"loop">(match)); }

  static Replacement collect(Builder<emits>& b, Node<ops::Loop> loop) {
    const char* reason = "it carries no sequence that starts empty";
    std::vector<std::size_t> collected;
    std::vector<std::size_t> kept;  // among its outputs
    for (std::size_t k = 0; k < loop.output_count(); ++k) {
      const bool starts_empty = loop.input(k + 2).produced_by<ops::SequenceEmpty>().has_value();
      if (starts_empty) reason = why_not_collected(loop, k);
      (starts_empty && reason == nullptr ? collected : kept).push_back(k);
    }
    if (collected.empty()) return refuse(reason);

    Values inputs{loop.input(0), loop.input(1)};
    for (const std::size_t k : kept) {
      if (k + 2 < loop.input_count()) inputs.push_back(loop.input(k + 2));
    }
    const Body body = collecting_body(b, loop, kept, collected);
    const Values fresh = b.outputs(loop.output_count(), ops::Loop{}, inputs, body);
    Values results(fresh.size());
    for (std::size_t k = 0; k < kept.size(); ++k) results[kept[k]] = fresh[k];
    // Every user of such a sequence is replaced too, so nothing reads what stands in for it.
    for (const std::size_t k : collected) results[k] = loop.input(k + 2);
    Replacement replacement(results);
    for (std::size_t k = 0; k < collected.size(); ++k) {
      for (const AnyNode& user : loop.output(collected[k]).users()) {
        const auto whole = concatenated_slices(b.term(fresh[kept.size() + k]), *Node<ops::ConcatFromSequence>(user));
        replacement = std::move(replacement).also(user.output(), whole);
      }
    }
    return replacement;
  }

 private:
  /// What concatenating the slices of `stack` gives.
  static Term<emits> concatenated_slices(const Term<emits>& stack, const ops::ConcatFromSequence& op) {
    const std::int64_t axis = positive_axis(op.axis, stack.rank() - (op.new_axis != 0 ? 0 : 1));
    const auto moved = stack.transpose(moving_axis(stack.rank(), 0, axis));
    return op.new_axis != 0 ? moved : moved.merge(axis, axis + 2);
  }

  static Body collecting_body(Builder<emits>& b, Node<ops::Loop> loop, const std::vector<std::size_t>& kept,
                              const std::vector<std::size_t>& collected) {
    const Values parameters = loop.body(0).inputs();
    const auto goes = [&](std::size_t k) { return k >= 2 && count_of(collected, k - 2) > 0; };
    std::vector<Type> types;
    for (std::size_t k = 0; k < parameters.size(); ++k) {
      if (!goes(k)) types.push_back(without_contents(parameters[k].type()));
    }
    return b.body(types, [&](Builder<emits>& inner, const Values& given) {
      Values arguments;
      for (std::size_t k = 0, next = 0; k < parameters.size(); ++k)
        arguments.push_back(goes(k) ? inner(ops::SequenceEmpty{.dtype = parameters[k].dtype()}) : given[next++]);
      const Values copies = BodyInliner(inner, loop, 0).run(arguments);
      Values outputs{copies[0]};
      for (const std::size_t k : kept) outputs.push_back(copies[k + 1]);
      for (const std::size_t k : collected) outputs.push_back(copies[k + 1].producer()->input(1));
      return outputs;
    });
  }
};

}  // namespace opmap::rules

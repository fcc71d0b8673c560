#pragma once

// What the later nodes of a graph ask of each f32 value. One sweep from the outputs finds it.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/ops/detail/standard_descriptors.hpp"
#include "opmap/precision/detail/formulas.hpp"

namespace opmap::detail::precision {

enum class Digits : std::uint8_t { few, all, exact };

/// What a value decides, at any distance. A length that a comparison or a search gives counts as a choice.
enum class Decides : std::uint8_t { nothing, choice, length };

inline constexpr std::string_view for_lengths = "a length is computed from it";

struct Need {
  Digits digits = Digits::few;
  bool finite = false;   ///< Unless set, only sigmoids read it, to which an overflow is just another large number.
  bool size = false;     ///< Unless set, it only ends in softmaxes, to which all large negative numbers are alike.
  bool nonzero = false;  ///< It becomes a divisor or the like, so an epsilon in it must not be rounded away.
  bool data = false;     ///< Unless set, it only ends in softmaxes or their logarithms, and so may be a mask.
  bool quiet = false;    ///< A filter takes it to a pole, a rounding or a ranking, where the noise of int8 would show.
  Decides decides = Decides::nothing;

  bool operator==(const Need&) const = default;

  /// Whether an error in it may be magnified without bound.
  [[nodiscard]] bool is_sensitive() const { return digits != Digits::few || nonzero || quiet; }

  void add(const Need& other) {
    digits = std::max(digits, other.digits);
    finite = finite || other.finite;
    size = size || other.size;
    nonzero = nonzero || other.nonzero;
    data = data || other.data;
    quiet = quiet || other.quiet;
    decides = std::max(decides, other.decides);
  }
};

/// Empty if later nodes can bear the noise of int8. With a bound on the error, the user says how many choices may
/// change.
inline std::string_view why_left_in_f32(const Need& need, const std::optional<double>& max_error) {
  if (need.decides == Decides::length) return for_lengths;
  if (need.decides == Decides::choice && !max_error) return "an index or a choice is computed from it";
  return need.is_sensitive() ? "it feeds a logarithm, a divisor, an angle, a rounding or a ranking" : "";
}

/// Whether the input may stay in f32 in a narrow node, and must.
inline bool holds_coordinates(Role role, std::size_t input) {
  return input > 0 && role.is<ops::Resize, ops::Upsample>();
}

inline bool holds_positions(Role role, std::size_t input) {
  return input == 1 && role.is<ops::GridSample, ops::MaxRoiPool, ops::RoiAlign>();
}

inline bool comes_from_quantizer(const AnyNode& node) {
  const History& history = Access::store(node).context().history;
  return any_of(history.ancestry(Access::data(node).origin),
                [&](RecordId id) { return history[id].step == Step::quantized; });
}

/// What the op itself asks of an input.
inline Digits digits_at(const AnyNode& node, Role role, std::size_t input) {
  const bool truncates = role.is<ops::Cast>() && is_integer(node.output().dtype());
  if (truncates || holds_coordinates(role, input) || (role.is<ops::OneHot>() && input < 2)) return Digits::exact;
  if (role.is<ops::QuantizeLinear>() && comes_from_quantizer(node)) return Digits::few;  // that error is measured
  const bool magnifies =
      role.is<ops::Acos, ops::Acosh, ops::Asin, ops::Atanh, ops::Ceil, ops::Cos, ops::Floor, ops::Log, ops::Log1p,
              ops::Mod, ops::QuantizeLinear, ops::Range, ops::ReduceLogSum, ops::Round, ops::Sin, ops::Tan>();
  return holds_positions(role, input) || magnifies ? Digits::all : Digits::few;
}

/// What the op itself makes of an input.
inline Decides decided_at(Role role, std::size_t input) {
  const Port* port = role.op < ops::count ? port_at(standard_descriptor(role.op).schema->inputs, input) : nullptr;
  const Port::Role holds = port != nullptr ? port->role : Port::Role::data;
  if (decides_shape(holds) || holds_coordinates(role, input)) return Decides::length;
  const bool picks = holds == Port::Role::indices || (input == 1 && role.is<ops::Compress, ops::Loop>());
  const bool chooses = role.is<ops::If, ops::NonMaxSuppression, ops::NonZero, ops::Unique>();
  const bool is_index = picks || (role.is<ops::OneHot>() && input == 0) || holds_positions(role, input);
  return chooses || is_index ? Decides::choice : Decides::nothing;
}

inline bool ranks(Role role) { return role.is<ops::ArgMax, ops::ArgMin, ops::Hardmax, ops::TopK>(); }

/// What its inputs decide by way of its results, which decide `later`.
inline Decides decided_through(const AnyNode& node, Role role, Decides later) {
  if (role.is<ops::EyeLike, ops::RandomNormalLike, ops::RandomUniformLike>()) return Decides::nothing;
  const bool compares = node.output() && node.output().dtype() == boolean;
  const bool searches = ranks(role) || role.is<ops::NonMaxSuppression, ops::NonZero>();
  return compares || searches ? std::min(later, Decides::choice) : later;
}

/// Whether a mask in this input is still one in the result.
inline bool carries_masks(const AnyNode& node, Role role, std::size_t input) {
  if (node.is<ops::Gemm>()) return input == 2;
  if (node.is<ops::Div>()) return input == 0 && node.input(1).is_constant();
  return role.is<ops::Add, ops::Mul, ops::ReduceMax, ops::Sub, ops::Sum>() || is_neutral(node);
}

inline bool takes_masks(const AnyNode& node, Role role, std::size_t input) {
  if (!role.is<ops::Attention>())
    return role.is<ops::Softmax>() || (role.is<ops::Exp>() && node.input(0).produced_by<ops::Sub>());
  const auto* port = port_at(node.schema().inputs, input);
  return input == 3 || (port != nullptr && std::string_view(port->name) == "attention_bias");
}

/// Output k of a node is output k + offset of its body, and output k of that goes back to its input k + offset.
inline std::size_t body_offset(const AnyNode& node) { return node.is<ops::Loop>() ? 1 : 0; }

class Needs {
 public:
  explicit Needs(const Store& main) {
    for (std::size_t k = 0; k < main.output_count(); ++k) at(main, main.output(k)).add(anything);
    survey(main);
    sweep(main);
  }

  [[nodiscard]] const Need& of(Value value) const { return needs_.at(&Access::store(value))[value.id()]; }
  [[nodiscard]] Role role(const AnyNode& node) const { return roles_.at(&Access::store(node))[node.id()]; }

  [[nodiscard]] Need of_results(const AnyNode& node) const {
    Need all;
    for (const Value y : node.outputs()) {
      if (!y) continue;
      all.add(is_float(y.dtype()) ? of(y) : anything);
      all.decides = std::max(all.decides, of(y).decides);
    }
    return all;
  }

  /// The need for digits ends at a layer, which rounds in any case, unless it sums nothing, filters or counts.
  [[nodiscard]] bool rounds_anyway(const AnyNode& node) const {
    return role(node).is_layer() && !is_outer_product(node) && !is_filter_bank(node) &&
           !(node.output() && is_whole(node.output()));
  }

  /// Returns the digits that the node itself asks of an input. A difference needs all of them if it feeds a pole.
  [[nodiscard]] Digits own_digits(const AnyNode& node, std::size_t input) const {
    const bool nears_a_pole = of_results(node).nonzero && may_cancel(node, role(node));
    return std::max(digits_at(node, role(node), input), nears_a_pole ? Digits::all : Digits::few);
  }

  /// The digits that the node must keep of an input.
  [[nodiscard]] Digits digits_of_input(const AnyNode& node, std::size_t input) const {
    const Role kind = role(node);
    const bool passes = !kind.normalizes() && !rounds_anyway(node);
    return std::max(own_digits(node, input), passes ? of_results(node).digits : Digits::few);
  }

 private:
  static constexpr Need anything{Digits::few, true, true, false, true};

  Need& at(const Store& store, ValueId id) {
    std::vector<Need>& needs = needs_[&store];
    needs.resize(store.value_limit());
    return needs[id];
  }

  /// Whether it is made of integers, bools and whole constants.
  [[nodiscard]] bool is_whole(Value value) const {
    if (!value || !is_float(value.dtype())) return true;
    return whole_.at(&Access::store(value))[value.id()] ||
           constant_where(value, [](double x) { return x == std::floor(x); });
  }

  /// Finds the roles and the whole values, from the inputs on.
  void survey(const Store& store) {
    std::vector<bool>& whole = whole_[&store];
    whole.resize(store.value_limit());
    roles_[&store].resize(store.node_limit());
    for (const NodeId id : store.node_ids()) {
      const AnyNode node(store, id);
      const Role kind = roles_[&store][id] = role_of(node);
      const Values inputs = node.inputs();
      const bool gives_whole =
          kind.is<ops::Ceil, ops::Floor, ops::Round, ops::Sign>() ||
          (keeps_numbers_whole(node, kind) && all_of(inputs, [&](Value x) { return is_whole(x); }));
      for (const Value y : node.outputs()) {
        if (y) whole[y.id()] = gives_whole;
      }
      for (std::size_t index = 0; index < node.body_count(); ++index) {
        const Store& body = *Access::data(node).bodies[index].store;
        const Values captured = node.captured_by(index);
        whole_[&body].resize(body.value_limit());
        for (std::size_t k = 0; k < captured.size(); ++k) whole_[&body][body.captures()[k]] = is_whole(captured[k]);
        survey(body);
      }
    }
  }

  void sweep(const Store& store) {
    needs_[&store].resize(store.value_limit());
    for (NodeId id = store.node(boundary).previous; id != boundary; id = store.node(id).previous) {
      const AnyNode node(store, id);
      const Role kind = role(node);
      if (work_of(node) == Work::measures) continue;
      const Need later = of_results(node);
      const bool is_quiet =
          ranks(kind) || (kind.is_layer() && later.is_sensitive()) || (later.quiet && is_part_of_a_filter(node, kind));
      const Decides decides = decided_through(node, kind, later.decides);
      for (std::size_t k = 0; k < node.input_count(); ++k) {
        if (!node.input(k)) continue;
        const bool carries = carries_masks(node, kind, k), takes = takes_masks(node, kind, k);
        const bool saturates =
            kind.is<ops::Erf, ops::Sigmoid, ops::Tanh>() || (!later.finite && passes_overflow_on(node, k));
        at(store, node.input(k).id())
            .add({digits_of_input(node, k), !saturates, carries ? later.size : !takes,
                  has_pole_at_zero(node, kind, k) || (later.nonzero && passes_epsilons_on(node, kind)),
                  carries ? later.data : !takes && !kind.is<ops::LogSoftmax>(), is_quiet,
                  std::max(decided_at(kind, k), decides)});
      }
      for (std::size_t k = 0; k < node.body_count(); ++k) sweep_body(node, k);
    }
  }

  void sweep_body(const AnyNode& node, std::size_t index) {
    const Store& outer = Access::store(node);
    const Store& body = *Access::data(node).bodies[index].store;
    const std::size_t offset = body_offset(node);
    for (std::size_t k = 0; k < body.output_count(); ++k) {
      const Value y = k >= offset ? node.output(k - offset) : Value();
      Need need = y ? of(y) : Need{.decides = Decides::choice};  // a loop's condition
      need.add(anything);
      at(body, body.output(k)).add(need);
    }
    for (bool grows = true; std::exchange(grows, false);) {
      sweep(body);
      for (std::size_t k = 0; k < body.output_count() && k + offset < body.inputs().size(); ++k) {
        Need& need = at(body, body.output(k));
        const Need before = need;
        need.add(at(body, body.inputs()[k + offset]));  // what the next trip asks
        grows = grows || need != before;
      }
    }
    for (std::size_t k = 0; k < body.inputs().size(); ++k) {
      if (node.input(k)) at(outer, node.input(k).id()).add(at(body, body.inputs()[k]));
    }
    const Values captured = node.captured_by(index);
    for (std::size_t k = 0; k < captured.size(); ++k) at(outer, captured[k].id()).add(at(body, body.captures()[k]));
  }

  std::unordered_map<const Store*, std::vector<Need>> needs_;
  std::unordered_map<const Store*, std::vector<Role>> roles_;
  std::unordered_map<const Store*, std::vector<bool>> whole_;
};

}  // namespace opmap::detail::precision

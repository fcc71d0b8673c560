#pragma once

// Compiles a target's specializations into its table. A target is a struct, of which only op_set is required:
//
//     using op_set = OpSet<...>;      // or AnyOp: every standard op, and unknown ones are kept
//     using extra_ops = OpSet<...>;   // beside AnyOp: the custom ops that it takes too
//     using source_ops = OpSet<...>;  // custom ops that models bring
//     using fusions = Rules<...>;     // on source ops, before lowering
//     using rules = Rules<...>;       // on its own ops, after
//     using host = Other;             // the target whose limits hold for the standard ops that fall back
//     using passes = Passes<...>;     // its own steps of a conversion
//     static constexpr auto name = "npu";
//     static constexpr int opset = 13;  // or source_opset
//     static constexpr int oldest_opset = 7;  // beside source_opset: an older model is raised to it
//     static constexpr DType index_dtype = i32;  // of the sizes and indices of its own ops
//     static constexpr bool computes_in_bf16 = false;  // asking for bf16 then narrows only the weights
//     static constexpr bool computes_in_fp16 = false;  // likewise
//     static constexpr QuantizationScheme quantization{...};  // how its integer kernels store numbers
//     static constexpr Quirks quirks{...};  // what rules must work around
//     static constexpr auto limits = limit::all(...);  // for all of its ops

#include <span>
#include <type_traits>

#include "opmap/core/lists.hpp"
#include "opmap/lower/detail/member_names.hpp"
#include "opmap/lower/detail/target_table.hpp"
#include "opmap/lower/form_limits.hpp"
#include "opmap/lower/mapping.hpp"

namespace opmap {
namespace detail {

template <class Target>
constexpr auto listed_ops_of() {
  if constexpr (!std::is_same_v<typename Target::op_set, AnyOp>) {
    static_assert(!requires { typename Target::extra_ops; }, "opmap: `extra_ops` goes with `using op_set = AnyOp`");
    return typename Target::op_set();
  } else if constexpr (requires { typename Target::extra_ops; }) {
    return typename Target::extra_ops();
  } else {
    return OpSet<>();
  }
}

template <class Target>
using SupportedOps = decltype(listed_ops_of<Target>());

template <class Target, class Op>
inline constexpr bool is_supported = (std::is_same_v<typename Target::op_set, AnyOp> && StandardOperator<Op>) ||
                                     SupportedOps<Target>::template contains<Op>;

template <class Target>
constexpr auto source_ops_of() {
  if constexpr (requires { typename Target::source_ops; })
    return typename Target::source_ops();
  else
    return OpSet<>();
}

template <class Target>
constexpr auto fusions_of() {
  if constexpr (requires { typename Target::fusions; })
    return spliced(typename Target::fusions());
  else
    return Rules<>();
}

template <class Target>
constexpr auto rules_of() {
  if constexpr (requires { typename Target::rules; })
    return spliced(typename Target::rules());
  else
    return Rules<>();
}

constexpr bool fits_every_op(const Limit& limit) {
  return limit.kind == Limit::Kind::predicate || (limit.subject.empty() && limit.kind != Limit::Kind::dtype_rows);
}

template <class Op, class Target>
constexpr std::span<const Limit> checked_limits() {
  constexpr auto all = [](auto holds) {
    const auto limits = as_limits(Support<Op, Target>::limits);
    return all_of(limits, holds);
  };
  using Kind = Limit::Kind;
  static_assert(all([](const Limit& limit) {
                  return !limit.is_about_a_port() || limit.subject.empty() ||
                         port_position(Op::schema.inputs, limit.subject) ||
                         port_position(Op::schema.outputs, limit.subject);
                }),
                "opmap: a limit names a port that the op does not have");
  static_assert(all([](const Limit& limit) {
                  return limit.kind != Kind::attribute || has_attribute<Op>(limit.subject, limit.member);
                }),
                "opmap: a limit names an attribute of another op");
  static_assert(all([](const Limit& limit) {
                  return all_of(limit.rows, [](const Limit::Row& row) {
                    return row.size() == Op::schema.inputs.size() + Op::schema.outputs.size();
                  });
                }),
                "opmap: a row of limit::dtypes needs one dtype for each input and output");
  return as_limits(Support<Op, Target>::limits);
}

template <class Op, class Target>
constexpr std::span<const Limit> limits_or_none() {
  if constexpr (requires { Support<Op, Target>::limits; })
    return checked_limits<Op, Target>();
  else
    return {};
}

template <class Host, class... Op>
void add_host_limits(TargetTable& table, OpSet<Op...>) {
  using Entry = std::pair<OpId, std::span<const Limit>>;
  static constexpr std::array<Entry, sizeof...(Op)> entries{Entry(op_id<Op>, limits_or_none<Op, Host>())...};
  for (const Entry& entry : entries) {
    if (!entry.second.empty()) table.host_limits.insert(entry);
  }
}

template <class Op, class Target>
inline constexpr bool has_own_lowerings =
    Specialized<Mapping<Op, Target>> || Specialized<Decomposition<Op, Target>> || Specialized<Decomposition<Op>>;

template <class Op, class Target>
inline constexpr bool has_own_support = Specialized<Support<Op, Target>>;

template <class Lowering>
concept IsMapTo = requires {
  typename Lowering::target_op;
  Lowering::is_reversible;
};

template <class Target>
class TableBuilder {
 public:
  static TargetTable build() {
    TableBuilder builder;
    TargetTable& table = builder.table_;
    table.name = rule_info<Target>(Step::source).name;
    if constexpr (requires { Target::opset; }) table.opset = Target::opset;
    if constexpr (requires { Target::computes_in_fp16; }) table.computes_in_fp16 = Target::computes_in_fp16;
    if constexpr (requires { Target::computes_in_bf16; }) table.computes_in_bf16 = Target::computes_in_bf16;
    if constexpr (requires { Target::quantization; }) table.declare(Target::quantization);
    if constexpr (requires { Target::quirks; }) table.quirks = Target::quirks;
    if constexpr (requires { Target::index_dtype; }) {
      static_assert(Target::index_dtype == i32 || Target::index_dtype == i64, "opmap: index_dtype is i32 or i64");
      table.index_dtype = Target::index_dtype;
    }
    if constexpr (requires { typename Target::passes; }) builder.add_passes(typename Target::passes());
    if constexpr (requires { Target::oldest_opset; }) table.oldest_opset = Target::oldest_opset;
    table.keeps_unknown_ops = std::is_same_v<typename Target::op_set, AnyOp>;
    if constexpr (requires { Target::limits; }) {
      constexpr std::span<const Limit> limits = as_limits(Target::limits);
      static_assert(all_of(limits, fits_every_op),
                    "opmap: a limit of a whole target cannot name a port or an attribute");
      table.limits.assign(limits.begin(), limits.end());
    }
    if constexpr (requires { typename Target::host; }) add_host_limits<typename Target::host>(table, ops::All());
    builder.add_standard_ops(ops::All());
    builder.add_ops(SupportedOps<Target>());
    builder.add_ops(source_ops_of<Target>());
    table.fusions = builder.add_rules(fusions_of<Target>());
    const std::vector<RuleDescriptor> own_rules = builder.add_rules(rules_of<Target>());
    table.rules = joined(own_rules, table.rules);
    return std::move(table);
  }

 private:
  template <class... Op>
  void add_standard_ops(OpSet<Op...>) {
    for (const auto& [id, supported] : {std::pair(op_id<Op>, is_supported<Target, Op>)...})
      table_.ops[id].is_supported = supported;
    constexpr std::array describers{describer<Op>()...};
    for (const auto each : describers) {
      if (each != nullptr) each(*this);
    }
  }

  /// Most standard ops have nothing more to say, and cost no function.
  template <class Op>
  static constexpr auto describer() -> void (*)(TableBuilder&) {
    if constexpr (has_own_lowerings<Op, Target> || has_own_support<Op, Target>)
      return &describe<Op>;
    else
      return nullptr;
  }

  void add_ops(AnyOp) {}

  template <class... Op>
  void add_ops(OpSet<Op...>) {
    (add_custom_op<Op>(), ...);
  }

  template <class Op>
  void add_custom_op() {
    if constexpr (!StandardOperator<Op>) {
      if (!table_.ops.try_emplace(op_id<Op>).second) return;
      table_.ops[op_id<Op>].is_supported = is_supported<Target, Op>;
      table_.custom_ops.push_back(&descriptor_of<Op>());
      describe<Op>(*this);
    }
  }

  template <class Op>
  static void describe(TableBuilder& builder) {
    OpEntry& entry = builder.table_.ops[op_id<Op>];
    if constexpr (has_own_support<Op, Target>) {
      static_assert(is_supported<Target, Op> || Specialized<Mapping<Op, Target>>,
                    "opmap: Support is given for an op outside the target's op_set, and without a Mapping");
      static_assert(check_support_members<Support<Op, Target>>());
    }
    if constexpr (requires { Support<Op, Target>::cost; }) entry.cost = Support<Op, Target>::cost;
    if constexpr (requires { Support<Op, Target>::quantized; }) entry.quantized = Support<Op, Target>::quantized;
    if constexpr (requires { Support<Op, Target>::plugin; }) entry.is_plugin = Support<Op, Target>::plugin;
    if constexpr (requires { Support<Op, Target>::limits; }) {
      constexpr std::span<const Limit> limits = checked_limits<Op, Target>();
      entry.limits.assign(limits.begin(), limits.end());
    }
    builder.add_patterns<Op>(mapping_tier, lowerings_in<Mapping<Op, Target>>());
    builder.add_patterns<Op>(target_tier, lowerings_in<Decomposition<Op, Target>>());
    builder.add_patterns<Op>(general_tier, lowerings_in<Decomposition<Op>>());
  }

  template <class Op, class... Lowering>
  void add_patterns([[maybe_unused]] Tier tier, Routes<Lowering...>) {
    (add_pattern<Op, Lowering>(tier), ...);
  }

  template <class Op, class Lowering>
  void add_pattern(Tier tier) {
    const LoweringPattern pattern =
        lowering_pattern<Op, Lowering>(tier == mapping_tier ? Step::mapped : Step::decomposed);
    table_.ops[op_id<Op>].patterns[tier].push_back(pattern);
    add_ops(typename Lowering::emits());
    if constexpr (IsMapTo<Lowering>) {
      constexpr auto rules = spliced(typename Lowering::rules());
      if constexpr (!std::is_same_v<decltype(rules), const Rules<>>)
        add_rules_of_mapping<typename Lowering::target_op>(rules);
    }
    if (tier != mapping_tier || accuracy_of<Lowering>() == Accuracy::approximate) return;
    if constexpr (!StandardOperator<Op> && !Specialized<Decomposition<Op>>) {
      table_.references.push_back({op_id<Op>, pattern.apply});
    } else if constexpr (IsMapTo<Lowering>) {
      using To = typename Lowering::target_op;
      if constexpr (!StandardOperator<To> && Lowering::is_reversible)
        table_.references.push_back({op_id<To>, &Lowering::template invert<Op>,
                                     Lowering::template passes_on_traits<Op>() ? &Op::schema : nullptr,
                                     Op::schema.random});
    }
  }

  /// Several mappings onto one op bring the same rule.
  template <class To, class... Rule>
  void add_rules_of_mapping(Rules<Rule...> rules) {
    for (RuleDescriptor rule : rule_descriptors(rules, Step::fused)) {
      rule.info.name = cat("FuseActivationInto", To::schema.name);
      const auto is_same = [&](const RuleDescriptor& earlier) { return earlier.apply == rule.apply; };
      if (!any_of(table_.rules, is_same)) table_.rules.push_back(std::move(rule));
    }
  }

  template <class... Each>
  void add_passes(Passes<Each...>) {
    (table_.passes.push_back({rule_info<Each>(Step::simplified).name, Each::after, &Each::run}), ...);
  }

  template <class... Rule>
  std::vector<RuleDescriptor> add_rules(Rules<Rule...> rules) {
    (add_ops(typename Rule::emits()), ...);
    return rule_descriptors(rules, Step::fused);
  }

  TargetTable table_;
};

template <class Target>
TargetTable table_of() {
  return TableBuilder<Target>::build();
}

template <class... Op>
constexpr bool have_distinct_names(OpSet<Op...>) {
  const std::array<const Schema*, sizeof...(Op)> schemas{&Op::schema...};
  const std::array<OpId, sizeof...(Op)> ids{op_id<Op>...};
  for (std::size_t a = 0; a != ids.size(); ++a) {
    for (std::size_t b = 0; b < a; ++b) {
      // A name that ONNX took over from a runtime binds by the model's opset.
      if (schemas[a]->standard_index >= 0 || schemas[b]->standard_index >= 0) continue;
      if (ids[a] != ids[b] && schemas[a]->name == schemas[b]->name && schemas[a]->domain == schemas[b]->domain)
        return false;
    }
  }
  return true;
}

/// Looking at each specialization now makes one that comes later an error.
template <class Target, class... Op>
constexpr bool see_specializations(OpSet<Op...>) {
  const std::array<bool, sizeof...(Op)> seen{(sizeof(Mapping<Op, Target>) + sizeof(Decomposition<Op, Target>) +
                                                  sizeof(Decomposition<Op>) + sizeof(Support<Op, Target>) >
                                              0)...};
  return seen.size() == sizeof...(Op);
}

template <class... Op>
constexpr bool see_definitions(OpSet<Op...>) {
  return ([] {
    if constexpr (StandardOperator<Op>)
      return true;
    else
      return compiled_descriptor<Op>.id == op_id<Op>;
  }() && ...);
}

template <class Target>
constexpr bool check_target() {
  static_assert(check_target_members<Target>());
  static_assert(requires { typename Target::op_set; }, "opmap: a target needs `using op_set = OpSet<...>`");
  constexpr auto own = []<class... A, class... B>(OpSet<A...>, OpSet<B...>) { return OpSet<A..., B...>(); }(
                           SupportedOps<Target>(), source_ops_of<Target>());
  static_assert(have_distinct_names(own), "opmap: two ops of this target have the same domain and name");
  static_assert(see_specializations<Target>(ops::All()) && see_specializations<Target>(own) && see_definitions(own));
  [[maybe_unused]] constexpr auto instantiated = &table_of<Target>;
  return true;
}

}  // namespace detail

/// `static_assert(opmap::valid<Npu>);` ends a target's header. It checks every rule, mapping and limit, and makes a
/// specialization that comes after it an error; such a one could be seen by only some files of a program.
template <class Target>
inline constexpr bool valid = detail::check_target<Target>();

}  // namespace opmap

#pragma once

// Every member of a target and of a Support is optional, so a misspelt one would be ignored. C++ cannot list the
// members of a struct; these checks ask for the likely slips by name.

#include <type_traits>

// clang-format off
#define OPMAP_TARGET_SLIPS(X) \
  X(Limits) X(limit) X(limts) X(limtis) X(limites) X(limitations) X(constraints) \
  X(Rules) X(rule) X(ruls) X(rulse) X(rewrites) X(patterns) X(Fusions) \
  X(fusion) X(fusoins) X(fuse) X(fusion_rules) X(Passes) X(pass) X(pases) \
  X(Name) X(nmae) X(Host) X(hosts) X(opsets) X(opset_version) X(Opset) \
  X(min_opset) X(oldest_opsets) X(newest_opset) X(max_opset) X(ops_set) X(op_sets) X(supported_ops) \
  X(source_op) X(sourceops) X(source_ops_set) X(custom_ops) X(extra_op) X(extraops) X(quirk) \
  X(Quirks) X(index_type) X(index_dtypes) X(indices_dtype) X(computes_bf16) X(compute_in_bf16) X(cost) \
  X(computes_fp16) X(compute_in_fp16) X(computes_in_f16) X(plugin) X(quantisation) X(quantized)
#define OPMAP_SUPPORT_SLIPS(X) \
  X(Limits) X(limit) X(limts) X(limtis) X(limites) X(limitations) X(constraints) X(Cost) \
  X(costs) X(cots) X(Plugin) X(plugins) X(plugn) X(is_plugin) X(rules) X(quantised) X(quantization)
#define OPMAP_TARGET_TYPES(X) X(op_set) X(extra_ops) X(source_ops) X(fusions) X(rules) X(passes) X(host)
#define OPMAP_TARGET_VALUES(X) X(name) X(opset) X(oldest_opset) X(index_dtype) \
  X(computes_in_fp16) X(computes_in_bf16) X(quirks) X(limits) X(quantization)
#define OPMAP_SUPPORT_VALUES(X) X(limits) X(cost) X(plugin) X(quantized)

#define OPMAP_DECOY(member) int member;
#define OPMAP_LACKS(member) (requires { &Probe::member; })
#define OPMAP_NO_SLIP(member) \
  static_assert(OPMAP_LACKS(member), "opmap: `" #member "` is no member that opmap reads here; is it misspelt?");
#define OPMAP_IS_TYPE(member) \
  static_assert(OPMAP_LACKS(member) || requires { typename T::member; }, "opmap: `" #member "` must be a public `using`");
#define OPMAP_IS_VALUE(member) \
  static_assert(OPMAP_LACKS(member) || requires { requires std::is_pointer_v<decltype(&T::member)>; }, \
                "opmap: `" #member "` must be public, static and constexpr");
// clang-format on

namespace opmap::detail {

struct TargetDecoys {
  OPMAP_TARGET_SLIPS(OPMAP_DECOY)
  OPMAP_TARGET_TYPES(OPMAP_DECOY)
  OPMAP_TARGET_VALUES(OPMAP_DECOY)
};

struct SupportDecoys {
  OPMAP_SUPPORT_SLIPS(OPMAP_DECOY)
  OPMAP_SUPPORT_VALUES(OPMAP_DECOY)
};

/// A name is ambiguous in this if `T` has it too, whatever its kind and access.
template <class T, class Decoys>
struct WithDecoys : std::conditional_t<std::is_final_v<T>, std::false_type, T>, Decoys {};

template <class T>
constexpr bool check_target_members() {
  using Probe = WithDecoys<T, TargetDecoys>;
  OPMAP_TARGET_SLIPS(OPMAP_NO_SLIP)
  OPMAP_TARGET_TYPES(OPMAP_IS_TYPE)
  OPMAP_TARGET_VALUES(OPMAP_IS_VALUE)
  return true;
}

template <class T>
constexpr bool check_support_members() {
  using Probe = WithDecoys<T, SupportDecoys>;
  OPMAP_SUPPORT_SLIPS(OPMAP_NO_SLIP)
  OPMAP_SUPPORT_VALUES(OPMAP_IS_VALUE)
  static_assert(
      !OPMAP_LACKS(limits) || !OPMAP_LACKS(cost) || !OPMAP_LACKS(plugin) || !OPMAP_LACKS(quantized) ||
          std::is_final_v<T>,
      "opmap: this Support has none of the members `limits`, `cost`, `plugin` and `quantized`; is one misspelt?");
  return true;
}

}  // namespace opmap::detail

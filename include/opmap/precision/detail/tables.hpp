#pragma once

#include "opmap/lower/detail/pass_state.hpp"
#include "opmap/precision/detail/kernel_quantizer.hpp"
#include "opmap/precision/options.hpp"

namespace opmap::detail::precision {

/// gather(table, i) = cast(gather(table in i8, i)) gather(the scales of its rows, i), where the target takes that
inline void quantize_tables(PassState& context, const NodeFilter& keeps_precision) {
  constexpr std::size_t least_elements = std::size_t{1} << 16U;
  for_each_store(context.module.main, [&](Store& store) {
    for (const NodeId id : store.node_ids()) {
      const auto gather = AnyNode(store, id).as<ops::Gather>();
      const Value table = gather ? gather->input(0) : none;
      if (!is_f32_tensor(table) || !table.is_constant() || table.rank() != 2 || (*gather)->axis != 0) continue;
      if (table.constant().size() < least_elements || (keeps_precision && keeps_precision(*gather)) ||
          !extent_of(table.constant()).is_finite)
        continue;
      Attempt attempt(store, {id}, {std::string(quantize_table), Accuracy::rounding, Step::quantized});
      const auto refusal = attempt.build([&](BuilderBase& base) {
        Builder<AnyOp> b(base);
        const Floats scales = channel_scales(table.constant(), 0);
        const Value stored = named_like(b, quantized_weight(table.constant(), 0, scales, i8), table);
        const Value rows = b(ops::Cast{.to = f32}, b(ops::Gather{}, stored, gather->input(1)));
        return b(ops::Mul{}, rows,
                 b(ops::Gather{}, Tensor::of(f32, {std::ssize(scales), 1}, scales), gather->input(1)));
      });
      const auto is_stuck = [&](NodeId each) { return context.legalizer.why_unsupported({store, each}).has_value(); };
      if (!refusal && !any_of(attempt.new_nodes(), is_stuck)) attempt.commit();
    }
  });
}

}  // namespace opmap::detail::precision

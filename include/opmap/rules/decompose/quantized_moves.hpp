#pragma once

// Keeps a quantized tensor between pairs of QuantizeLinear and DequantizeLinear while a rule moves its elements.

#include <optional>

#include "opmap/rewrite/language.hpp"

namespace opmap::rules::low_rank {

/// Whether two such nodes have one constant scale and zero point for the whole tensor, and the same.
inline bool share_parameters(const AnyNode& a, const AnyNode& b) {
  const auto is_same_scalar = [](Value p, Value q) {
    return p && q ? p.is_constant() && q.is_constant() && p.rank() == 0 && p.constant() == q.constant() : p == q;
  };
  return is_same_scalar(a.input(1), b.input(1)) && is_same_scalar(a.input(2), b.input(2));
}

/// Whether x = dequantize(q), where `quantize` would give q again.
inline bool restores_integers(Node<ops::QuantizeLinear> quantize, Value x) {
  const auto dequantize = x.produced_by<ops::DequantizeLinear>();
  if (!dequantize || !share_parameters(quantize, *dequantize)) return false;
  const DType stored = dequantize->input(0).dtype();
  const Value scale = quantize.input(1);
  const bool is_in_f32 = x.dtype() == f32 && scale.dtype() == f32 && quantize->precision == DType::unknown;
  return is_in_f32 && stored == quantize.output().dtype() && DTypeSet{i8, u8, i16, u16}.contains(stored) &&
         single_number(scale) > 1e-30 && single_number(scale) < 1e30;
}

/// The QuantizeLinear or DequantizeLinear on x, with its parameters along axis 1.
inline Term<AnyOp> converted_like(const AnyNode& model, const Term<AnyOp>& x) {
  Builder<AnyOp> b = x.builder();
  const auto add = [&](auto op) {
    if (op.block_size != 0) throw_unsupported("it is quantized in blocks");
    op.axis = 1;
    return x.beside(b(op, Value(x), model.input(1), model.input(2)));
  };
  const auto quantize = model.as<ops::QuantizeLinear>();
  return quantize ? add(**quantize) : add(**model.as<ops::DequantizeLinear>());
}

/// `moved` has the elements of `source`. If those come out of a pair, so does the result.
inline Term<AnyOp> with_pair_of(Value source, const Term<AnyOp>& moved) {
  const auto dequantize = source.produced_by<ops::DequantizeLinear>();
  const auto quantize = dequantize ? dequantize->input(0).produced_by<ops::QuantizeLinear>() : std::nullopt;
  if (Value(moved) == source || !quantize || !restores_integers(*quantize, source)) return moved;
  return converted_like(*dequantize, converted_like(*quantize, moved));
}

}  // namespace opmap::rules::low_rank

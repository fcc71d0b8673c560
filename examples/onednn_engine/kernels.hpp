#pragma once

// A oneDNN primitive for each op. The target's limits hold for every node that gets here.

#include <algorithm>
#include <functional>
#include <numeric>
#include <unordered_map>

#include "buffers.hpp"

namespace onednn {

/// A primitive, bound to its buffers.
struct Call {
  dnnl::primitive primitive;
  std::unordered_map<int, memory> arguments;
};

inline constexpr auto inference = dnnl::prop_kind::forward_inference;

/// An NHWC image or OHWI filter. oneDNN lists sizes in ONNX's order, whatever the strides.
inline memory::desc channels_last(Value value) { return plain(value).permute_axes({0, 2, 3, 1}); }

/// With leading axes of size 1, since oneDNN broadcasts only between equal ranks.
inline memory::desc at_rank(Value value, std::int64_t rank) {
  Ints sizes = sizes_of(value);
  sizes.insert(sizes.begin(), static_cast<std::size_t>(rank - value.rank()), 1);
  return plain(sizes);
}

/// With the axes before `axis` as rows, and the others as columns.
inline memory::desc as_matrix(Value value, std::int64_t axis) {
  const Ints sizes = sizes_of(value);
  const auto product = [](auto first, auto last) {
    return std::reduce(first, last, std::int64_t{1}, std::multiplies());
  };
  return plain({product(sizes.begin(), sizes.begin() + axis), product(sizes.begin() + axis, sizes.end())});
}

/// Leaves the format to the primitive.
inline memory::desc any_format(const memory::desc& like) {
  return {like.get_dims(), like.get_data_type(), memory::format_tag::any};
}

/// The two numbers of a list from `first` on: one for the height and one for the width.
inline Ints pair_of(const auto& list, std::size_t first = 0) { return {list[first], list[first + 1]}; }

template <class Layer>
dnnl::primitive_attr post_ops_of(Node<Layer> layer, const memory::desc& y, const Buffers& buffers) {
  dnnl::post_ops chain;
  if (const Value residual = layer.input(3); residual && buffers.are_shared(residual, layer.output()))
    chain.append_sum();
  else if (residual)
    chain.append_binary(binary_add, y);
  if (layer->activation != no_activation) chain.append_eltwise(layer->activation, layer->alpha, layer->beta);
  dnnl::primitive_attr attributes;
  attributes.set_post_ops(chain);
  return attributes;
}

/// Binds a Convolution or a Product, whose weights are stored as `w`.
inline Call layer_call(const AnyNode& layer, const dnnl::primitive_desc& plan, const memory::desc& w,
                       Buffers& buffers) {
  const Value weights = layer.input(1), bias = layer.input(2), residual = layer.input(3);
  Call call{dnnl::primitive(plan),
            {{DNNL_ARG_SRC, buffers.view(layer.input(0), plan.src_desc(0))},
             {DNNL_ARG_WEIGHTS,
              weights.is_constant() ? buffers.reordered(weights, w, plan.weights_desc(0)) : buffers.view(weights, w)},
             {DNNL_ARG_DST, buffers.view(layer.output(), plan.dst_desc(0))}}};
  if (bias) call.arguments[DNNL_ARG_BIAS] = buffers.view(bias, plan.weights_desc(1));
  if (residual && !buffers.are_shared(residual, layer.output()))
    call.arguments[DNNL_ARG_ATTR_MULTIPLE_POST_OP(0) | DNNL_ARG_SRC_1] = buffers.view(residual, plan.dst_desc(0));
  return call;
}

/// Binds a primitive that has one input.
inline Call unary_call(const AnyNode& node, const dnnl::primitive_desc& plan, Buffers& buffers) {
  return {dnnl::primitive(plan),
          {{DNNL_ARG_SRC, buffers.view(node.input(0), plan.src_desc(0))},
           {DNNL_ARG_DST, buffers.view(node.output(), plan.dst_desc(0))}}};
}

inline Call copy_call(const memory& from, const memory& to) {
  return {dnnl::reorder(from, to), {{DNNL_ARG_FROM, from}, {DNNL_ARG_TO, to}}};
}

inline Call call_for(Node<Convolution> conv, Buffers& buffers) {
  const memory::desc y = channels_last(conv.output()), bias = conv.input(2) ? plain(conv.input(2)) : memory::desc();
  memory::desc w = channels_last(conv.input(1));
  if (const Ints oihw = w.get_dims(); conv->groups > 1)
    w = w.reshape({conv->groups, oihw[0] / conv->groups, oihw[1], oihw[2], oihw[3]});
  const Ints gaps{conv->dilations[0] - 1, conv->dilations[1] - 1};
  const dnnl::convolution_forward::primitive_desc plan(
      buffers.engine(), inference, convolution_direct, channels_last(conv.input(0)), any_format(w), bias, y,
      pair_of(conv->strides), gaps, pair_of(conv->pads), pair_of(conv->pads, 2), post_ops_of(conv, y, buffers));
  return layer_call(conv, plan, w, buffers);
}

inline Call call_for(Node<Product> product, Buffers& buffers) {
  const Value weights = product.input(1);
  // With a single matrix on the right, a stack of products is one tall product.
  const std::int64_t rank = weights.rank() == 2 ? 2 : product.output().rank();
  const auto operand = [&](Value value) {
    return rank == 2 ? as_matrix(value, value.rank() - 1) : at_rank(value, rank);
  };
  const memory::desc w = operand(weights), y = operand(product.output());
  const dnnl::matmul::primitive_desc plan(
      buffers.engine(), operand(product.input(0)), weights.is_constant() ? any_format(w) : w,
      product.input(2) ? operand(product.input(2)) : memory::desc(), y, post_ops_of(product, y, buffers));
  return layer_call(product, plan, w, buffers);
}

inline Call call_for(Node<Pooling> pool, Buffers& buffers) {
  const dnnl::pooling_forward::primitive_desc plan(
      buffers.engine(), inference, pool->kind, channels_last(pool.input(0)), channels_last(pool.output()),
      pair_of(pool->strides), pair_of(pool->window), {0, 0}, pair_of(pool->pads), pair_of(pool->pads, 2));
  return unary_call(pool, plan, buffers);
}

inline Call call_for(Node<Eltwise> f, Buffers& buffers) {
  const memory::desc x = plain(f.input(0));
  const dnnl::eltwise_forward::primitive_desc plan(buffers.engine(), inference, f->activation, x, x, f->alpha, f->beta);
  return unary_call(f, plan, buffers);
}

inline Call call_for(Node<Softmax> softmax, Buffers& buffers) {
  const memory::desc x = plain(softmax.input(0));
  const dnnl::softmax_forward::primitive_desc plan(buffers.engine(), inference, softmax_accurate, x, x, softmax->axis);
  return unary_call(softmax, plan, buffers);
}

inline Call call_for(Node<ops::LayerNormalization> norm, Buffers& buffers) {
  using Flags = dnnl::normalization_flags;
  const memory::desc x = as_matrix(norm.input(0), norm->axis), row = plain({x.get_dims()[1]});
  const dnnl::layer_normalization_forward::primitive_desc plan(
      buffers.engine(), inference, x, x, norm->epsilon,
      norm.input(2) ? Flags::use_scale | Flags::use_shift : Flags::use_scale);
  Call call = unary_call(norm, plan, buffers);
  call.arguments[DNNL_ARG_SCALE] = buffers.view(norm.input(1), row);
  if (norm.input(2)) call.arguments[DNNL_ARG_SHIFT] = buffers.view(norm.input(2), row);
  return call;
}

inline Call call_for(Node<ops::ReduceMean> mean, Buffers& buffers) {
  const Value x = mean.input(0);
  Ints kept = sizes_of(x);
  if (mean.input(1)) {
    for (const std::int64_t axis : mean.input(1).constant().to_vector<std::int64_t>())
      kept[static_cast<std::size_t>(axis < 0 ? axis + x.rank() : axis)] = 1;
  } else if (mean->noop_with_empty_axes == 0) {
    kept.assign(kept.size(), 1);
  }
  if (kept == sizes_of(x)) return copy_call(buffers.view(x), buffers.view(mean.output(), plain(x)));
  return unary_call(
      mean, dnnl::reduction::primitive_desc(buffers.engine(), reduction_mean, plain(x), plain(kept), 0, 0), buffers);
}

inline Call binary_call(const AnyNode& node, algorithm operation, Buffers& buffers) {
  Value left = node.input(0), right = node.input(1);
  // oneDNN's fast kernels broadcast only the right operand.
  if (node.schema().commutative && same_shape(right, node.output())) std::swap(left, right);
  const memory a = buffers.view(left, at_rank(left, node.output().rank()));
  const memory b = buffers.view(right, at_rank(right, node.output().rank())), y = buffers.view(node.output());
  return {dnnl::binary({buffers.engine(), operation, a.get_desc(), b.get_desc(), y.get_desc()}),
          {{DNNL_ARG_SRC_0, a}, {DNNL_ARG_SRC_1, b}, {DNNL_ARG_DST, y}}};
}

inline Call call_for(Node<ops::Add> node, Buffers& buffers) { return binary_call(node, binary_add, buffers); }
inline Call call_for(Node<ops::Sub> node, Buffers& buffers) { return binary_call(node, binary_sub, buffers); }
inline Call call_for(Node<ops::Mul> node, Buffers& buffers) { return binary_call(node, binary_mul, buffers); }
inline Call call_for(Node<ops::Div> node, Buffers& buffers) { return binary_call(node, binary_div, buffers); }

inline Call call_for(Node<ops::Transpose> transpose, Buffers& buffers) {
  std::vector<int> perm;
  for (const std::int64_t axis : transpose->perm.value()) perm.push_back(static_cast<int>(axis));
  const Value y = transpose.output();
  return copy_call(buffers.view(transpose.input(0)), buffers.view(y, plain(y).permute_axes(perm)));
}

inline Call call_for(Node<ops::Slice> slice, Buffers& buffers) {
  const Value x = slice.input(0), axes = slice.input(3);
  const Ints sizes = sizes_of(x), starts = slice.input(1).constant().to_vector<std::int64_t>();
  Ints corner(sizes.size(), 0);
  for (std::size_t k = 0; k < starts.size(); ++k) {
    const std::int64_t given = axes ? axes.constant().at<std::int64_t>(k) : static_cast<std::int64_t>(k);
    const auto axis = static_cast<std::size_t>(given < 0 ? given + x.rank() : given);
    corner[axis] = starts[k] < 0 ? std::max<std::int64_t>(starts[k] + sizes[axis], 0) : starts[k];
  }
  const memory::desc piece = plain(x).submemory_desc(sizes_of(slice.output()), corner);
  return copy_call(buffers.view(x, piece), buffers.view(slice.output()));
}

inline Call call_for(Node<ops::Concat> concat, Buffers& buffers) {
  Call call{{}, {{DNNL_ARG_DST, buffers.view(concat.output())}}};
  std::vector<memory::desc> pieces;
  for (const Value piece : concat.inputs()) {
    call.arguments[DNNL_ARG_MULTIPLE_SRC + static_cast<int>(pieces.size())] = buffers.view(piece);
    pieces.push_back(plain(piece));
  }
  call.primitive = dnnl::concat({buffers.engine(), plain(concat.output()), static_cast<int>(concat->axis), pieces});
  return call;
}

}  // namespace onednn

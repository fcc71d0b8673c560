#pragma once

// Matrix products and their relatives.

#include <algorithm>
#include <array>
#include <string>

#include "opmap/core/lists.hpp"
#include "opmap/ops/detail/infer/support.hpp"
#include "opmap/ops/einsum_equation.hpp"

namespace opmap::detail::shape_rules {

inline void infer_matrix_product(Inference& node, std::size_t second) {
  const Shape& a = shape_of_least_rank(node, 0, 1);
  const Shape& b = shape_of_least_rank(node, second, 1);
  const std::size_t a_batch = std::max<std::size_t>(a.size(), 2) - 2;
  const std::size_t b_batch = std::max<std::size_t>(b.size(), 2) - 2;
  node.require_equal(a.back(), b[b_batch], "the inner sizes");
  const Shape batch = broadcast_shapes(node, part(a, 0, a_batch), part(b, 0, b_batch));
  node.output().shape = joined(joined(batch, part(a, a_batch, a.size() - 1)), part(b, b_batch + 1));
}

template <OneOf<ops::MatMul, ops::MatMulInteger, ops::QLinearMatMul> Op>
void infer(const Op&, Inference& node) {
  infer_matrix_product(node, OneOf<Op, ops::QLinearMatMul> ? 3 : 1);
}

inline void infer(const ops::Gemm& op, Inference& node) {
  const bool is_row = node.input(0).shape && node.shape(0).size() == 1;  // as ONNX Runtime allows
  Shape a = is_row ? joined({1}, node.shape(0)) : shape_of_rank(node, 0, 2);
  Shape b = shape_of_rank(node, 1, 2);
  if (op.transA != 0) std::swap(a[0], a[1]);
  if (op.transB != 0) std::swap(b[0], b[1]);
  node.require_equal(a[1], b[0], "the inner sizes");
  Shape& shape = node.output().shape.emplace(Shape{a[0], b[1]});
  if (!node.has_input(2)) return;
  const Shape& c = node.shape(2);
  if (c.size() > 2) throw_invalid("its input 'C' must broadcast to ", shape, ", but is ", c);
  for (std::size_t k = 1; k <= c.size(); ++k) {
    if (!provably_differ(c[c.size() - k], 1)) continue;
    shape[2 - k] = node.require_equal(shape[2 - k], c[c.size() - k], "the sizes of the product and of C");
  }
}

inline void infer(const ops::GroupedMatMul& op, Inference& node) {
  const Shape x = shape_of_rank(node, 0, 2);
  Shape w = shape_of_rank(node, 1, 3);
  const Shape selections = shape_of_rank(node, 2, 2);
  if (op.transB != 0) std::swap(w[1], w[2]);
  node.require_equal(x[1], w[1], "the inner sizes");
  if (node.has_input(3))
    require_equal_shapes(node, shape_of_rank(node, 3, 2), {w[0], w[2]}, "a size of the bias and of the weights");
  node.output().shape = Shape{node.require_equal(x[0], selections[0], "the numbers of rows"), selections[1], w[2]};
}

inline void infer(const ops::Det&, Inference& node) {
  const Shape& shape = shape_of_least_rank(node, 0, 2);
  node.require_equal(shape[shape.size() - 2], shape.back(), "the numbers of rows and columns");
  node.output().shape = part(shape, 0, shape.size() - 2);
}

inline void infer(const ops::Einsum& op, Inference& node) {
  const EinsumEquation equation(op.equation, node.input_count());
  std::array<Dims, 128> sizes;  // A letter stands for one size, and the ellipsis for any number of them.
  for (std::size_t k = 0; k < node.input_count(); ++k) {
    const std::string& term = equation.inputs[k];
    const Shape shape = is_in(term, '.') ? node.shape(k) : shape_of_rank(node, k, term.size());
    const auto ellipsis_rank = static_cast<std::size_t>(EinsumEquation::ellipsis_rank(term, shape));
    for (std::size_t axis = 0; const char label : term) {
      const std::size_t end = axis + (label == '.' ? ellipsis_rank : 1);
      Dims& known = sizes[static_cast<unsigned char>(label)];
      known = broadcast_shapes(node, known, part(shape, axis, end));
      axis = end;
    }
  }
  Shape result;
  for (const char label : equation.output) result = joined(std::move(result), sizes[static_cast<unsigned char>(label)]);
  node.output().shape = std::move(result);
}

}  // namespace opmap::detail::shape_rules

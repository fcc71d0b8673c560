#pragma once

// Matrix products and their relatives.

#include <algorithm>
#include <array>
#include <string>

#include "opmap/core/lists.hpp"
#include "opmap/ops/detail/infer/support.hpp"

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

/// The labels of one term of an Einsum equation, with '.' for its ellipsis.
inline std::string einsum_labels(std::string_view term) {
  std::string labels;
  while (!term.empty()) {
    const char label = term[0];
    const bool is_letter = (label >= 'a' && label <= 'z') || (label >= 'A' && label <= 'Z');
    if (!is_letter && (!term.starts_with("...") || labels.find('.') != std::string::npos)) {
      throw_invalid("a term of the equation holds letters and at most one '...', but goes on with ", quote(term));
    }
    labels += label;
    term.remove_prefix(is_letter ? 1 : 3);
  }
  return labels;
}

/// What each label of an equation stands for: one size, or for the ellipsis any number.
class EinsumSizes {
 public:
  void add(Inference& node, const std::string& labels, const Shape& shape) {
    const bool has_ellipsis = labels.find('.') != std::string::npos;
    if (has_ellipsis ? shape.size() + 1 < labels.size() : shape.size() != labels.size()) {
      throw_invalid("the term ", quote(labels), " does not fit the shape ", shape);
    }
    std::size_t axis = 0;
    for (const char label : labels) {
      const std::size_t span = label == '.' ? shape.size() + 1 - labels.size() : 1;
      Entry& entry = entries_[static_cast<unsigned char>(label)];
      entry.sizes = broadcast_shapes(node, entry.sizes, part(shape, axis, axis + span));
      ++entry.uses;
      axis += span;
    }
  }

  /// The ellipsis, then in ASCII order the letters that are used once.
  [[nodiscard]] std::string implicit_output() const {
    std::string labels = ".";
    for (char label = 'A'; label <= 'z'; ++label) {
      if (entries_[static_cast<unsigned char>(label)].uses == 1) labels += label;
    }
    return labels;
  }

  [[nodiscard]] Shape shape_of(const std::string& labels) const {
    Shape shape;
    for (const char label : labels) {
      const Entry& entry = entries_[static_cast<unsigned char>(label)];
      if (label != '.' && (entry.uses == 0 || labels.find(label) != labels.rfind(label))) {
        throw_invalid("the output's label ", label, " must be there once, and be in an input");
      }
      shape = joined(std::move(shape), entry.sizes);
    }
    return shape;
  }

 private:
  struct Entry {
    Dims sizes;
    std::size_t uses = 0;
  };

  std::array<Entry, 128> entries_;
};

inline void infer(const ops::Einsum& op, Inference& node) {
  std::string equation = op.equation;
  std::erase(equation, ' ');
  const std::size_t arrow = equation.find("->");
  std::string_view terms = std::string_view(equation).substr(0, arrow);
  const auto count = static_cast<std::size_t>(count_of(terms, ',')) + 1;
  node.require_equal(count, node.input_count(), "the numbers of terms in the equation and of inputs");
  EinsumSizes sizes;
  for (std::size_t k = 0; k < count; ++k) {
    const std::size_t end = std::min(terms.find(','), terms.size());
    const std::string labels = einsum_labels(terms.substr(0, end));
    sizes.add(node, labels,
              labels.find('.') == std::string::npos ? shape_of_rank(node, k, labels.size()) : node.shape(k));
    terms.remove_prefix(std::min(end + 1, terms.size()));
  }
  node.output().shape =
      sizes.shape_of(arrow == std::string::npos ? sizes.implicit_output() : einsum_labels(equation.substr(arrow + 2)));
}

}  // namespace opmap::detail::shape_rules

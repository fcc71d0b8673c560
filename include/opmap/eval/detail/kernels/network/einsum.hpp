#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/eval/detail/kernels/network/gemm.hpp"
#include "opmap/eval/detail/kernels/network/operands.hpp"

namespace opmap::detail::network {

/// An axis's letter; or, for one in an ellipsis, its negative position from the ellipsis's end.
using Labels = Ints;

inline bool has_label(const Labels& labels, Index label) { return is_in(labels, label); }

/// An equation, resolved against the inputs' shapes.
struct Contraction {
  std::vector<Labels> inputs;
  Labels output;
  std::map<Index, Index> sizes;

  Contraction(std::string equation, const KernelCall& call) {
    std::erase(equation, ' ');
    const std::size_t arrow = equation.find("->");
    std::string_view terms = std::string_view(equation).substr(0, arrow);
    if (count_of(terms, ',') + 1 != static_cast<Index>(call.input_count())) {
      throw_invalid("the equation ", quote(equation), " does not have ", call.input_count(), " operands");
    }
    std::map<Index, int> uses;
    for (std::size_t k = 0; k < call.input_count(); ++k) {
      const std::string_view term = terms.substr(0, terms.find(','));
      terms.remove_prefix(std::min(term.size() + 1, terms.size()));
      add_input(term, call.input(k).shape());
      for (const Index label : inputs.back()) ++uses[label];
    }
    if (arrow == std::string::npos) {
      for (const auto& [label, count] : uses) {
        if (label < 0 || count == 1) output.push_back(label);
      }
      return;
    }
    output = parse(std::string_view(equation).substr(arrow + 2), sizes.empty() ? 0 : -sizes.begin()->first);
    for (const Index label : output) {
      if (uses.erase(label) == 0) throw_invalid("the result of ", quote(equation), " has a new or repeated letter");
    }
  }

  [[nodiscard]] Ints shape(const Labels& labels) const {
    Ints result;
    for (const Index label : labels) result.push_back(sizes.at(label));
    return result;
  }

 private:
  static Labels parse(std::string_view term, Index ellipsis_rank) {
    const std::size_t ellipsis = term.find("...");
    Labels labels;
    for (std::size_t k = 0; k < term.size(); ++k) {
      if (k == ellipsis) {
        for (Index label = -ellipsis_rank; label < 0; ++label) labels.push_back(label);
        k += 2;
      } else if ((term[k] >= 'a' && term[k] <= 'z') || (term[k] >= 'A' && term[k] <= 'Z')) {
        labels.push_back(static_cast<unsigned char>(term[k]));
      } else {
        throw_invalid("the term ", quote(term), " may hold only letters and one ellipsis");
      }
    }
    return labels;
  }

  void add_input(std::string_view term, const Ints& input) {
    const Labels labels = parse(term, std::ssize(input) - std::ssize(term) + 3);
    if (labels.size() != input.size()) throw_invalid("the term ", quote(term), " does not fit the shape ", input);
    std::map<Index, Index> own;
    for (std::size_t axis = 0; axis < input.size(); ++axis) {
      Index& size = sizes.emplace(labels[axis], 1).first->second;
      if (size == 1) size = input[axis];
      if ((input[axis] != size && input[axis] != 1) ||
          own.emplace(labels[axis], input[axis]).first->second != input[axis]) {
        throw_invalid("axis ", axis, " of ", quote(term), " has the size ", input[axis],
                      ", unlike others of its letter");
      }
    }
    inputs.push_back(labels);
  }
};

/// `x` with the axes `wanted`: transposed, broadcast, on the diagonal of repeated labels, and summed over the rest.
template <class T>
Buffer<T> arranged(const KernelCall& call, const Contraction& plan, const Buffer<T>& x, const Labels& labels,
                   const Labels& wanted) {
  Labels all = wanted;
  for (const Index label : labels) {
    if (!has_label(all, label)) all.push_back(label);
  }
  const Ints stored = strides_of(x.shape);
  Ints strides(all.size());
  for (std::size_t k = 0; k < all.size(); ++k) {
    for (std::size_t axis = 0; axis < labels.size(); ++axis) {
      if (labels[axis] == all[k] && x.dim(axis) != 1) strides[k] += stored[axis];
    }
  }
  Buffer<T> terms = gathered(x, strided_offsets(call, plan.shape(all), strides));
  if (all == wanted) return terms;
  Buffer<T> sums = filled<T>(call, plan.shape(wanted));
  for (Index k = 0; k < terms.size(); ++k) {
    T& sum = sums[k / (terms.size() / sums.size())];
    sum = plus(sum, terms[k]);
  }
  return sums;
}

/// Multiplies the inputs from left to right, each pair as a stack of matrix products.
template <class T>
void contract(KernelCall& call, const Contraction& plan) {
  Buffer<T> result = read<T>(call.input(0));
  Labels labels = plan.inputs[0];
  for (std::size_t next = 1; next < plan.inputs.size(); ++next) {
    Labels needed = plan.output, batch, rows, depth, columns;
    for (std::size_t later = next + 1; later < plan.inputs.size(); ++later) needed = joined(needed, plan.inputs[later]);
    for (const auto& [label, size] : plan.sizes) {
      const bool left = has_label(labels, label), right = has_label(plan.inputs[next], label);
      if (left && right)
        (has_label(needed, label) ? batch : depth).push_back(label);
      else if ((left || right) && has_label(needed, label))
        (left ? rows : columns).push_back(label);
    }
    const Buffer<T> a = arranged(call, plan, result, labels, joined(joined(batch, rows), depth));
    const Buffer<T> b =
        arranged(call, plan, read<T>(call.input(next)), plan.inputs[next], joined(joined(batch, depth), columns));
    labels = joined(joined(batch, rows), columns);
    result = filled<T>(call, plan.shape(labels));
    const Index m = volume(plan.shape(rows)), k = volume(plan.shape(depth)), n = volume(plan.shape(columns));
    for (Index item = 0; item * m * n < result.size(); ++item) {
      add_product(call, {m, k, n}, a.from(item * m * k), b.from(item * k * n), result.from(item * m * n));
    }
  }
  write(call, 0, call.input(0).dtype(), arranged(call, plan, result, labels, plan.output));
}

inline void einsum(const ops::Einsum& op, KernelCall& call) {
  const Contraction plan(op.equation, call);
  if (is_float(call.input(0).dtype()))
    contract<double>(call, plan);
  else
    contract<Index>(call, plan);
}

}  // namespace opmap::detail::network

namespace opmap {

template <>
struct Kernel<ops::Einsum> : detail::network::Calls<detail::network::einsum> {};

}  // namespace opmap

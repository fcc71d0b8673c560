#pragma once

#include <optional>
#include <vector>

#include "opmap/graph/kernel.hpp"

namespace opmap::detail {

/// What the symbols in some declared shapes are in one run. The first size that a symbol meets counts.
class SymbolSizes {
 public:
  void learn(const Type& type, const Tensor& tensor) {
    if (!tensor || !type.shape || type.shape->size() != tensor.rank()) return;
    for (std::size_t axis = 0; axis < tensor.rank(); ++axis) {
      const Dim& dim = (*type.shape)[axis];
      if (!size_of(dim) && symbols_in(dim) == Shape{dim}) bindings_.emplace_back(dim, tensor.shape()[axis]);
    }
  }

  [[nodiscard]] std::optional<std::int64_t> size_of(const Dim& dim) const {
    return substitute(dim, bindings_).constant();
  }

 private:
  DimBindings bindings_;
};

inline void check_input(const Value input, const Tensor& tensor, const SymbolSizes& sizes) {
  Type type = input.type();
  if (type.kind == Type::Kind::optional_tensor) type.kind = Type::Kind::tensor;
  if (provably_differ(type, Type(tensor))) {
    throw_invalid("input ", input.label(), " must be ", input.type(), ", not ", tensor.dtype(), tensor.shape());
  }
  for (std::size_t axis = 0; type.shape && axis < tensor.rank(); ++axis) {
    const Dim& dim = (*type.shape)[axis];
    if (const auto [low, high] = bounds_of(dim); tensor.shape()[axis] < low || tensor.shape()[axis] > high) {
      throw_invalid("axis ", axis, " of input ", input.label(), " is ", tensor.shape()[axis], ", outside the range of ",
                    dim);
    }
    if (const auto size = sizes.size_of(dim); size && size != tensor.shape()[axis]) {
      throw_invalid("axis ", axis, " of input ", input.label(), " is ", tensor.shape()[axis], ", but ", dim, " is ",
                    *size, " by the other sizes");
    }
  }
}

/// One datum for each input of the graph, with the defaults filled in.
inline std::vector<Datum> checked_inputs(const Graph<>& graph, const std::vector<Tensor>& given) {
  const Values inputs = graph.inputs();
  if (given.size() > inputs.size()) throw_invalid("the graph has ", inputs.size(), " inputs, not ", given.size());
  std::vector<Datum> data(inputs.size());
  SymbolSizes sizes;
  for (std::size_t k = 0; k < inputs.size(); ++k) {
    const Type::Kind kind = inputs[k].type().kind;
    if (kind == Type::Kind::sequence || kind == Type::Kind::other) {
      throw_unsupported("input ", inputs[k].label(), " is ", inputs[k].type(), ", and only tensors can be passed");
    }
    data[k].tensor = k < given.size() && given[k] ? given[k] : graph.input_default(k);
    sizes.learn(inputs[k].type(), data[k].tensor);
  }
  for (std::size_t k = 0; k < inputs.size(); ++k) {
    const Type::Kind kind = inputs[k].type().kind;
    if (data[k].tensor) {
      check_input(inputs[k], data[k].tensor, sizes);
    } else if (kind != Type::Kind::optional_tensor && kind != Type::Kind::optional_sequence) {
      throw_invalid("input ", inputs[k].label(), " is missing");
    }
  }
  return data;
}

}  // namespace opmap::detail

#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "opmap/graph/kernel.hpp"

namespace opmap::detail {

/// Holds a caller's tensors against the types of a graph's inputs.
class InputChecker {
 public:
  void check(const Value input, const Tensor& tensor) {
    const Type& type = input.type();
    if (provably_differ(tensor_part(type), Type(tensor))) {
      throw_invalid("input ", input.label(), " must be ", type, ", not ", tensor.dtype(), tensor.shape());
    }
    for (std::size_t axis = 0; type.shape && axis < tensor.rank(); ++axis) {
      const Dim& dim = (*type.shape)[axis];
      if (dim.is_constant()) continue;
      const std::int64_t size = tensor.shape()[axis];
      const auto& [name, first] = *sizes_.try_emplace(to_string(dim), size, input).first;
      if (first.first != size) {
        throw_invalid("the dimension ", name, " is ", first.first, " in input ", first.second.label(), ", but ", size,
                      " in input ", input.label());
      }
    }
  }

 private:
  static Type tensor_part(Type type) {
    if (type.kind == Type::Kind::optional_tensor) type.kind = Type::Kind::tensor;
    return type;
  }

  std::map<std::string, std::pair<std::int64_t, Value>> sizes_;
};

/// One datum for each input of the graph, with the defaults filled in.
inline std::vector<Datum> checked_inputs(const Graph<>& graph, const std::vector<Tensor>& given) {
  const Values inputs = graph.inputs();
  if (given.size() > inputs.size()) throw_invalid("the graph has ", inputs.size(), " inputs, not ", given.size());
  std::vector<Datum> data(inputs.size());
  InputChecker checker;
  for (std::size_t k = 0; k < inputs.size(); ++k) {
    const Type::Kind kind = inputs[k].type().kind;
    if (kind == Type::Kind::sequence || kind == Type::Kind::other) {
      throw_unsupported("input ", inputs[k].label(), " is ", inputs[k].type(), ", and only tensors can be passed");
    }
    data[k].tensor = k < given.size() && given[k] ? given[k] : graph.input_default(k);
    if (data[k].tensor) {
      checker.check(inputs[k], data[k].tensor);
    } else if (kind != Type::Kind::optional_tensor && kind != Type::Kind::optional_sequence) {
      throw_invalid("input ", inputs[k].label(), " is missing");
    }
  }
  return data;
}

}  // namespace opmap::detail

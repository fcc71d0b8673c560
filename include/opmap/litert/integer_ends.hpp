#pragma once

// Inputs and outputs that a file has as quantized integers, in place of the floats of its graph.

#include <algorithm>
#include <map>

#include "opmap/lower/integer_nodes.hpp"

namespace opmap::litert {

struct IntegerEnd {
  Value real;
  Value stored;  ///< The i8 tensor beside it.
  DType dtype = i8;
  Quantization parameters;
};

class IntegerEnds {
 public:
  IntegerEnds() = default;

  IntegerEnds(const Graph<>& graph, const std::map<std::string, DType>& wanted) {
    for (const Value input : graph.inputs()) {
      if (!wanted.contains(input.name())) continue;
      const std::vector<AnyNode> users = input.users();
      const auto quantizes = [&](const AnyNode& user) {
        return user.is<ops::QuantizeLinear>() && query::parameters_of(user) == query::parameters_of(users[0]);
      };
      const bool is_only_quantized =
          !users.empty() && users.size() == input.use_count() && lists::all_of(users, quantizes);
      add(input, is_only_quantized ? users[0].output() : Value(), input.name(), wanted.at(input.name()));
    }
    for (const auto& [name, output] : graph.outputs()) {
      if (!wanted.contains(name)) continue;
      const auto dequantize = output.produced_by<ops::DequantizeLinear>();
      const std::vector<AnyNode> users = output.users();
      const bool has_no_float_reader =
          lists::all_of(users, query::runs_on_integers) && output.use_count() <= users.size() + 1;
      add(output, dequantize && has_no_float_reader ? dequantize->input(0) : Value(), name, wanted.at(name));
    }
  }

  [[nodiscard]] const IntegerEnd* find(Value real) const {
    const auto found = std::ranges::find(ends_, real, &IntegerEnd::real);
    return found != ends_.end() ? &*found : nullptr;
  }

  /// An end in i8 is one tensor with the one beside it.
  [[nodiscard]] Value tensor_for(Value value) const {
    const auto found =
        std::ranges::find_if(ends_, [&](const IntegerEnd& end) { return end.stored == value && end.dtype == i8; });
    return found != ends_.end() ? found->real : value;
  }

 private:
  void add(Value real, Value stored, const std::string& name, DType dtype) {
    if (!stored || stored.dtype() != i8 || stored.is_constant())
      throw_unsupported(wording::quote(name), " cannot be ", dtype,
                        ", since not only integer kernels of one scale lie beside it");
    Quantization parameters = *query::quantization_of(stored);
    parameters.zero_points[0] += dtype == u8 ? 128 : 0;
    ends_.push_back({real, stored, dtype, std::move(parameters)});
  }

  std::vector<IntegerEnd> ends_;
};

}  // namespace opmap::litert

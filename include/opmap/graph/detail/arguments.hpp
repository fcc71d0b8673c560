#pragma once

// What a Builder takes, with the types erased. Rules add thousands of nodes in all, so a call must cost little code.

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <vector>

#include "opmap/graph/body.hpp"
#include "opmap/graph/node.hpp"

namespace opmap::detail {

/// One argument of a node, borrowed for one call.
struct Argument {
  enum class Kind : std::uint8_t { value, values, tensor, list, body, integer, real };

  Argument(const Value& value) : kind(Kind::value), object(&value) {}
  Argument(const Values& values) : kind(Kind::values), object(&values) {}
  Argument(const Tensor& tensor) : kind(Kind::tensor), object(&tensor) {}
  Argument(const Ints& list) : kind(Kind::list), object(&list) {}
  Argument(const Body& body) : kind(Kind::body), object(&body) {}
  template <std::integral Integer>
  Argument(Integer number) : kind(Kind::integer), integer(static_cast<std::int64_t>(number)) {}
  template <std::floating_point Real>
  Argument(Real number) : kind(Kind::real), real(static_cast<double>(number)) {}

  Kind kind;
  union {
    const void* object;
    std::int64_t integer;
    double real;
  };
};

/// The arguments of one node.
class Arguments {
 public:
  struct Input {
    Value value{};
    Tensor tensor{};
    bool is_number = false;  ///< Its dtype follows from the other inputs.
  };

  Arguments() = default;
  Arguments(std::initializer_list<Argument> arguments) {
    inputs.reserve(arguments.size());
    for (const Argument& argument : arguments) add(argument);
  }

  [[gnu::noinline]] void add(const Argument& argument) {
    using Kind = Argument::Kind;
    switch (argument.kind) {
      case Kind::value: next().value = *static_cast<const Value*>(argument.object); return;
      case Kind::values:
        for (const Value value : *static_cast<const Values*>(argument.object)) next().value = value;
        return;
      case Kind::tensor: next().tensor = *static_cast<const Tensor*>(argument.object); return;
      case Kind::list: next().tensor = Tensor::list(*static_cast<const Ints*>(argument.object)); return;
      case Kind::body: bodies.push_back(*static_cast<const Body*>(argument.object)); return;
      case Kind::integer: next().tensor = Tensor::of(i64, {}, Ints{argument.integer}); break;
      case Kind::real: next().tensor = Tensor::scalar(f64, argument.real); break;
    }
    inputs.back().is_number = true;
  }

  std::vector<Input> inputs;
  std::vector<Body> bodies;

 private:
  Input& next() { return inputs.emplace_back(); }
};

template <class Op>
const OpDescriptor& descriptor_of();

/// An op's struct, borrowed for one call.
struct OpArgument {
  template <Operator Op>
  OpArgument(const Op& given) : descriptor(&descriptor_of<Op>()), op(&given) {}

  [[nodiscard]] OpPointer copy() const { return descriptor->copy != nullptr ? descriptor->copy(op) : nullptr; }

  const OpDescriptor* descriptor;
  const void* op;
};

}  // namespace opmap::detail

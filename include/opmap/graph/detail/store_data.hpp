#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "opmap/core/caps.hpp"
#include "opmap/core/detail/symbols.hpp"
#include "opmap/core/type.hpp"
#include "opmap/graph/assumption.hpp"
#include "opmap/graph/detail/history.hpp"
#include "opmap/graph/detail/op_descriptor.hpp"
#include "opmap/graph/detail/work_meter.hpp"
#include "opmap/graph/quirk.hpp"

namespace opmap::detail {

class RewriteObserver;
class Store;

using ValueId = std::uint32_t;
using NodeId = std::uint32_t;
inline constexpr ValueId no_value = ~ValueId{0};

/// Node 0 closes the ring of nodes, and its operands are the graph's outputs. As a producer it means none.
inline constexpr NodeId boundary = 0;

/// The encoded fields of a file's message that opmap only carries: doc strings, metadata and so on. Often null.
using Extras = std::shared_ptr<const std::string>;

/// A scale, a zero point or the like that a file's quantization annotation gives a value.
struct AnnotatedParameter {
  std::string key;
  std::string name;
  Tensor tensor;
};

/// It holds its tensors itself, since no node reads them. Usually null.
using Annotation = std::shared_ptr<const std::vector<AnnotatedParameter>>;

struct Use {
  NodeId node;
  std::uint32_t slot;
};

struct Operand {
  ValueId value = no_value;
  std::uint32_t use_index = 0;  ///< Its place among the value's uses, so that leaving them takes constant time.
};

struct ValueData {
  enum class Role : std::uint8_t { result, input, capture, constant };

  Role role = Role::result;
  std::string name{};  ///< May be empty, and need not be unique.
  Type type{};
  Tensor constant{};  ///< Set for a constant, and for the capture of one.
  NodeId producer = boundary;
  std::vector<Use> uses{};
  Extras extras{};
  Annotation annotation{};

  /// Takes what it lacks from an equal value that it replaces.
  void inherit(const ValueData& old) {
    if (name.empty()) name = old.name;
    if (!annotation) annotation = old.annotation;
  }
};

/// A subgraph. Its captures stand for the node's operands from `first_capture` on, in order.
struct BodyData {
  std::string name;
  std::shared_ptr<Store> store;  ///< Never shared between nodes.
  std::uint32_t first_capture = 0;
  bool in_list = false;  ///< An unknown op had it in a list of graphs.
};

struct NodeData {
  const OpDescriptor* descriptor = &opaque_descriptor;
  OpPointer op{};
  std::string name{};
  std::vector<Operand> operands{};  ///< The inputs, with no_value for a gap, then what the bodies capture.
  std::uint32_t input_count = 0;
  std::vector<ValueId> outputs{};  ///< With no_value for a gap.
  std::vector<BodyData> bodies{};
  RecordId origin = no_record;
  Extras extras{};
  NodeId previous = boundary;
  NodeId next = boundary;
  std::uint64_t order = 0;  ///< Grows along the execution order.
  bool erased = false;
  bool has_proven_form = false;  ///< See remember_forms.
};

/// An input or output of a graph, as its author declared it.
struct Terminal {
  std::string name{};
  Type declared{};
  Tensor default_value{};  ///< Of an input that the caller may leave out. It is no constant.
  Extras encoded_type{};   ///< The file's own TypeProto.
  Extras extras{};
  Annotation annotation{};
  std::optional<std::pair<double, double>> range{};  ///< The user vouches that an input's elements lie in it.
  std::optional<Shape> logical_shape{};  ///< Of an input that was given a layout: its shape in ONNX's order.
};

struct NewBody {
  std::string name;
  std::shared_ptr<Store> store;
  std::vector<ValueId> captured;  ///< Values of the enclosing graph, one for each capture of `store`.
  bool in_list = false;
};

struct NewNode {
  const OpDescriptor* descriptor = &opaque_descriptor;
  OpPointer op{};
  std::vector<ValueId> inputs{};
  std::vector<bool> outputs{true};  ///< False for a gap.
  std::vector<NewBody> bodies{};
  std::string name{};
  RecordId origin = no_record;
  Extras extras{};
};

/// A target supplies this reference decomposition to an op which has none of its own. It is a Mapping, or its inverse.
struct TargetReference {
  OpId op;
  LoweringFn apply;
  const Schema* inherits_from = nullptr;  ///< The op whose traits it has too, if any.
  bool is_random = false;
};

/// The evaluator, for the layers that cannot include it. Both take a node all of whose operands are constants.
struct Folding {
  std::vector<Tensor> (*compute)(const AnyNode& node);
  /// Gives no results where folding fails, or is not worth it.
  std::vector<Tensor> (*fold)(const AnyNode& node);
};

/// Something that went wrong in a rule or a reference decomposition, and that the report tells.
struct RuleFailure {
  std::string rule;  ///< Empty for a reference decomposition.
  std::string node;
  std::string reason;
};

/// What a graph shares with its subgraphs.
struct Context {
  Caps caps;
  Symbols symbols;
  History history;
  std::vector<TargetReference> references;
  int reference_depth = 0;  ///< It counts the nested reference decompositions that are being expanded.
  std::vector<std::shared_ptr<const void>> descriptor_owners;  ///< They keep descriptors made at run time alive.
  RewriteObserver* observer = nullptr;                         ///< Set only while a conversion is being verified.
  AssumptionSet assumed{};                                     ///< Those that the user asked for.
  AssumptionSet denied{};                                      ///< Those that a rule asked for in vain.
  Quirks quirks{};                                             ///< Of the target.
  DType index_dtype = i64;                                     ///< Of the target's own ops.
  bool lacks_f32 = false;                                      ///< The target computes only in narrower floats.
  int opset = 0;                     ///< The one that the model came from or was converted to; 0 for neither.
  const Folding* folding = nullptr;  ///< Set once something has rewritten or run the model.
  std::vector<RuleFailure> rule_failures{};
  std::optional<FoldingBudget> folding_budget{};  ///< Set once rewriting starts.

  /// For a model that is made of some of this one's nodes, and has a history of its own.
  [[nodiscard]] Context for_excerpt() const {
    return {.caps = caps,
            .symbols = symbols,
            .history = {},
            .references = references,
            .descriptor_owners = descriptor_owners,
            .index_dtype = index_dtype,
            .folding = folding};
  }
};

}  // namespace opmap::detail

#ifndef OPMAP_COMPILED
#include "opmap/core/detail/symbols_impl.hpp"
#endif

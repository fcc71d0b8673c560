#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "opmap/core/caps.hpp"
#include "opmap/core/type.hpp"
#include "opmap/detail/core/symbols.hpp"
#include "opmap/detail/graph/history.hpp"
#include "opmap/detail/graph/row.hpp"
#include "opmap/graph/assumption.hpp"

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
  const OpRow* row = &opaque_row;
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
};

/// An input or output of a graph, as its author declared it.
struct Terminal {
  std::string name{};
  Type declared{};
  Tensor default_value{};  ///< Of an input that the caller may leave out. It is no constant.
  Extras encoded_type{};   ///< The file's own TypeProto.
  Extras extras{};
  Annotation annotation{};
};

struct NewBody {
  std::string name;
  std::shared_ptr<Store> store;
  std::vector<ValueId> captured;  ///< Values of the enclosing graph, one for each capture of `store`.
  bool in_list = false;
};

struct NewNode {
  const OpRow* row = &opaque_row;
  OpPointer op{};
  std::vector<ValueId> inputs{};
  std::vector<bool> outputs{true};  ///< False for a gap.
  std::vector<NewBody> bodies{};
  std::string name{};
  RecordId origin = no_record;
  Extras extras{};
};

/// A meaning that a target lends to an op which has none of its own: a Mapping, or its inverse.
struct LentMeaning {
  OpId op;
  RouteFn route;
};

/// What a graph shares with its subgraphs.
struct Context {
  Caps caps;
  Symbols symbols;
  History history;
  std::vector<LentMeaning> meanings;
  int meaning_depth = 0;                                ///< How many meanings are being expanded, one inside the other.
  std::vector<std::shared_ptr<const void>> row_owners;  ///< They keep alive the rows that were made at run time.
  RewriteObserver* observer = nullptr;                  ///< Set only while a conversion is being verified.
  AssumptionSet assumed{};                              ///< Those that the user asked for.
  AssumptionSet denied{};                               ///< Those that a rule asked for in vain.
  bool has_exact_kernels = true;                        ///< Of the target.

  /// For a model that is made of some of this one's nodes, and has a history of its own.
  [[nodiscard]] Context for_excerpt() const {
    return {.caps = caps, .symbols = symbols, .history = {}, .meanings = meanings, .row_owners = row_owners};
  }
};

}  // namespace opmap::detail

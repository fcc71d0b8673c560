#pragma once

// A described op, as its file tells it.

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "opmap/describe/detail/ops/node_text.hpp"
#include "opmap/graph/node.hpp"

namespace opmap::detail::described {

struct Formula {
  std::string key;  ///< Where it stands in its file.
  std::string text;
  Expression expression;
};

struct DescribedPort {
  std::string name{};
  Port::Arity arity = Port::Arity::required;
  DTypeSet dtypes = DTypeSet::all();
  Layout layout{};
  std::optional<Formula> dtype{};  ///< These two are an output's.
  std::optional<Formula> shape{};
  bool is_ignored = false;  ///< Of an input: it is declared not to change the results.

  /// Where a test names none.
  [[nodiscard]] DType usual_dtype() const {
    for (const DType each : {f32, f16, bf16, f64, i64, i32, boolean, i8, u8, i16, u16, u32, u64}) {
      if (dtypes.contains(each)) return each;
    }
    return dtypes.only();
  }
};

struct DescribedAttribute {
  std::string name{};
  AttributeKind kind = AttributeKind::integer;
  bool is_dtype = false;
  bool is_required = false;
  std::vector<AttributeValue> choices{};  ///< Empty if any value will do.
  bool is_ignored = false;                ///< It is declared not to change the results.
};

/// Nodes of a decomposition, or a choice between such.
struct Passage {
  std::string key{};
  std::vector<TextNode> nodes{};
  std::optional<Formula> condition{};
  std::vector<Passage> then{};
  std::vector<Passage> otherwise{};
};

struct DescribedCase {
  struct Expected {
    Tensor tensor{};  ///< Absent if the case does not say.
    bool has_dtype = false;
  };

  std::string name{};
  std::filesystem::path folder{};  ///< If it is set, all else is there.
  Attributes attributes{};
  std::vector<Tensor> inputs{};  ///< With an absent one for a gap.
  std::vector<Expected> outputs{};
  std::optional<double> tolerance{};
};

struct Description;

/// What a node of a described op holds in place of a struct.
struct Instance {
  const Description* description = nullptr;
  std::vector<std::optional<AttributeValue>> values{};
  std::shared_ptr<const Description> owner{};  ///< Through it, a node keeps its descriptor alive in any graph.
};

/// Its descriptor points into it, so it must not move.
struct Description : std::enable_shared_from_this<Description> {
  std::filesystem::path path;
  std::string place;  ///< How messages cite its file, and its place there.
  std::string domain;
  std::string name;
  int version = 1;
  std::vector<DescribedPort> inputs;
  std::vector<DescribedPort> outputs;
  std::vector<std::vector<DType>> dtype_rows;  ///< Over the inputs and then the outputs. Unknown leaves a port free.
  std::vector<DescribedAttribute> attributes;
  std::map<std::string, Formula> lets;
  std::vector<Formula> constraints;
  int opset = 0;
  std::vector<Passage> decomposition;  ///< A mapping is one too.
  bool is_mapping = false;
  bool fuses = false;
  std::vector<DescribedCase> tests;
  std::set<std::string> unread;       ///< The inputs and attributes that its decomposition would lose.
  std::set<std::string> constrained;  ///< The names that its constraints depend on.

  std::map<std::string, std::shared_ptr<const Description>> callees;  ///< The described ops in its decomposition.
  std::vector<OpId> emits;
  std::size_t expanded_size = 0;
  Schema schema;
  Instance defaults;
  OpDescriptor descriptor;

  [[nodiscard]] std::string op_name() const { return qualified_name(domain, name); }
};

template <class Item>
std::optional<std::size_t> position_by_name(const std::vector<Item>& items, std::string_view name) {
  for (std::size_t k = 0; k < items.size(); ++k) {
    if (items[k].name == name) return k;
  }
  return std::nullopt;
}

template <class Item>
Strings names_of(const std::vector<Item>& items) {
  Strings names;
  for (const Item& item : items) names.push_back(item.name);
  return names;
}

/// The node must be of a described op.
inline const Instance& instance_of(const AnyNode& node) {
  return *static_cast<const Instance*>(Access::data(node).op.get());
}

/// Calls `visit(node)` on these nodes and on those of their subgraphs.
template <class Visit>
void for_each_text_node(const std::vector<TextNode>& nodes, const Visit& visit) {
  for (const TextNode& node : nodes) {
    visit(node);
    for (const TextGraph::Attribute& attribute : node.attributes) {
      for (const TextGraph& graph : attribute.graph) for_each_text_node(graph.nodes, visit);
    }
  }
}

/// Calls `visit(passage)` on each, on both sides of every choice.
template <class Visit>
void for_each_passage(const std::vector<Passage>& passages, const Visit& visit) {
  for (const Passage& passage : passages) {
    visit(passage);
    for_each_passage(passage.then, visit);
    for_each_passage(passage.otherwise, visit);
  }
}

}  // namespace opmap::detail::described

#pragma once

// Puts the nodes of a file into an order in which they can run.

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "opmap/ops/detail/file/file_model.hpp"

namespace opmap::detail::file {

using Names = std::vector<std::string_view>;

inline std::string_view source_name(const FileNode& node) {
  if (!node.name.empty()) return node.name;
  for (const std::string& output : node.outputs) {
    if (!output.empty()) return output;
  }
  return {};
}

inline std::string label_of(const FileNode& node) {
  return printable(qualified_name(node.domain, node.op_type)) + " " + quote(source_name(node));
}

/// Appends the names that a node reads, itself or from inside its subgraphs.
inline void list_reads(const FileNode& node, Names& reads) {
  reads.insert(reads.end(), node.inputs.begin(), node.inputs.end());
  for (const FileAttribute& attribute : node.attributes) {
    for (const FileGraph& graph : attribute.graphs) {
      std::unordered_set<std::string_view> settled;
      Names inner;
      for (const FileValueInfo& input : graph.inputs) settled.insert(input.name);
      for (const FileTensor& initializer : graph.initializers) settled.insert(initializer.name);
      for (const FileValueInfo& output : graph.outputs) inner.emplace_back(output.name);
      for (const FileNode& each : graph.nodes) {
        settled.insert(each.outputs.begin(), each.outputs.end());
        list_reads(each, inner);
      }
      for (const std::string_view name : inner) {
        if (settled.insert(name).second) reads.push_back(name);
      }
    }
  }
}

class NodeOrder {
 public:
  NodeOrder(std::span<const FileNode> nodes, const Names& graph_outputs) : nodes_(nodes) {
    results_.reserve(nodes.size());
    for (std::size_t index = 0; index < nodes.size(); ++index) {
      for (const std::string& name : nodes[index].outputs) {
        if (!name.empty() && !results_.emplace(name, Result{index}).second)
          throw_invalid("the value ", quote(name), " is defined twice");
      }
    }
    for (const std::string_view name : graph_outputs) read(name);
    sort();
  }

  /// As in the file, except that a node which comes too late moves ahead of its first reader.
  [[nodiscard]] const std::vector<const FileNode*>& sorted() const { return sorted_; }

  [[nodiscard]] bool is_read(std::string_view result) const { return !result.empty() && results_.at(result).is_read; }

 private:
  struct Result {
    std::size_t producer;
    bool is_read = false;
  };

  const Result* read(std::string_view name) {
    const auto found = results_.find(name);
    if (found == results_.end()) return nullptr;
    found->second.is_read = true;
    return &found->second;
  }

  void sort() {
    enum class State : std::uint8_t { waiting, open, placed };
    struct Visit {
      std::size_t node;
      std::size_t first_read;
    };
    std::vector<State> states(nodes_.size(), State::waiting);
    std::vector<Visit> path;
    Names reads;  // those of the nodes on the path that are still to be followed, the next one last
    const auto open = [&](std::size_t node) {
      states[node] = State::open;
      path.push_back({node, reads.size()});
      list_reads(nodes_[node], reads);
      std::reverse(reads.begin() + static_cast<std::ptrdiff_t>(path.back().first_read), reads.end());
    };
    for (std::size_t root = 0; root < nodes_.size(); ++root) {
      if (states[root] == State::waiting) open(root);
      while (!path.empty()) {
        const Visit visit = path.back();
        if (reads.size() == visit.first_read) {
          states[visit.node] = State::placed;
          sorted_.push_back(&nodes_[visit.node]);
          path.pop_back();
          continue;
        }
        const std::string_view name = reads.back();
        reads.pop_back();
        const Result* result = read(name);
        if (result == nullptr || states[result->producer] == State::placed) continue;
        if (states[result->producer] == State::open) {
          throw_invalid("the graph has a cycle: ", label_of(nodes_[visit.node]), " reads ", quote(name),
                        ", which depends on it");
        }
        open(result->producer);
      }
    }
  }

  std::span<const FileNode> nodes_;
  std::unordered_map<std::string_view, Result> results_;
  std::vector<const FileNode*> sorted_;
};

}  // namespace opmap::detail::file

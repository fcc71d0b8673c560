#pragma once

// Descriptions that nearly fit a model's unknown ops.

#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/describe/detail/ops/description.hpp"
#include "opmap/graph/graph.hpp"
#include "opmap/graph/queries.hpp"
#include "opmap/ops/detail/file/functions.hpp"

namespace opmap::detail::described {

/// The version of each op that has no type, in functions too, by domain and name.
using UntypedOps = std::map<std::pair<std::string, std::string>, std::int64_t>;

inline UntypedOps untyped_ops(const Module& module) {
  UntypedOps found;
  const file::Functions functions(module.file.get());
  const auto add = [&](const std::string& domain, std::string name, const FileFunction* body, std::int64_t version) {
    if (body != nullptr) name = file::real_op_of(*body).value_or(name);
    found.emplace(std::pair(domain, std::move(name)), version);
  };
  for_each_node_in(module.main, [&](const AnyNode& node) {
    if (const OpaqueOp* op = node.opaque()) add(op->domain, op->name, functions.find(*op), op->version);
  });
  if (!module.file) return found;
  for (const FileFunction& function : module.file->functions) {
    file::for_each_node(function, [&](const FileNode& node) {
      const auto version = file::imported_version(function.opsets, node.domain);
      if (!node.domain.empty()) add(node.domain, node.op_type, functions.find(node), version.value_or(1));
    });
  }
  return found;
}

/// Empty if the node's op is another one altogether.
inline std::string how_it_misses(const Description& op, const std::string& domain, const std::string& name) {
  const std::size_t slack = op.name.size() < 4 ? 0 : op.name.size() < 9 ? 1 : 2;
  if (name.size() > op.name.size() + slack || edit_distance(name, op.name) > slack) return {};
  return name == op.name ? "domain" : domain == op.domain ? "name" : "name and domain";
}

/// A function that opmap saved for the op is its decomposition.
inline bool has_own_function(const Module& module, const Description& op) {
  if (!module.file) return false;
  return any_of(module.file->functions, [&](const FileFunction& function) {
    return function.domain == op.domain && function.name == op.name && !file::real_op_of(function);
  });
}

inline Strings find_near_misses(const Module& module, const std::vector<std::shared_ptr<const Description>>& all) {
  UntypedOps left = untyped_ops(module);
  Strings warnings;
  std::vector<const Description*> idle;
  for (const std::shared_ptr<const Description>& op : all) {
    const auto found = left.extract({op->domain, op->name});
    if (!found) idle.push_back(op.get());
    if (found && found.mapped() >= op->version && has_own_function(module, *op)) {
      warnings.push_back(cat(op->place, " takes the place of the model's own function ", quote(op->op_name()),
                             ", which may compute something else"));
    }
    // The version of ONNX's own domain says nothing of an op that ONNX does not have.
    if (!found || found.mapped() == op->version || (op->domain.empty() && found.mapped() > op->version)) continue;
    warnings.push_back(cat(op->place, " describes ", quote(op->op_name()), " at version ", op->version,
                           ", but the model has version ", found.mapped(), " of its domain; ",
                           found.mapped() < op->version ? "so it is not used" : "the op is taken to be unchanged"));
  }
  for (const Description* op : idle) {
    for (const auto& entry : left) {
      const auto& [domain, name] = entry.first;
      if (const std::string difference = how_it_misses(*op, domain, name); !difference.empty()) {
        warnings.push_back(cat(op->place, " describes ", quote(op->op_name()),
                               ", which matches no node; the model has ", quote(qualified_name(domain, name)),
                               ", with another ", difference));
      }
    }
  }
  return warnings;
}

}  // namespace opmap::detail::described

#pragma once

// Writes a whole model at one opset: its graph, its functions and its imports.

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/graph/detail/reference.hpp"
#include "opmap/graph/queries.hpp"
#include "opmap/ops/detail/file/function_writer.hpp"
#include "opmap/ops/detail/file/graph_writer.hpp"
#include "opmap/ops/detail/file/ir_version.hpp"

namespace opmap::detail::file {

/// The file's functions that the model still calls, directly or not.
inline std::unordered_set<const FileFunction*> called_functions(const Module& module) {
  std::unordered_set<const FileFunction*> called;
  if (!module.file || module.file->functions.empty()) return called;
  const Functions functions(module.file.get());
  std::vector<const FileFunction*> pending;
  const auto call = [&](const FileFunction* function) {
    if (function != nullptr && called.insert(function).second) pending.push_back(function);
  };
  for_each_node_in(module.main, [&](const AnyNode& node) {
    if (const OpaqueOp* op = node.opaque()) {
      call(functions.find(*op));
    } else if (node.schema().standard_index < 0 && !has_reference(node)) {
      // Then only the file says what the op does; unless it gave what one node of it did.
      const FileFunction* function = functions.find(node.schema().domain, node.schema().name, "");
      if (function != nullptr && !real_op_of(*function)) call(function);
    }
  });
  while (!pending.empty()) {
    const FileFunction* function = pending.back();
    pending.pop_back();
    for_each_node(*function, [&](const FileNode& node) { call(functions.find(node)); });
  }
  return called;
}

class ModelWriter final : GraphWriter::Owner {
 public:
  ModelWriter(const Module& module, int opset) : module_(module), opset_(opset) {}

  /// The result is of no use if there are refusals.
  FileModel write() {
    FileModel model;
    if (const FileModel* source = module_.file.get()) {
      model.extras = source->extras;
      model.data_files = source->data_files;
      model.path = source->path;
      const auto called = called_functions(module_);
      for (const FileFunction& function : source->functions) {
        if (!called.contains(&function)) continue;
        model.functions.push_back(function);
        model.functions.back().opsets = each_domain_once(function.opsets);
        doubt_inference();  // Nothing has looked into its body.
        bare_ops_.emplace(function.domain, function.name);
      }
    }
    // A function must not take the name of an op that is written without one. A second go knows all of those.
    do {
      refusals_.clear();
      made_.clear();
      made_names_.clear();
      function_names_.clear();
      model.graph = GraphWriter(*this, opset_, false).write(module_.main);
    } while (any_of(
        made_, [&](const FileFunction& function) { return bare_ops_.contains({function.domain, function.name}); }));
    model.opsets = imports();
    drop_idle_runtime_imports(model);
    for (FileFunction& function : made_) {
      std::set<std::string> domains{""};
      for_each_node(function, [&](const FileNode& node) { domains.insert(node.domain); });
      for (const std::string& domain : domains)
        function.opsets.push_back({domain, imported_version(model.opsets, domain).value_or(opset_)});
      model.functions.push_back(std::move(function));
    }
    model.ir_version = IrVersion(model).needed;
    return model;
  }

  [[nodiscard]] const Strings& refusals() const { return refusals_; }

 private:
  void refuse(std::string reason) override { refusals_.push_back(context_ + std::move(reason)); }

  void name_op(const AnyNode& node, FileNode& written) override {
    if (const OpaqueOp* op = node.opaque()) {
      written.domain = op->domain;
      written.op_type = op->name;
      written.overload = op->overload;
      if (const auto reason = why_inexpressible(node, opset_)) refuse(node.label() + ": " + *reason);
      if (!op->domain.empty()) require_version(node, op->domain, op->version);
    } else {
      const Schema& schema = node.schema();
      written.domain = schema.domain;
      written.op_type = schema.name;
      std::int64_t& least = least_versions_[written.domain];
      least = std::max<std::int64_t>(least, schema.versions.empty() ? 1 : schema.versions.back());
      if (const std::shared_ptr<Module> body = function_body_of(node)) {
        written.op_type = function_for(node, *body);
        return;
      }
    }
    bare_ops_.emplace(written.domain, written.op_type);
  }

  void require_version(const AnyNode& node, const std::string& domain, std::int64_t version) {
    const std::int64_t agreed = exact_versions_.emplace(domain, version).first->second;
    if (agreed != version)
      refuse(cat(node.label(), ": it is of version ", version, " of its domain, and other nodes of version ", agreed));
  }

  std::string function_for(const AnyNode& node, const Module& body) {
    if (++depth_ > 32) throw_invalid("the reference decomposition of ", node.op_name(), " depends on itself");
    const std::string outer = std::exchange(context_, context_ + node.label() + ", in its reference decomposition: ");
    FileFunction function = as_function(node, GraphWriter(*this, opset_, true).write(body.main), opset_);
    context_ = outer;
    --depth_;
    const auto [entry, is_new] = made_names_.emplace(Fingerprint(function).text, "");
    if (is_new) {
      do {
        entry->second = function_names_[function.domain].take(function.name);
      } while (bare_ops_.contains({function.domain, entry->second}));
      function.name = entry->second;
      made_.push_back(std::move(function));
    }
    return entry->second;
  }

  std::vector<FileOpset> imports() {
    std::map<std::string, std::int64_t> versions;
    if (module_.file) {
      for (const FileOpset& opset : each_domain_once(module_.file->opsets)) versions[opset.domain] = opset.version;
    }
    for (const auto& [domain, exact] : exact_versions_) versions[domain] = exact;
    for (const auto& [domain, least] : least_versions_) {
      std::int64_t& version = versions[domain];
      if (version < least && exact_versions_.contains(domain))
        refuse(cat("the domain ", quote(domain), ": its ops need both version ", version, " and ", least));
      version = std::max(version, least);
    }
    versions[""] = opset_;
    std::vector<FileOpset> opsets;
    for (const auto& [domain, version] : versions) opsets.push_back({domain, version});
    return opsets;
  }

  /// ONNX Runtime's optimizer imports all of its domains, and other runtimes reject a model for the import alone.
  void drop_idle_runtime_imports(FileModel& model) const {
    std::set<std::string> used;
    for (const auto& [domain, name] : bare_ops_) used.insert(domain);
    for (const FileFunction& function : made_) used.insert(function.domain);
    for (const FileFunction& function : model.functions)
      for_each_node(function, [&](const FileNode& node) { used.insert(node.domain); });
    drop_if(model.opsets, [&](const FileOpset& opset) {
      return opset.domain.starts_with("com.microsoft") && !used.contains(opset.domain);
    });
  }

  const Module& module_;
  int opset_;
  Strings refusals_;
  std::string context_;  ///< It names the nodes whose reference decompositions are being written.
  int depth_ = 0;
  std::map<std::string, std::int64_t> exact_versions_;  ///< By domain, as opaque nodes fix them.
  std::map<std::string, std::int64_t> least_versions_;
  std::set<std::pair<std::string, std::string>> bare_ops_;  ///< Domains and names that no new function may have.
  std::vector<FileFunction> made_;
  std::unordered_map<std::string, std::string> made_names_;  ///< By fingerprint.
  std::map<std::string, UniqueNames> function_names_;        ///< By domain.
};

}  // namespace opmap::detail::file

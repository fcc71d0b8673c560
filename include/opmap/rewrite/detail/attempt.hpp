#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/eval/evaluate.hpp"
#include "opmap/graph/detail/rethrow.hpp"
#include "opmap/rewrite/detail/dead_code.hpp"
#include "opmap/rewrite/detail/principal_node.hpp"
#include "opmap/rewrite/detail/rule_descriptor.hpp"

namespace opmap::detail {

/// Adds to the types of a node's results what its inputs tell by now. True if that is anything.
inline bool refine_results(Store& store, NodeId id) {
  std::vector<Type> types;
  try {
    types = result_types(store, id);
  } catch (const Error& error) {
    if (error.kind() == Error::Kind::invalid) throw;
  }
  bool changed = false;
  for (std::size_t k = 0; k < types.size(); ++k) {
    const ValueId output = store.node(id).outputs[k];
    if (output != no_value && refine(store.value(output).type, types[k])) changed = true;
  }
  normalize_node(store, id);
  return changed;
}

/// A finished replacement, while the graph still holds both of its sides.
struct Rewrite {
  const Store& store;
  const std::vector<NodeId>& matched;  ///< The root first.
  RecordId record;
  ValueId first_new_value;
  std::vector<std::pair<ValueId, ValueId>> values;  ///< Each old value, and the one that takes its place.
};

class RewriteObserver {
 public:
  virtual ~RewriteObserver() = default;

  virtual void before_commit(const Rewrite& rewrite) = 0;

  /// All that the store gained since `mark` is gone, with the rewrites that were committed meanwhile.
  virtual void rolled_back(const Store& store, Store::Mark mark) = 0;
};

/// One try at replacing a node. Unless it is committed, the graph is left exactly as it was.
/// Attempts nest: an inner one may replace the nodes that an outer one has added.
class Attempt {
 public:
  /// `matched` are the nodes that the rule read, the one to replace first.
  Attempt(Store& store, std::vector<NodeId> matched, const RuleInfo& rule)
      : store_(store),
        matched_(std::move(matched)),
        root_(matched_[0]),
        mark_(store.mark()),
        output_count_(store.output_count()) {
    Record record{.step = rule.step, .name = rule.name, .op = root().op_name()};
    for (const NodeId id : matched_) {
      if (store.node(id).origin != no_record) record.parents.push_back(store.node(id).origin);
    }
    record_ = store.context().history.add(std::move(record));
  }

  Attempt(const Attempt&) = delete;
  Attempt& operator=(const Attempt&) = delete;

  ~Attempt() {
    if (committed_) return;
    store_.truncate_outputs(output_count_);
    store_.roll_back(mark_);
    if (RewriteObserver* observer = store_.context().observer) observer->rolled_back(store_, mark_);
  }

  /// Calls `rule(builder)` and holds the result against the node. Returns why it does not fit, if so.
  std::optional<std::string> build(FunctionRef<Replacement(BuilderBase&)> rule) {
    try {
      store_.context().folding = &standard_folding();
      BuilderBase builder(store_, root_, record_, Purpose::rewrite);
      const Replacement replacement = rule(builder);
      if (replacement.refusal()) return replacement.refusal()->reason;
      adopt(replacement);
    } catch (const RuleFault&) {
      throw;
    } catch (const Error& error) {
      if (error.kind() == Error::Kind::invalid) note_rule_failure(error.what());
      return error.what();
    } catch (...) {
      rethrow_naming("the rule " + record().name, root());
    }
    return std::nullopt;
  }

  [[nodiscard]] Store& store() const { return store_; }
  [[nodiscard]] AnyNode root() const { return {store_, root_}; }
  [[nodiscard]] Record& record() const { return store_.context().history.edit(record_); }

  /// The live nodes that it has added, in execution order.
  [[nodiscard]] std::vector<NodeId> new_nodes() const {
    std::vector<NodeId> ids;
    for (NodeId id = store_.node(root_).previous; id >= mark_.nodes; id = store_.node(id).previous) ids.push_back(id);
    std::reverse(ids.begin(), ids.end());
    return ids;
  }

  /// Moves the node's uses to the replacement, and erases what that leaves dead. Returns the uses' nodes.
  std::vector<NodeId> commit() {
    if (RewriteObserver* observer = store_.context().observer) observer->before_commit(as_rewrite());
    std::vector<NodeId> users;
    for (std::size_t k = 0; k < replaced_.size(); ++k) {
      const ValueId from = replaced_[k];
      const ValueId to = store_.output(output_count_ + k);
      // An empty sequence may start several lists, so it learns nothing from one that it stands in for.
      const bool is_old_sequence = to < mark_.values && store_.value(to).type.kind == Type::Kind::sequence;
      if (store_.value(to).role == ValueData::Role::result && !is_old_sequence)
        refine(store_.value(to).type, store_.value(from).type);
      store_.value(to).inherit(store_.value(from));
      for (const Use use : std::vector(store_.value(from).uses)) {
        if (!moves(use)) continue;
        users.push_back(use.node);
        store_.set_operand(use.node, use.slot, to);
      }
    }
    store_.truncate_outputs(output_count_);
    std::vector<NodeId> suspects = new_nodes();
    const std::vector<NodeId> added = matched_.size() > 1 ? suspects : std::vector<NodeId>();
    if (!suspects.empty() && !store_.node(suspects.back()).extras)
      store_.node(suspects.back()).extras = store_.node(root_).extras;
    for (const Operand operand : store_.node(root_).operands) {
      if (operand.value != no_value) suspects.push_back(store_.value(operand.value).producer);
    }
    for (const ValueId from : replaced_) suspects.push_back(store_.value(from).producer);
    if (!keeps_root_) store_.erase(root_);
    erase_dead(store_, std::move(suspects));
    if (!added.empty())
      store_.context().history.lead_with(record_, store_.node(principal_node(store_, matched_, added)).origin);
    for (ValueId id = mark_.values; id < store_.value_limit(); ++id) {
      ValueData& value = store_.value(id);
      if (value.uses.empty() && value.constant) value.constant = {};  // the steps of a computation
    }
    committed_ = true;
    return users;
  }

 private:
  /// A subgraph may never run at the sizes in hand, so there a broken shape need not be the rule's fault.
  void note_rule_failure(std::string reason) const {
    std::vector<RuleFailure>& rule_failures = store_.context().rule_failures;
    const bool is_known =
        any_of(rule_failures, [&](const RuleFailure& earlier) { return earlier.rule == record().name; });
    if (!is_known && !store_.is_body()) rule_failures.push_back({record().name, root().label(), std::move(reason)});
  }

  [[nodiscard]] Rewrite as_rewrite() const {
    Rewrite rewrite{store_, matched_, record_, mark_.values, {}};
    for (std::size_t k = 0; k < replaced_.size(); ++k)
      rewrite.values.emplace_back(replaced_[k], store_.output(output_count_ + k));
    return rewrite;
  }

  /// Those before the node cannot wait for the replacement, and the last outputs only hold it.
  [[nodiscard]] bool moves(Use use) const {
    if (use.node == boundary) return use.slot < output_count_;
    return use.node == root_ ? keeps_root_ : store_.node(use.node).order > store_.node(root_).order;
  }

  void hold(Value old, Value fresh) {
    if (&Access::store(fresh) != &store_ || &Access::store(old) != &store_)
      throw_invalid("it gives a value of another graph");
    if (provably_differ(fresh.type(), old.type())) throw_invalid("it gives ", fresh.type(), " for ", old.type());
    require_earlier(fresh.id());
    replaced_.push_back(old.id());
    store_.add_output({}, fresh.id());
  }

  /// Holds the new values as extra graph outputs, so that inner attempts see them as used, and replace them.
  void adopt(const Replacement& replacement) {
    const Values& values = replacement.values();
    const Values outputs = root().outputs();
    if (values.size() > outputs.size())
      throw_invalid("it gives ", values.size(), " values for ", outputs.size(), " outputs");
    keeps_root_ = values == outputs && !replacement.further().empty();
    for (std::size_t k = 0; k < outputs.size() && !keeps_root_; ++k) {
      if (!outputs[k] || outputs[k].use_count() == 0) continue;
      if (k >= values.size() || !values[k]) throw_unsupported("it gives no value for output ", k, ", which is used");
      hold(outputs[k], values[k]);
    }
    for (const auto& [old, fresh] : replacement.further()) {
      if (!old || !fresh || old.id() >= mark_.values ||
          (old.producer() ? old.producer() == root() : !old.is_constant()))
        throw_invalid("a further result must replace a constant, or the result of another node that was there before");
      const NodeData& producer = store_.node(Access::data(old).producer);
      if (producer.order > store_.node(root_).order && producer.origin != no_record)
        record().parents.push_back(producer.origin);  // no pattern can have matched it
      const std::vector<Use>& uses = Access::data(old).uses;
      if (any_of(uses, [&](Use use) { return moves(use); })) hold(old, fresh);
    }
    const std::vector<NodeId> added = new_nodes();
    for (const NodeId id : added) {
      for (const Operand operand : store_.node(id).operands) require_earlier(operand.value);
    }
    erase_dead(store_, added);
  }

  void require_earlier(ValueId id) const {
    if (id == no_value) return;
    const NodeData& producer = store_.node(store_.value(id).producer);
    if (producer.erased || producer.order >= store_.node(root_).order) {
      throw_invalid("it uses ", Value(store_, id).label(), ", which is not computed before the node that it replaces");
    }
  }

  Store& store_;
  std::vector<NodeId> matched_;
  NodeId root_;
  Store::Mark mark_;
  std::size_t output_count_;
  RecordId record_ = no_record;
  std::vector<ValueId> replaced_;
  bool keeps_root_ = false;  ///< The rule gave the node's own results, and replaces only further values.
  bool committed_ = false;
};

/// Tells whether the pattern is the reference decomposition of one side, so that a check would compare it with itself.
inline bool is_own_reference(const Attempt& attempt, const LoweringPattern& pattern) {
  const auto lacks_kernel = [](const OpDescriptor& descriptor) {
    return descriptor.schema->standard_index < 0 && descriptor.kernel == nullptr;
  };
  const std::vector<LoweringFn> references = references_of(attempt.root());
  if (lacks_kernel(*Access::data(attempt.root()).descriptor) && count_of(references, pattern.apply) > 0) return true;
  const std::vector<NodeId> added = attempt.new_nodes();
  return pattern.has_inverse && any_of(added, [&](NodeId id) {
           const OpDescriptor& descriptor = *attempt.store().node(id).descriptor;
           return lacks_kernel(descriptor) && descriptor.reference == nullptr;
         });
}

}  // namespace opmap::detail

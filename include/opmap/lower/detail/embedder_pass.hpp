#pragma once

#include <new>
#include <set>

#include "opmap/lower/detail/pass_state.hpp"

namespace opmap::detail {

/// The PassContext of one of an embedder's passes.
class EmbedderPass final : public PassContext {
 public:
  /// `rule_names` gets those of the rules that the pass applies.
  EmbedderPass(const Pass& pass, PassState& state, std::set<std::string>& rule_names)
      : pass_(pass), state_(state), rule_names_(rule_names) {}

  void run() {
    rule_names_.insert(pass_.name);
    if (!RuleInfo{pass_.name}.is_enabled(state_.options.rules)) return;
    state_.reporter.note_pass(pass_.name);
    try {
      pass_.run(*this);
    } catch (const Error& error) {
      throw error.within("the pass " + printable(pass_.name));
    } catch (const Cancelled&) {
      throw;
    } catch (const std::bad_alloc&) {
      throw;
    } catch (const std::exception& error) {
      std::throw_with_nested(
          Error(Error::Kind::invalid, cat("the pass ", printable(pass_.name), " threw: ", error.what())));
    }
    remove_dead_code(state_.module.main);
  }

  [[nodiscard]] Graph<> graph() const override { return Graph<>(state_.module.main); }

  std::optional<std::string> replace(const AnyNode& node, FunctionRef<Replacement(Builder<AnyOp>&)> build) override {
    auto& store = const_cast<Store&>(Access::store(node));  // It is the conversion's own, if the next line passes.
    if (&store.context() != &state_.module.context) throw_invalid(node.label(), " belongs to another model");
    if (node.is_erased()) return "it has been removed";
    Attempt attempt(store, {node.id()}, {pass_.name});
    auto refusal = attempt.build([&](BuilderBase& base) {
      Builder<AnyOp> b(base);
      return build(b);
    });
    if (!refusal) refusal = state_.optimizer.why_harmful(attempt);
    if (!refusal) attempt.commit();
    return refusal;
  }

  std::optional<std::string> why_unsupported(const AnyNode& node) override {
    return state_.legalizer.why_unsupported(node);
  }

  void warn(std::string text) override { state_.reporter.warn(std::move(text)); }

 private:
  void apply_all(std::vector<RuleDescriptor> rules) override {
    for (const RuleDescriptor& rule : rules) rule_names_.insert(rule.info.name);
    state_.optimizer.apply(std::move(rules));
  }

  const Pass& pass_;
  PassState& state_;
  std::set<std::string>& rule_names_;
};

}  // namespace opmap::detail

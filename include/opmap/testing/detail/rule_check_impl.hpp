#pragma once

#include <algorithm>
#include <cctype>
#include <memory>
#include <string>
#include <utility>

#include "opmap/core/lists.hpp"
#include "opmap/graph/validate.hpp"
#include "opmap/rewrite/detail/driver.hpp"
#include "opmap/testing/detail/structure.hpp"
#include "opmap/testing/detail/subject.hpp"
#include "opmap/testing/verdict.hpp"
#include "opmap/verify/compare.hpp"
#include "opmap/verify/detail/exemptions.hpp"
#include "opmap/verify/inputs.hpp"

namespace opmap {
namespace detail {

/// One subject, applied alone to a copy of a graph.
class Trial {
 public:
  Trial(const Graph<>& graph, const Subject& subject, const testing::CheckOptions& setting = {})
      : source_(std::make_shared<Module>(module_of(graph))) {
    std::vector<TargetReference>& references = source_->context.references;
    references.insert(references.end(), subject.references.begin(), subject.references.end());
    infer_types(source_->main);
    result_ = std::make_shared<Module>(*source_);
    result_->context.assumed = assumptions_in({.assumed = setting.assumed});
    result_->context.quirks = setting.quirks;
    prepare_for_rewriting(*result_);

    RuleOptions options;
    Watch watch;
    for (const RuleDescriptor& rule : subject.rules) {
      options.allowed.push_back(rule.info.name);
      watch.misses[rule.info.name] = {};
      accuracy = std::max(accuracy, rule.info.accuracy);
    }
    Driver driver(subject.rules, options, watch);
    unsettled = driver.run(result_->main);
    fired = driver.rewrites() > 0;
    for (const auto& [name, nearest] : watch.misses) {
      if (!nearest.reason.empty() && miss.is_beaten_by(nearest.progress)) miss = nearest;
    }
    for_each_store(result_->main, [&](Store& store) {
      for (const NodeId id : store.node_ids()) follow_first(store, id, subject.patterns);
    });
    if (miss.reason.empty()) miss.reason = "no node has the op that the rule starts from";
  }

  [[nodiscard]] Graph<> before() const { return Graph<>(source_); }
  [[nodiscard]] Graph<> after() const { return Graph<>(result_); }

  [[nodiscard]] testing::Verdict failure(const std::string& why) const {
    return {false, cat(why, "\nbefore: ", before(), fired ? cat("after: ", after()) : "")};
  }

  [[nodiscard]] std::string nearest_miss() const {
    return miss.root.empty() ? miss.reason : cat("at ", miss.root, ", ", miss.reason);
  }

  bool fired = false;
  bool unchecked = false;
  Accuracy accuracy = Accuracy::exact;
  NearestMiss miss;
  std::optional<std::string> unsettled;

 private:
  void follow_first(Store& store, NodeId id, const std::vector<LoweringPattern>& patterns) {
    for (const LoweringPattern& pattern : patterns) {
      if (store.node(id).erased || (pattern.op != op_id<AnyOp> && store.node(id).descriptor->id != pattern.op)) return;
      Attempt attempt(store, {id}, pattern.info);
      if (auto refusal =
              attempt.build([&](BuilderBase& builder) { return pattern.apply(builder, AnyNode(store, id)); })) {
        miss.reason += (miss.reason.empty() ? "" : "; ") + *refusal;
        continue;
      }
      fired = true;
      unchecked = unchecked || is_own_reference(attempt, pattern);
      accuracy = std::max(accuracy, pattern.info.accuracy);
      attempt.commit();
    }
  }

  std::shared_ptr<Module> source_;
  std::shared_ptr<Module> result_;
};

inline std::string without_spaces(std::string_view text) {
  std::string rest(text);
  std::erase_if(rest, [](unsigned char letter) { return std::isspace(letter) != 0; });
  return rest;
}

/// Why `after` does not give `expected`, if so.
inline std::optional<std::string> why_outputs_differ(const Graph<>& after, const std::vector<Tensor>& inputs,
                                                     const std::vector<Tensor>& expected,
                                                     std::optional<double> tolerance) {
  std::vector<Tensor> got;
  try {
    got = evaluate(after, inputs);
  } catch (const Error& error) {
    return cat("the result cannot run: ", error.what());
  }
  if (got.size() != expected.size()) return cat("there are ", got.size(), " outputs, not ", expected.size());
  for (std::size_t k = 0; k < got.size(); ++k) {
    const Difference difference = compare(got[k], expected[k]);
    const double allowed = tolerance.value_or(default_tolerance(expected[k].dtype()));
    if (difference.relative <= allowed) continue;
    return cat("output ", quote(after.outputs()[k].name), " differs: ", difference.where, " (an error of ",
               difference.relative, ", over ", allowed, ")");
  }
  return std::nullopt;
}

}  // namespace detail

namespace testing {

OPMAP_COMPILED_ONCE std::string structure(const Graph<>& graph) { return detail::Structure(graph).text(); }

OPMAP_COMPILED_ONCE Verdict same_numbers(const Graph<>& before, const Graph<>& after, std::optional<double> tolerance) {
  using enum Fill;
  detail::Claims claims;
  for (const detail::Record& record : detail::module_of(after).context.history.records())
    claims = {detail::joined(claims.named, record.claims.named), detail::joined(claims.own, record.claims.own)};
  std::vector<std::pair<Fill, std::int64_t>> trials{{random, 2}, {random, 5}, {random, 1}};
  if (!claims.excuse({Assumption::nonempty})) trials.emplace_back(random, 0);
  for (const Fill fill : {zeros, ones, negative, tiny, huge, with_nan, with_infinity}) {
    if (!claims.name_any_of(detail::checking::broken_by(fill))) trials.emplace_back(fill, 3);
  }

  std::string obstacle;
  std::uint64_t seed = 0;
  bool ran_on_random = false;
  for (const auto& [fill, size] : trials) {
    const std::vector<Tensor> inputs = generate_inputs(before, ++seed, fill, size);
    std::vector<Tensor> expected;
    try {
      expected = evaluate(before, inputs);
    } catch (const Error& error) {
      obstacle = error.what();  // where the original has no answer, any answer will do
      continue;
    }
    ran_on_random = ran_on_random || (fill == random && size > 0);
    if (const auto reason = detail::why_outputs_differ(after, inputs, expected, tolerance)) {
      Strings shapes;
      for (const Tensor& input : inputs) shapes.push_back(detail::cat(input.shape()));
      return {false, detail::cat("on ", fill, " inputs ", detail::join(shapes), ", ", *reason)};
    }
  }
  return ran_on_random ? Verdict() : Verdict{false, "the original graph cannot run: " + obstacle};
}

}  // namespace testing

namespace detail {

OPMAP_COMPILED_ONCE testing::Verdict check_rewrite(const Graph<>& graph, const Subject& subject,
                                                   std::optional<std::string_view> expected,
                                                   const testing::CheckOptions& options) {
  const Trial trial(graph, subject, options);
  if (!trial.fired) return trial.failure("the rule did not fire: " + trial.nearest_miss());
  if (trial.unsettled) return {false, *trial.unsettled};
  validate(trial.after());
  const std::string found = testing::structure(trial.after());
  if (expected && without_spaces(found) != without_spaces(*expected))
    return trial.failure(cat("the result is ", found, "\n     and not ", *expected));
  if (!options.compare_numbers) return {};
  if (trial.unchecked) {
    return trial.failure(
        "the numbers are unchecked, as the rule is the only definition of its op; give the op a Kernel, or pass "
        "{.compare_numbers = false}");
  }
  const auto tolerance =
      !options.tolerance && trial.accuracy == Accuracy::exact ? std::optional(0.0) : options.tolerance;
  for (const std::vector<Tensor>& inputs : options.inputs) {
    const auto reason = why_outputs_differ(trial.after(), inputs, evaluate(trial.before(), inputs), tolerance);
    if (reason) return trial.failure(cat("on the inputs ", join(inputs), ", ", *reason));
  }
  if (!options.inputs.empty()) return {};
  const testing::Verdict numbers = testing::same_numbers(trial.before(), trial.after(), tolerance);
  return numbers ? numbers : trial.failure(numbers.message);
}

OPMAP_COMPILED_ONCE Graph<> apply_subject(const Graph<>& graph, const Subject& subject,
                                          const testing::CheckOptions& options) {
  const Trial trial(graph, subject, options);
  if (!trial.fired) throw_unsupported(trial.failure("the rule did not fire: " + trial.nearest_miss()).message);
  validate(trial.after());
  return trial.after();
}

OPMAP_COMPILED_ONCE testing::Verdict check_no_rewrite(const Graph<>& graph, const Subject& subject,
                                                      std::string_view reason, const testing::CheckOptions& options) {
  const Trial trial(graph, subject, options);
  if (trial.fired) return trial.failure("the rule fired");
  if (trial.miss.reason.find(reason) != std::string::npos) return {};
  return trial.failure("the rule did not fire, but for another reason: " + trial.nearest_miss());
}

}  // namespace detail
}  // namespace opmap

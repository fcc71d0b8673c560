// `opmap op check` and `opmap op test`

#include <filesystem>
#include <map>

#include "commands.hpp"
#include "descriptions.hpp"
#include "op_samples.hpp"
#include "opmap/core/progress.hpp"
#include "opmap/eval/evaluate.hpp"
#include "opmap/onnx.hpp"
#include "opmap/verify/compare.hpp"
#include "output.hpp"
#include "sample_sets.hpp"

namespace opmap::command {
namespace {

using detail::cat, detail::counted, detail::printable, detail::quote;
using detail::described::DescribedCase;

std::size_t nodes_of(const Description& op, const Graph<>& graph) {
  std::size_t count = 0;
  detail::for_each_store(detail::Access::store(graph), [&](const detail::Store& store) {
    for (const detail::NodeId id : store.node_ids()) count += store.node(id).descriptor->id == op.descriptor.id ? 1 : 0;
  });
  return count;
}

class OpChecker {
 public:
  /// Unless it `runs`, it only builds.
  OpChecker(const Description& op, const OpDescriptions& all, bool runs) : op_(op), all_(all), runs_(runs) {
    note_gaps();
    for (const DescribedCase& test : op.tests) {
      try {
        test.folder.empty() ? check_case(test) : check_folder(test);
      } catch (const Error& error) {
        findings.failures.push_back(cat(printable(test.name), ": ", error.what()));
      }
    }
    if (seeds_.empty() && findings.failures.empty()) guess_seed();
    build_listed_values();
    if (runs) vary_seeds();
  }

  void check_in(const Graph<>& model) {
    const std::size_t count = nodes_of(op_, model);
    if (count == 0) {
      findings.notes.emplace_back("the model has no node of it");
      return;
    }
    findings.passed.push_back(cat("it fits the model's ", counted(count, "node")));
    const detail::Store& store = detail::Access::store(model);
    for (std::size_t k = 0; k < store.output_count(); ++k) {
      const detail::Terminal& output = store.output_terminals[k];
      if (const Type& inferred = store.value(store.output(k)).type; detail::provably_differ(inferred, output.declared))
        findings.notes.push_back(cat("the model declares ", quote(output.name), " as ", output.declared,
                                     ", but it comes out as ", inferred));
    }
    if (runs_ && !op_.decomposition.empty()) test_among_neighbours(op_, model, findings);
  }

  OpFindings findings;

 private:
  using Stage = OpTrial::Stage;

  void note_gaps() {
    for (const std::string& name : op_.unread) {
      if (op_.constrained.contains(name)) continue;
      findings.notes.push_back(
          cat("nothing reads ", quote(name), R"(, so a node that gives it is an error, unless it is "ignored")"));
    }
    if (!op_.decomposition.empty()) return;
    findings.notes.emplace_back(
        R"(without "decomposition" or "maps_to" it cannot be run, and a target must take it as it is)");
    for (const auto& output : op_.outputs) {
      if (!output.shape) findings.notes.push_back(cat("the output ", quote(output.name), R"( has no "shape")"));
    }
  }

  static void require_result(const Tensor& result, const DescribedCase::Expected& expected, const DescribedCase& test,
                             const std::string& name) {
    const bool is_widened = !expected.has_dtype && is_computable(result.dtype());
    const Difference difference =
        compare(is_widened ? Tensor::of(f64, result.shape(), result.to_vector()) : result, expected.tensor);
    const double tolerance = test.tolerance.value_or(default_tolerance(result.dtype()));
    if (difference.relative > tolerance) {
      throw_invalid("the output ", quote(name), " differs: ", difference.where,
                    std::isinf(difference.relative) ? "" : cat(" (the tolerance is ", tolerance, ")"));
    }
  }

  void check_case(const DescribedCase& test) {
    const OpSample sample = sample_of(op_, test);
    const OpTrial trial = try_sample(op_, sample, runs_);
    if (trial.stage != Stage::passed) throw_invalid(trial.reason);
    seeds_.push_back(sample);
    std::vector<Type> declared = trial.declared;
    std::vector<Tensor> expected;
    for (const DescribedCase::Expected& output : test.outputs) {
      const std::size_t k = expected.size();
      expected.push_back(output.tensor);
      if (!output.has_dtype) declared[k].dtype = DType::unknown;
      if (output.tensor && !trial.results.empty())
        require_result(trial.results[k], output, test, op_.outputs[std::min(k, op_.outputs.size() - 1)].name);
    }
    if (const auto reason = contradiction(op_, declared, expected)) throw_invalid(*reason);
    findings.checked_cases += !trial.results.empty() && !expected.empty() ? 1 : 0;
    findings.passed.push_back(printable(test.name) + (trial.results.empty() ? ": only its types; it was not run" : ""));
  }

  void check_folder(const DescribedCase& test) {
    const Graph<> model = bound(onnx::load(test.folder / "model.onnx"), all_);
    if (nodes_of(op_, model) == 0) throw_invalid("its model has no node of ", quote(op_.op_name()));
    std::size_t sets = 0;
    for (; std::filesystem::is_directory(test.folder / cat("test_data_set_", sets)); ++sets) {
      if (!runs_ || op_.decomposition.empty()) continue;
      const std::filesystem::path folder = test.folder / cat("test_data_set_", sets);
      const std::vector<Tensor> results = evaluate(model, read_inputs(model, folder));
      for (std::size_t k = 0; k < results.size(); ++k)
        require_result(results[k], {onnx::load_tensor(folder / cat("output_", k, ".pb")).tensor, true}, test,
                       model.outputs()[k].name);
      ++findings.checked_cases;
    }
    if (sets == 0) throw_invalid(quote(test.folder.string()), " has no folder test_data_set_0");
    findings.passed.push_back(cat(printable(test.name), ", with ", counted(sets, "data set"),
                                  runs_ && !op_.decomposition.empty() ? "" : ": only its types; it was not run"));
  }

  /// Of guesses that all fail, the one that came furthest tells most.
  void guess_seed() {
    OpTrial furthest;
    for (const OpSample& sample : guessed_samples(op_)) {
      OpTrial trial = try_sample(op_, sample, runs_);
      if (trial.stage == Stage::passed) {
        seeds_.push_back(sample);
        findings.passed.emplace_back("a node with guessed inputs");
        return;
      }
      if (furthest.reason.empty() || trial.stage > furthest.stage) furthest = std::move(trial);
      if (furthest.stage == Stage::contradicted) return findings.failures.push_back(furthest.reason);
    }
    const bool is_fault = furthest.stage != Stage::rejected && op_.tests.empty();
    (is_fault ? findings.failures : findings.notes)
        .push_back(cat(furthest.reason, R"(. No other guess of its inputs fits either; a case in "tests" tells them)"));
  }

  /// A value that the rules allow must be built for some seed.
  void build_listed_values() {
    for (const auto& attribute : op_.attributes) {
      for (const AttributeValue& choice : attribute.choices) {
        OpTrial furthest;
        for (const OpSample& seed : seeds_) {
          OpTrial trial = try_sample(op_, with_attribute(seed, {attribute.name, choice}), false);
          if (trial.stage > furthest.stage) furthest = std::move(trial);
        }
        if (furthest.stage != Stage::broken && furthest.stage != Stage::untyped) continue;
        findings.failures.push_back(cat("a listed value cannot be built ", furthest.reason,
                                        R"(. If it needs other inputs, say so in "constraints" or "tests")"));
      }
    }
  }

  /// A variation that the rules reject is none of the op's.
  void vary_seeds() {
    std::map<std::string, std::size_t> passed;
    std::map<std::string, std::pair<Stage, std::string>> faults;  // the first of each kind that came furthest
    for (const OpSample& seed : seeds_) {
      for (const OpSample& sample : variations_of(op_, seed)) {
        const OpTrial trial = try_sample(op_, sample, true);
        if (trial.stage == Stage::passed)
          ++passed[sample.kind];
        else if (trial.stage >= Stage::broken && trial.stage > faults[sample.kind].first)
          faults[sample.kind] = {trial.stage, trial.reason};
      }
    }
    Strings counts;
    for (const auto& [kind, count] : passed) counts.push_back(cat(kind, " (", count, ')'));
    if (!counts.empty()) findings.passed.push_back("variations: " + detail::join(counts));
    for (const auto& [kind, fault] : faults) {
      if (fault.first == Stage::contradicted)
        findings.failures.push_back(cat(kind, ": ", fault.second));
      else
        findings.notes.push_back(cat(kind, ": the constraints allow it, but the decomposition fails ", fault.second));
    }
  }

  const Description& op_;
  const OpDescriptions& all_;
  bool runs_;
  std::vector<OpSample> seeds_;
};

std::string verdict_on(const OpFindings& findings, bool runs) {
  if (!findings.failures.empty()) return "failed";
  return !runs ? "valid" : findings.checked_cases > 0 ? "verified" : "unchecked";
}

void print_findings(const Description& op, const OpFindings& findings, const std::string& verdict) {
  print(cat(printable(op.op_name()), " in ", op.place, ": ", verdict,
            verdict == "unchecked" ? "; no test case says what it must compute" : "", "\n"));
  Table rows;
  for (const std::string& line : findings.passed) rows.push_back({"passed", line});
  for (const std::string& line : findings.notes) rows.push_back({"note", line});
  for (const std::string& line : findings.failures) rows.push_back({"FAILED", line});
  print_table(rows);
}

}  // namespace

ExitStatus execute(const OpCheck& command) {
  const OpDescriptions all = load_descriptions(command.descriptions);
  const auto model =
      command.model.empty() ? std::nullopt : std::optional(bound(load_model(command.model, {}, command.caps), all));
  Json list = Json::array();
  bool has_failed = false;
  for (const auto& op : detail::Access::data(all)) {
    ProgressScope::begin(command.runs ? "test" : "check");
    ProgressScope::count({"ops", list.size(), detail::Access::data(all).size()});
    OpChecker checker(*op, all, command.runs);
    if (model) checker.check_in(*model);
    const OpFindings& findings = checker.findings;
    const std::string verdict = verdict_on(findings, command.runs);
    has_failed = has_failed || !findings.failures.empty();
    list.push_back({{"op", op->op_name()},
                    {"file", op->path.string()},
                    {"verdict", verdict},
                    {"passed", findings.passed},
                    {"notes", findings.notes},
                    {"failures", findings.failures}});
    if (!command.json) print_findings(*op, findings, verdict);
  }
  if (command.json) print_json({{"ops", list}});
  return !has_failed ? done : command.runs ? refused : bad_input;
}

}  // namespace opmap::command

// `opmap verify`

#include "opmap/verify/verify.hpp"

#include "checks.hpp"
#include "descriptions.hpp"
#include "jobs.hpp"
#include "sample_sets.hpp"

namespace opmap::command {

Compared verify_models(const Verify& command) {
  FilePlan plan;
  plan.reads_model(command.reference);
  plan.reads_model(command.result);
  plan.reads_descriptions(command.op_descriptions);
  plan_checks(plan, command.checks);
  plan_report(plan, command.checks);

  const Graph<> reference =
      load_bound(command.reference, command.op_descriptions, command.caps, command.reference_bytes);
  const Graph<> result = load_bound(command.result, command.op_descriptions, command.caps, command.result_bytes);
  ReportFile findings{.title = file_name(command.result) + " against " + file_name(command.reference)};
  const SampleSets samples = command.checks.inputs.empty()
                                 ? SampleSets()
                                 : read_sample_sets(reference, command.checks.inputs, command.checks.sets);
  findings.verification = verify(reference, result, verify_options(command.checks, samples.sets));
  if (!command.checks.report.empty()) findings.before = reference, findings.after = result;
  return {std::move(findings), std::move(plan)};
}

ExitStatus execute(const Verify& command) {
  const auto [findings, plan] = verify_models(command);
  publish(findings, command.checks, plan, "", command.json);
  return done;
}

}  // namespace opmap::command

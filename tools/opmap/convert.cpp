// `opmap convert`

#include <utility>

#include "checks.hpp"
#include "conversion.hpp"
#include "jobs.hpp"
#include "litert.hpp"
#include "opmap/core/progress.hpp"
#include "opmap/onnx.hpp"
#include "opmap/verify/verify.hpp"
#include "parts.hpp"
#include "sample_sets.hpp"

namespace opmap::command {
namespace {

/// Without a file to write, a target with LiteRT's ops says so.
bool is_for_tflite(const Convert& command, const Profile& target) {
  return command.out.empty() ? has_litert_ops(target) : is_tflite(command.out);
}

/// A narrowed model is held to the inputs that it was made for.
Outcome convert_and_check(const Graph<>& source, const Profile& target, const Convert& command, ReportFile& findings) {
  const Checks& checks = command.checks;
  std::optional<Outcome> whole;
  const auto convert_one = [&](Graph<> graph, const ConvertOptions& options) {
    Outcome outcome = convert_with(std::move(graph), target, command.source, options);
    if (!whole) whole = outcome;
    return outcome.graph;
  };
  SampleSets samples;
  const ConvertOptions conversion = options_for(source, command.source, &samples);
  if (!checks.inputs.empty()) samples = read_sample_sets(source, command.source, checks.inputs, checks.sets);
  const VerifyOptions options = verify_options(checks, samples.sets);
  try {
    findings.verification = verify_conversion(source, convert_one, conversion, options);
    const bool has_run_saved_form = static_cast<bool>(options.result.run);
    if (findings.verification && *findings.verification && !has_run_saved_form && !is_for_tflite(command, target))
      findings.verification->fault = verify_saved_form(*whole->graph, opset_of(whole->report), options).fault;
  } catch (const Error& error) {
    if (!whole) throw;
    throw error.within("the result cannot be verified, so it is not written");
  }
  return std::move(*whole);
}

FilePlan plan_files(const Convert& command) {
  FilePlan plan;
  plan.reads_model(command.source.model);
  plan.reads_target(command.target);
  plan.reads_descriptions(command.source.op_descriptions);
  plan.reads_samples(command.source.precision.calibration);
  plan_checks(plan, command.checks);
  if (!command.parts.empty()) plan.writes(parts_folder(command.parts));
  if (!command.out.empty()) plan.writes(command.out, command.source.model);
  plan_report(plan, command.checks);
  return plan;
}

void note_data_files(const std::filesystem::path& out) {
  for (const std::filesystem::path& data : detail::wire::data_files_of(out)) {
    if (data.stem() == out.filename() || detail::wire::is_scratch(data)) continue;  // Another save may be under way.
    print(detail::cat("note: the weights are in ", detail::quote(data.string()), ", since ",
                      detail::quote(out.string() + ".data"), " may belong to another model\n"),
          stderr);
  }
}

void require_no_host(const std::vector<Part<AnyOp>>& parts) {
  if (lists::all_of(parts, [](const auto& part) { return part.device; })) return;
  throw_unsupported(show_parts(parts), "a .tflite file cannot hold the host's nodes; with -o WHOLE.onnx ",
                    "--target litert --parts DIR, each of the device's parts becomes one");
}

/// A .tflite file cannot hold a host's nodes, so --fallback alone would not do.
void offer_parts(std::vector<Report::Remedy>& remedies, bool implies_litert) {
  for (Report::Remedy& remedy : remedies) {
    if (remedy.options != "--fallback") continue;
    remedy.text = "A .tflite file cannot hold nodes for a host. For a folder of parts, name an .onnx output and add:";
    remedy.options = detail::cat(implies_litert ? "--target litert " : "", "--fallback --parts DIR");
  }
}

std::string explain_refusal(const Report& report) {
  std::string text = detail::show_refusals(report);
  for (const std::string& warning : report.warnings) text += "\nwarning: " + warning;
  return text;
}

/// The same decoder for `--prompt-length` tokens at once. Samples fit only the graph of a step.
Graph<> convert_prompt_graph(Convert command, const Profile& target) {
  command.source.tokens = *command.prompt_length;
  command.checks.inputs.clear();
  ReportFile findings;
  const Graph<> source = load(command.source);
  const Outcome outcome = command.verify ? convert_and_check(source, target, command, findings)
                                         : convert_for(source, target, command.source);
  if (!outcome.graph) throw_unsupported("for the prompt, ", detail::show_refusals(outcome.report));
  if (findings.verification && findings.verification->fault)
    throw_unsupported("for the prompt, ", detail::show_fault(*findings.verification->fault));
  return *outcome.graph;
}

}  // namespace

Converted convert_model(Convert command) {
  Converted made{.findings = {.title = file_name(command.source.model)}, .plan = plan_files(command)};
  const bool implies_litert = command.target.empty() && is_tflite(command.out);
  const Profile target = target_for(implies_litert ? "litert" : command.target, command.source);
  const bool is_for_litert = is_for_tflite(command, target);
  if (command.prompt_length && (!is_for_litert || !command.source.precision.calibration.empty()))
    throw_invalid("--prompt-length makes a second signature, so it needs a .tflite file, and takes no --calibration");
  if (command.checks.engine == "litert" && (!has_litert_ops(target) || command.source.fallback))
    throw_invalid(
        "the engine litert runs only results for the target litert or one that extends it, without --fallback");
  if (is_for_litert) made.extras.integer_ends = take_integer_ends(command.source);

  Graph<> source = load(command.source);
  ReportFile& findings = made.findings;
  if (!command.checks.report.empty()) findings.before = source;
  Outcome outcome = command.verify ? convert_and_check(source, target, command, findings)
                                   : convert_for(std::move(source), target, command.source);
  if (is_tflite(command.out)) offer_parts(outcome.report.remedies, implies_litert);
  const Report& report = findings.conversion.emplace(std::move(outcome.report));
  findings.after = std::move(outcome.graph);
  made.parts = std::move(outcome.parts);
  if (findings.before) {
    for (const Part<AnyOp>& part : made.parts) findings.parts.push_back(part.graph);
  }

  if (!findings.after) made.refusal = explain_refusal(report);
  if (findings.after && is_tflite(command.out)) require_no_host(made.parts);
  if (made.is_right() && command.prompt_length) made.extras.prompt = convert_prompt_graph(command, target);
  if (made.is_right() && !command.parts.empty()) {
    ProgressScope::begin("write");
    save_parts(made.parts, command.parts, report);
  }
  return made;
}

void require_onnx_form(const Converted& converted) {
  if (converted.extras.prompt || !converted.extras.integer_ends.empty())
    throw_invalid("the result has quantized ends or a second signature, which only a .tflite file can hold");
}

void save_result(const Converted& converted, const std::filesystem::path& out) {
  ProgressScope::begin("write");
  const ReportFile& findings = converted.findings;
  if (!is_tflite(out)) {
    require_onnx_form(converted);
    return save_graph(*findings.after, out, *findings.conversion);
  }
  require_no_host(converted.parts);
  save_tflite(*findings.after, out, *findings.conversion, converted.extras);
}

ExitStatus execute(const Convert& command) {
  if (command.out.empty()) throw_invalid("-o names no file");
  Converted made = convert_model(command);
  const Report& report = *made.findings.conversion;
  const bool has_result = made.findings.after.has_value();
  if (made.is_right()) save_result(made, command.out);
  if (made.is_right() && !is_tflite(command.out)) note_data_files(command.out);
  if (has_result && !command.json) print(detail::show_changes(report) + show_parts(made.parts));
  if (!made.parts.empty() && !command.json) print(detail::show_device_share(report) + "\n");
  if (has_result) print(detail::show_caveats(report), stderr);
  const std::string default_case = std::filesystem::path(command.out).replace_extension(".case").string();
  publish(made.findings, command.checks, made.plan, default_case, command.json);
  if (!has_result) throw_unsupported(made.refusal);
  // The process ends now, which frees a graph much faster than its destructor.
  [[maybe_unused]] static const Converted* volatile const kept = new Converted(std::move(made));
  return done;
}

}  // namespace opmap::command

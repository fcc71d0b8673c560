// `opmap convert`

#include <set>
#include <utility>

#include "checks.hpp"
#include "conversion.hpp"
#include "litert.hpp"
#include "opmap/onnx.hpp"
#include "opmap/ops/detail/file/bind.hpp"
#include "opmap/ops/detail/file/export.hpp"
#include "opmap/ops/detail/file/import.hpp"
#include "opmap/verify/verify.hpp"
#include "parts.hpp"
#include "sample_sets.hpp"

namespace opmap::command {
namespace {

/// Saving spells each node anew for the file's opset, so what will be in the file is held against the result too.
std::optional<Verification::Fault> fault_in_saving(const Graph<>& result, std::optional<int> opset,
                                                   VerifyOptions options) {
  const detail::Module& module = detail::module_of(result);
  const auto saved = detail::import_model(detail::export_model(module, opset), result.caps());
  std::set<const detail::OpDescriptor*> descriptors;
  detail::for_each_store(module.main, [&](const detail::Store& store) {
    for (const detail::NodeId id : store.node_ids()) descriptors.insert(store.node(id).descriptor);
  });
  // An op that is saved with a function runs as that, as it would in another runtime.
  std::erase_if(descriptors, [&](const detail::OpDescriptor* descriptor) {
    const auto is_its = [&](const detail::FileFunction& function) {
      return function.domain == descriptor->schema->domain;
    };
    return descriptor->schema->standard_index >= 0 || std::ranges::any_of(saved->file->functions, is_its);
  });
  saved->context.references = module.context.references;
  saved->context.folding = module.context.folding;
  saved->context.index_dtype = module.context.index_dtype;
  detail::bind(*saved, std::vector(descriptors.begin(), descriptors.end()));
  options = {.inputs = std::move(options.inputs), .single_ops = false, .progress = std::move(options.progress)};
  std::optional<Verification::Fault> fault = verify(result, Graph<>(saved), options).fault;
  if (fault)
    fault->detail += detail::cat("\n  the conversion is right, but not as it is spelled for opset ", saved->opset);
  return fault;
}

/// A narrowed model is held to the inputs that it was made for.
Outcome convert_and_check(const Graph<>& source, const Profile& target, const Convert& command, ReportFile& findings) {
  Checks checks = command.checks;
  if (checks.inputs.empty()) checks.inputs = command.source.precision.calibration;
  std::optional<Outcome> whole;
  const auto convert_one = [&](Graph<> graph, const ConvertOptions& options) {
    Outcome outcome = convert_with(std::move(graph), target, command.source, options);
    if (!whole) whole = outcome;
    return outcome.graph;
  };
  const ConvertOptions conversion = options_for(source, command.source);
  const SampleSets samples =
      checks.inputs.empty() ? SampleSets() : read_sample_sets(source, command.source, checks.inputs);
  const VerifyOptions options = verify_options(checks, samples.sets);
  try {
    findings.verification = verify_conversion(source, convert_one, conversion, options);
    if (findings.verification && !findings.verification->fault && !is_tflite(command.out))
      findings.verification->fault = fault_in_saving(*whole->graph, opset_of(whole->report), options);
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
  plan.writes(command.out, command.source.model);
  plan_report(plan, command.checks);
  return plan;
}

void save_result(const Graph<>& graph, const std::filesystem::path& out, const Report& report,
                 const TfliteExtras& extras) {
  if (is_tflite(out)) return save_tflite(graph, out, report, extras);
  save_graph(graph, out, report);
  for (const std::filesystem::path& data : detail::wire::data_files_of(out)) {
    if (data.stem() == out.filename() || detail::wire::is_scratch(data)) continue;  // Another save may be under way.
    print(detail::cat("note: the weights are in ", detail::quote(data.string()), ", since ",
                      detail::quote(out.string() + ".data"), " may belong to another model\n"),
          stderr);
  }
}

/// The refused nodes, and then what would help. Only now is it worth the time to weigh the assumptions.
std::string explain_refusal(const Report& report, const Profile& target, Source source) {
  const bool is_weighed = std::exchange(source.weighs_assumptions, true);
  Strings lines = detail::joined(Strings{detail::show_refusals(report)}, report.warnings);
  for (const Report::Gain& gain : is_weighed ? report.gains : convert_for(load(source), target, source).report.gains) {
    if (gain.converts) lines.push_back(detail::show_gain(gain));
  }
  return detail::join(lines, "\n");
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

ExitStatus execute(const Convert& given) {
  Convert command = given;
  const FilePlan plan = plan_files(command);
  if (command.prompt_length && (!is_tflite(command.out) || !command.source.precision.calibration.empty()))
    throw_invalid("--prompt-length makes a second signature, so it needs a .tflite file, and takes no --calibration");
  TfliteExtras extras;
  if (is_tflite(command.out)) extras.integer_ends = take_integer_ends(command.source);
  const bool implies_litert = command.target.empty() && is_tflite(command.out);
  const Profile target = target_for(implies_litert ? "litert" : command.target, command.source);
  Graph<> source = load(command.source);
  ReportFile findings{.title = file_name(command.source.model)};
  if (!command.checks.report.empty()) findings.before = source;
  auto [graph, made_report, parts] = command.verify ? convert_and_check(source, target, command, findings)
                                                    : convert_for(std::move(source), target, command.source);
  const Report& report = findings.conversion.emplace(std::move(made_report));
  findings.after = graph;

  const bool is_wrong = findings.verification && findings.verification->fault;
  if (graph && is_tflite(command.out) && lists::any_of(parts, [](const auto& part) { return !part.device; })) {
    throw_unsupported(show_parts(parts), "a .tflite file cannot hold the host's nodes; with -o WHOLE.onnx ",
                      "--target litert --parts DIR, each of the device's parts becomes one");
  }
  if (graph && !is_wrong && command.prompt_length) extras.prompt = convert_prompt_graph(command, target);
  if (graph && !is_wrong && !command.parts.empty()) save_parts(parts, command.parts, report);
  if (graph && !is_wrong) save_result(*graph, command.out, report, extras);
  if (graph && !command.json) print(detail::show_changes(report) + show_parts(parts));
  if (!parts.empty() && !command.json) print(detail::show_device_share(report) + "\n");
  if (graph) print(detail::show_caveats(report), stderr);
  const std::string default_case = std::filesystem::path(command.out).replace_extension(".case").string();
  publish(findings, command.checks, plan, default_case, command.json);
  if (!graph) throw_unsupported(explain_refusal(report, target, command.source));
  // The process ends now, which frees a graph much faster than its destructor.
  [[maybe_unused]] static const ReportFile* volatile const kept = new ReportFile(std::move(findings));
  return done;
}

}  // namespace opmap::command

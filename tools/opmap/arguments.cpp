// From the words of a command line to a Command.

#include <algorithm>
#include <csignal>
#include <exception>

#include <CLI/CLI.hpp>

#include "caps.hpp"
#include "checks.hpp"
#include "commands.hpp"
#include "failure.hpp"
#include "opmap/core/error.hpp"
#include "opmap/core/progress.hpp"
#include "opmap/version.hpp"
#include "output.hpp"

namespace opmap::command {
namespace {

/// An option that may be given several times, with one value each time.
void add_repeatable(CLI::App& app, const char* name, std::vector<std::string>& values, const char* form,
                    const char* help) {
  // Of a list, CLI11 would split a value in brackets, which may be a name.
  const auto add = [&values](const std::string& value) { values.push_back(value); };
  app.add_option_function<std::string>(name, add, help)->trigger_on_parse()->type_name(form);
}

void add_descriptions(CLI::App& app, std::vector<std::string>& paths) {
  add_repeatable(app, "--ops", paths, "FILE|DIR", "Descriptions of custom ops");
}

void add_source(CLI::App& app, Source& source) {
  app.add_option("MODEL", source.model, "An ONNX file")->required();
  app.add_option_function<int>(
         "--opset", [&](int opset) { source.opset = opset; }, "The result's opset; by default the model's own")
      ->take_last();  // A refusal's options may follow the user's.
  add_repeatable(app, "--dim", source.dims, "NAME=EXPRESSION",
                 "Fix a dimension of the inputs: batch=1, or total=past+seq");
  add_repeatable(app, "--dim-range", source.dim_ranges, "NAME=LO:HI",
                 "Vouch for the range of a dimension of the inputs: batch=1:64, or past=:4096");
  add_repeatable(app, "--input-shape", source.input_shapes, "NAME=1,3,224,224", "Fix or change the shape of an input");
  add_repeatable(app, "--input-range", source.input_ranges, "NAME=LO:HI",
                 "Vouch for the range of an input's elements: positions=0:2047");
  add_repeatable(app, "--input-value", source.input_values, "NAME=NUMBER[,...]", "Make an input this constant");
  add_repeatable(app, "--io-type", source.io_types, "NAME=DTYPE",
                 "Give an input or output another dtype: input_ids=int32");
  app.add_flag("--fallback", source.fallback, "Leave what the target cannot take as standard ops, for a host");
  add_repeatable(app, "--on-host", source.host_nodes, "NODE",
                 "With --fallback, leave this node to the host; * and ? are wildcards");
  app.add_flag("--freeze-initializers", source.freezes_initializers, "Make the inputs that have a default constants");
  app.add_option("--cache-length", source.cache_length, "Give a decoder a cache of so many tokens, and static shapes")
      ->type_name("N");
  add_repeatable(app, "--output", source.outputs, "VALUE", "Cut the model: these values become its outputs");
  app.add_flag("--no-simplify", source.no_simplify, "Change only what the target needs");
  add_repeatable(app, "--skip-rule", source.skipped_rules, "NAME", "Do not apply this rule");
  add_repeatable(app, "--allow", source.allowed_rules, "RULE", "Apply this approximate rule");
  add_repeatable(app, "--assume", source.assumptions, "NAME|all",
                 "Let rules take this for granted; `opmap inspect` says what each would gain");
  add_repeatable(app, "--explain", source.explained_rules, "RULE",
                 "Say where this rule came nearest to firing, and why it did not");
  app.add_option_function<std::size_t>(
         "--stop-after", [&](std::size_t count) { source.stop_after = count; },
         "Make only so many simplifications and fusions")
      ->check(CLI::NonNegativeNumber)
      ->type_name("N");
  add_descriptions(app, source.op_descriptions);
  add_caps(app, source.caps);
  app.add_option("--layout", source.layout.name, "Run convolutions and their neighbours in this layout")
      ->type_name("nhwc|nc1hwc0");
  add_repeatable(app, "--io-layout", source.layout.io, "[NAME=]LAYOUT",
                 "Give this layout to one input or output, or to all of its rank");
  app.add_option("--precision", source.precision.name, "Compute in this precision")
      ->take_last()
      ->type_name("fp16|bf16|int8|int8+fp16|w8|w4");
  app.add_option("--calibration", source.precision.calibration, "Sample inputs, in the model's own dtypes and layouts")
      ->type_name("DIR|FILE.npy|FILE.npz");
  add_repeatable(app, "--keep-precision", source.precision.kept_nodes, "NODE",
                 "Keep this node in f32; * and ? are wildcards");
  app.add_option("--percentile", source.precision.percentile,
                 "Clip int8 ranges here; by default where their error is least")
      ->type_name("P");
  app.add_option("--max-error", source.precision.max_error,
                 "Keep layers wide until the outputs' error is below this; by default, fail above 0.5")
      ->type_name("E");
}

/// Returns the options that only a verification takes.
std::vector<CLI::Option*> add_checks(CLI::App& app, Checks& checks) {
  app.add_option("--report", checks.report, "Write a report, as a page or as data")->type_name("FILE.html|FILE.json");
  const auto add_bound = [&](const char* name, std::optional<double>& bound, const char* help) {
    return app.add_option(name, bound, help)->check(CLI::NonNegativeNumber)->type_name("E");
  };
  return {
      app.add_option("--inputs", checks.inputs, "Sample inputs, as for --calibration; by default they are generated")
          ->type_name("DIR|FILE.npy|FILE.npz"),
      add_bound("--max-abs-error", checks.max_absolute, "A bound on each layer's largest absolute error"),
      add_bound("--max-rel-error", checks.max_relative, "On its largest error relative to the tensor's scale"),
      add_bound("--max-mean-error", checks.max_mean, "On its mean relative error"),
      app.add_option("--min-cosine", checks.min_cosine, "On its cosine similarity")
          ->check(CLI::Range(-1.0, 1.0))
          ->type_name("C"),
      app.add_option("--max-slowdown", checks.max_slowdown, "Time both models, and fail past this")
          ->type_name("PERCENT"),
      app.add_option("--engine", checks.engine, "Run the result there; only the command of the Python package can")
          ->type_name("onnxruntime|litert"),
      app.add_option("--case", checks.case_folder, "The folder for the minimal case of a fault")->type_name("DIR")};
}

enum class Caller : std::uint8_t { shell, program };

/// Absent if it has only printed help. For a shell, it prints a `misuse` too, and then gives no command either.
std::optional<Command> parse(std::vector<std::string> words, Caller caller, std::optional<std::string>& misuse) {
  CLI::App app("Rewrites neural-network graphs onto the operators that an engine has.", "opmap");
  app.require_subcommand(1);
  app.set_version_flag("--version", OPMAP_VERSION);
  const char* const json_help = "Report as JSON";
  const char* const target_help = "One that `opmap targets` lists, or a JSON profile; by default onnx";

  Convert convert;
  CLI::App& converting = *app.add_subcommand("convert", "Simplify a model and lower it onto a target");
  add_source(converting, convert.source);
  converting.add_option("-o", convert.out, "The file to write. A .tflite file implies --target litert")
      ->required(caller == Caller::shell)
      ->type_name("OUT");
  converting.add_option("--target", convert.target, target_help)->type_name("NAME|FILE");
  converting.add_option("--parts", convert.parts, "Also save each device and host part as a model")
      ->type_name("DIR")
      ->needs("--fallback");
  converting.add_option("--prompt-length", convert.prompt_length, "Add a signature that takes so many tokens at once")
      ->type_name("N")
      ->needs("--cache-length");
  CLI::Option* verifies = converting.add_flag(
      "--verify", convert.verify,
      "Hold the result against the model; if it is wrong, blame a rule and write a minimal case instead");
  for (CLI::Option* option : add_checks(converting, convert.checks)) option->needs(verifies);
  converting.add_flag("--json", convert.json, json_help);

  Inspect inspect;
  CLI::App& inspecting = *app.add_subcommand("inspect", "A dry run: what a target supports, how, or why not");
  add_source(inspecting, inspect.source);
  add_repeatable(inspecting, "--target", inspect.targets, "NAME|FILE", target_help);
  inspecting.add_flag("--json", inspect.json, json_help);

  Targets targets;
  CLI::App& listing = *app.add_subcommand("targets", "List the targets, or print one's support table");
  listing.add_option("NAME", targets.name, "A target, or a JSON profile");
  add_descriptions(listing, targets.op_descriptions);
  listing.add_flag("--json", targets.json, json_help);

  Run run;
  CLI::App& running = *app.add_subcommand("run", "Run a model with the reference evaluator");
  running.add_option("MODEL", run.model, "An ONNX file")->required();
  running.add_option("--inputs", run.inputs, "A folder of input_K.pb or NAME.npy; by default inputs are generated")
      ->type_name("DIR");
  running.add_option("-o", run.out, "The folder for output_K.pb")->type_name("DIR");
  add_descriptions(running, run.op_descriptions);
  add_caps(running, run.caps);
  running.add_flag("--profile", run.profile, "Report the time of each op type and node");
  running.add_flag("--json", run.json, json_help);

  Verify verify;
  CLI::App& verifying = *app.add_subcommand("verify", "Compare two models layer by layer");
  verifying.add_option("A", verify.reference, "The reference")->required();
  verifying.add_option("B", verify.result, "The model to check")->required();
  add_checks(verifying, verify.checks);
  add_descriptions(verifying, verify.op_descriptions);
  add_caps(verifying, verify.caps);
  verifying.add_flag("--json", verify.json, json_help);

  Extract extract;
  CLI::App& extracting = *app.add_subcommand("extract", "Write a node or a slice of a model as a test case");
  extracting.add_option("MODEL", extract.model, "An ONNX file")->required();
  CLI::Option* node =
      extracting.add_option("--node", extract.node, "A node, by its name or its output's")->type_name("NAME");
  extracting.add_option("--from", extract.from, "The values at which a slice starts; by default the inputs")
      ->type_name("VALUE")
      ->excludes(node);
  extracting.add_option("--to", extract.to, "The values at which it ends")->type_name("VALUE")->excludes(node);
  extracting.add_option("--inputs", extract.inputs, "The whole model's inputs; by default they are generated")
      ->type_name("DIR");
  extracting.add_option("-o", extract.out, "The folder to write")->required()->type_name("DIR");
  add_descriptions(extracting, extract.op_descriptions);
  add_caps(extracting, extract.caps);
  extracting.add_flag("--ascend", extract.ascend, "Also write the node as an ATC single-op file")->needs(node);
  extracting.add_flag("--json", extract.json, json_help);

  CLI::App& describing = *app.add_subcommand("op", "Write, check and test descriptions of custom ops");
  describing.require_subcommand(1);

  OpNew op_new;
  CLI::App& drafting = *describing.add_subcommand("new", "Write a first description of each unknown op of a model");
  drafting.add_option("MODEL", op_new.model, "An ONNX file")->required();
  drafting.add_option("-o", op_new.out, "The folder to write to; by default ops")->type_name("DIR");
  add_descriptions(drafting, op_new.op_descriptions);
  add_caps(drafting, op_new.caps);
  drafting.add_flag("--json", op_new.json, json_help);

  OpCheck op_check;
  CLI::App& checking = *describing.add_subcommand("check", "Validate descriptions, without running anything");
  CLI::App& testing =
      *describing.add_subcommand("test", "Run the test cases, and hold shape rules against real results");
  for (CLI::App* each : {&checking, &testing}) {
    each->add_option("DESCRIPTIONS", op_check.descriptions, "Files, or folders of them")->required();
    each->add_option("--model", op_check.model, "Also try them on this model's nodes")->type_name("MODEL");
    add_caps(*each, op_check.caps);
    each->add_flag("--json", op_check.json, json_help);
  }

  OpImport op_import;
  CLI::App& importing = *describing.add_subcommand("import", "Read msopgen prototypes or an ATC single-op file");
  importing.add_option("FILE", op_import.file, "Ascend's JSON file")->required();
  importing.add_option("-o", op_import.out, "The folder for descriptions and cases")->required()->type_name("DIR");
  importing.add_option("--domain", op_import.domain, "The ops' domain; by default ascend")->type_name("NAME");
  importing.add_flag("--json", op_import.json, json_help);

  try {
    std::ranges::reverse(words);
    app.parse(words);
  } catch (const CLI::ParseError& error) {
    if (caller == Caller::shell && app.exit(error) == 0) return std::nullopt;
    misuse = error.what();
  }
  for (const CLI::App* each : {&converting, &verifying}) {
    for (const std::string& report : each->get_option("--report")->results()) remove_old_report(report);
  }
  if (misuse && caller == Caller::program) throw_invalid(detail::printable(*misuse));
  if (misuse) return std::nullopt;
  inspect.source.weighs_assumptions = true;
  convert.source.weighs_assumptions = convert.json || !convert.checks.report.empty();
  op_check.runs = testing.parsed();
  if (verifying.parsed()) return verify;
  if (extracting.parsed()) return extract;
  if (checking.parsed() || testing.parsed()) return op_check;
  if (drafting.parsed()) return op_new;
  if (importing.parsed()) return op_import;
  if (listing.parsed()) return targets;
  if (inspecting.parsed()) return inspect;
  if (running.parsed()) return run;
  return convert;
}

/// It must be known even of words that cannot be parsed.
bool asks_for_json(const std::vector<std::string>& words) {
  const auto last_option = std::ranges::find(words, "--");
  return std::find(words.begin(), last_option, "--json") != last_option;
}

ExitStatus execute_with_engines(Command& command, const FindEngines& find_engines) {
  const ProgressLine progress;
  const auto execute_one = [&](auto& each) {
    if constexpr (requires { each.checks; }) {
      Checks& checks = each.checks;
      if (!checks.engine.empty() && !find_engines)
        throw_invalid("this command has no engines; the one that the Python package installs takes --engine");
      if (!checks.engine.empty()) checks.engines = find_engines(checks.engine);
    }
    return execute(each);
  };
  return std::visit(execute_one, command);
}

}  // namespace

Command parse_call(const std::vector<std::string>& words) {
  std::optional<std::string> unused;
  return *parse(words, Caller::program, unused);
}

ExitStatus run_command(const std::vector<std::string>& words, const FindEngines& find_engines) {
  std::signal(SIGXFSZ, SIG_IGN);  // A file size limit is then an error that can be told.
  pending_output = {};
  bool wants_json = asks_for_json(words);
  try {
    std::optional<std::string> misuse;
    std::optional<Command> command = parse(words, Caller::shell, misuse);
    if (misuse) return end_with({"usage", detail::printable(*misuse)}, wants_json);
    if (command) wants_json = std::visit([](const auto& each) { return each.json; }, *command);
    const ExitStatus status = command ? execute_with_engines(*command, find_engines) : done;
    print(pending_output.json);
    wants_json = false;  // There is only ever one object.
    finish_printing();
    return status;
  } catch (const Cancelled&) {
    throw;
  } catch (const std::exception&) {
    return end_with(tell_of_exception(), wants_json);
  }
}

}  // namespace opmap::command

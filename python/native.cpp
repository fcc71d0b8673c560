// opmap._native: the command's jobs, on its own words and with data in memory. Texts cross as bytes.

#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "callbacks.hpp"
#include "checks.hpp"
#include "opmap/version.hpp"

namespace opmap::python {
namespace {

using namespace command;

std::vector<std::string> words_in(nb::handle words) {
  std::vector<std::string> all;
  for (const nb::handle word : words) all.emplace_back(view_of(word));
  return all;
}

template <class Job>
Job parse_job(nb::handle words) {
  return std::get<Job>(parse_call(words_in(words)));
}

ModelBytes model_in(nb::handle bytes) {
  return bytes.is_none() ? ModelBytes() : ModelBytes{view_of(bytes), owner_of(bytes)};
}

std::optional<GivenSets> sets_in(nb::handle sets) {
  if (sets.is_none()) return std::nullopt;
  GivenSets all;
  for (const nb::handle set : sets) all.push_back(named_tensors_in(set));
  return all;
}

void hand_over(nb::handle given, Call& call, Source& source) {
  source.bytes = model_in(given.attr("models")[0]);
  source.precision.sets = sets_in(given.attr("calibration"));
  if (!given.attr("metric").is_none()) source.precision.metric = call.metric();
}

void hand_over(nb::handle given, Checks& checks) { checks.sets = sets_in(given.attr("inputs")); }

void open_engine(Call& call, Checks& checks) {
  if (!checks.engine.empty()) checks.engines = call.engines(checks.engine);
}

/// What a conversion or a comparison has found.
struct Findings {
  std::string json;
  std::string fault;

  Findings(const ReportFile& findings, const Checks& checks, const FilePlan& plan)
      : json(to_json(findings)), fault(explain_fault(findings, checks.case_folder, plan)) {
    warn_of_cost(findings);
    write_report(findings, checks);
  }
};

class Result {
 public:
  Result(Converted converted, std::string source) : converted_(std::move(converted)), source_(std::move(source)) {}

  [[nodiscard]] const Converted& converted() const { return converted_; }

  [[nodiscard]] nb::bytes model() const {
    std::string bytes;
    {
      const nb::gil_scoped_release no_gil;
      require_onnx_form(converted_);
      bytes = onnx::to_bytes(*converted_.findings.after, opset_of(*converted_.findings.conversion));
    }
    return as_bytes(bytes);
  }

  void save(const nb::bytes& path) const {
    const std::string out(view_of(path));
    const nb::gil_scoped_release no_gil;
    FilePlan(converted_.plan).writes(out, source_);
    save_result(converted_, out);
  }

 private:
  Converted converted_;
  std::string source_;
};

nb::tuple convert_job(nb::handle words, nb::handle given) {
  Call call(given);
  auto job = parse_job<Convert>(words);
  hand_over(given, call, job.source);
  hand_over(given, job.checks);
  auto [result, findings] = call.run([&] {
    open_engine(call, job.checks);
    Converted made = convert_model(job);
    Findings found(made.findings, job.checks, made.plan);
    return std::pair(Result(std::move(made), job.source.model), std::move(found));
  });
  const nb::bytes refusal = as_bytes(result.converted().refusal);
  return nb::make_tuple(std::move(result), as_bytes(findings.json), refusal, as_bytes(findings.fault));
}

nb::tuple verify_job(nb::handle words, nb::handle given) {
  Call call(given);
  auto job = parse_job<Verify>(words);
  job.reference_bytes = model_in(given.attr("models")[0]);
  job.result_bytes = model_in(given.attr("models")[1]);
  hand_over(given, job.checks);
  const Findings found = call.run([&] {
    open_engine(call, job.checks);
    const auto [findings, plan] = verify_models(job);
    return Findings(findings, job.checks, plan);
  });
  return nb::make_tuple(as_bytes(found.json), as_bytes(found.fault));
}

nb::bytes inspect_job(nb::handle words, nb::handle given) {
  Call call(given);
  auto job = parse_job<Inspect>(words);
  hand_over(given, call, job.source);
  return as_bytes(call.run([&] { return dump_versioned(inspect_model(job)); }));
}

nb::list run_job(nb::handle words, nb::handle given) {
  auto job = parse_job<Run>(words);
  job.bytes = model_in(given.attr("models")[0]);
  if (const std::optional<GivenSets> sets = sets_in(given.attr("inputs"))) job.set = sets->at(0);
  nb::list protos;
  for (const auto& [name, tensor] : Call(given).run([&] { return run_model(job); }))
    protos.append(as_bytes(detail::tensor_bytes({.name = name, .tensor = tensor})));
  return protos;
}

int command_job(nb::handle words, nb::handle given) {
  Call call(given);
  const std::vector<std::string> all = words_in(words);
  const nb::gil_scoped_release no_gil;
  return call.interruptibly(
      [&] { return run_command(all, [&](const std::string& name) { return call.engines(name); }); });
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const char* const kind = error.kind() == Error::Kind::invalid ? "InvalidError" : "UnsupportedError";
    const nb::object type = nb::module_::import_("opmap._errors").attr(kind);
    PyErr_SetObject(type.ptr(), as_bytes(error.what()).attr("decode")("utf-8", "replace").ptr());
  }
}

}  // namespace
}  // namespace opmap::python

NB_MODULE(_native, module) {  // NOLINT
  using namespace opmap::python;
  nb::register_exception_translator(&translate);
  nb::class_<Result>(module, "Result").def("model", &Result::model).def("save", &Result::save);
  module.def("convert", &convert_job).def("verify", &verify_job).def("inspect", &inspect_job).def("run", &run_job);
  module.def("command", &command_job);
  module.attr("version") = OPMAP_VERSION;
}

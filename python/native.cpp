// opmap._native: the command's jobs, on its own words and with data in memory. Texts cross as bytes.

#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "callbacks.hpp"
#include "checks.hpp"
#include "data_files.hpp"
#include "opmap/ops/detail/file/export.hpp"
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

/// From a `SplitModel` of _models.py, or from None for a file.
ModelBytes model_in(nb::handle split) {
  if (split.is_none()) return {};
  const nb::object skeleton = split.attr("skeleton");
  onnx::FilesInMemory weights;
  for (const auto& [location, bytes] : nb::cast<nb::dict>(split.attr("weights")))
    weights.emplace(nb::cast<nb::str>(location).c_str(), onnx::BytesInMemory{view_of(bytes), owner_of(bytes)});
  return {view_of(skeleton), owner_of(skeleton), std::move(weights)};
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

/// The elements of an initializer, which cross apart from the model, since protobuf would copy them several times.
struct Weight {
  std::size_t index;
  Tensor tensor;

  [[nodiscard]] nb::list dims() const {
    nb::list sizes;
    for (const std::int64_t size : tensor.shape()) sizes.append(size);
    return sizes;
  }

  [[nodiscard]] nb::bytes raw_data() const {
    const auto size = static_cast<Py_ssize_t>(tensor.byte_size());
    auto bytes = nb::steal<nb::bytes>(PyBytes_FromStringAndSize(nullptr, size));
    if (!bytes.is_valid()) throw nb::python_error();
    const std::span elements(PyBytes_AsString(bytes.ptr()), tensor.byte_size());
    {
      const nb::gil_scoped_release no_gil;
      tensor.read_bytes(0, std::as_writable_bytes(elements));
    }
    return bytes;
  }
};

/// Leaves empty tensors in their places.
std::vector<Weight> take_weights(detail::FileGraph& graph) {
  constexpr std::size_t least_bytes = std::size_t{1} << 16U;
  std::vector<Weight> weights;
  for (std::size_t k = 0; k < graph.initializers.size(); ++k) {
    Tensor& tensor = graph.initializers[k].tensor;
    if (tensor.byte_size() >= least_bytes)
      weights.push_back({k, std::exchange(tensor, Tensor(tensor.dtype(), {0}, {}, {}))});
  }
  return weights;
}

class Result {
 public:
  explicit Result(const Convert& job)
      : source_(std::filesystem::absolute(job.source.model).string()),
        data_files_(source_),
        converted_(convert_model(job)) {}

  [[nodiscard]] const Converted& converted() const { return converted_; }

  /// The serialized model, and the weights that are left out of it.
  [[nodiscard]] nb::tuple model() const {
    std::vector<Weight> weights;
    std::string skeleton;
    {
      const nb::gil_scoped_release no_gil;
      require_onnx_form(converted_);
      data_files_.require_unchanged();
      const ReportFile& findings = converted_.findings;
      detail::FileModel file = detail::export_model(detail::module_of(*findings.after), opset_of(*findings.conversion));
      weights = take_weights(file.graph);
      skeleton = detail::model_bytes(file);
    }
    nb::list left_out;
    for (Weight& weight : weights) left_out.append(std::move(weight));
    return nb::make_tuple(as_bytes(skeleton), left_out);
  }

  void save(const nb::bytes& path) const {
    const std::string out(view_of(path));
    const nb::gil_scoped_release no_gil;
    data_files_.require_unchanged();
    FilePlan(converted_.plan).writes(out, source_);
    save_result(converted_, out);
  }

 private:
  std::string source_;
  DataFileStamps data_files_;
  Converted converted_;
};

nb::tuple convert_job(nb::handle words, nb::handle given) {
  Call call(given);
  auto job = parse_job<Convert>(words);
  hand_over(given, call, job.source);
  hand_over(given, job.checks);
  job.source.bytes.is_copied = true;
  auto [result, findings] = call.run([&] {
    open_engine(call, job.checks);
    Result made(job);
    Findings found(made.converted().findings, job.checks, made.converted().plan);
    return std::pair(std::move(made), std::move(found));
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
  nb::class_<Weight>(module, "Weight")
      .def_ro("index", &Weight::index)
      .def("dims", &Weight::dims)
      .def("raw_data", &Weight::raw_data);
  nb::class_<Result>(module, "Result").def("model", &Result::model).def("save", &Result::save);
  module.def("convert", &convert_job).def("verify", &verify_job).def("inspect", &inspect_job).def("run", &run_job);
  module.def("command", &command_job);
  module.attr("version") = OPMAP_VERSION;
}

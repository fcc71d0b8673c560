#pragma once

// How work that runs without the GIL calls back into Python.

#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <nanobind/nanobind.h>

#include "jobs.hpp"
#include "opmap/core/progress.hpp"
#include "opmap/onnx.hpp"
#include "opmap/onnx/detail/files.hpp"

namespace opmap::python {

namespace nb = nanobind;

inline std::string_view view_of(nb::handle bytes) {
  const auto own = nb::cast<nb::bytes>(bytes);
  return {own.c_str(), own.size()};
}

inline nb::bytes as_bytes(std::string_view text) { return nb::bytes(text.data(), text.size()); }

/// Keeps an object alive, and may be dropped without the GIL.
inline std::shared_ptr<const void> owner_of(nb::handle object) {
  return {object.inc_ref().ptr(), [](PyObject* held) {
            const nb::gil_scoped_acquire gil;
            nb::handle(held).dec_ref();
          }};
}

// Tensors cross as serialized TensorProtos, which hold every dtype and a name.

inline std::vector<onnx::NamedTensor> named_tensors_in(nb::handle protos) {
  std::vector<onnx::NamedTensor> tensors;
  for (const nb::handle proto : protos) {
    detail::FileTensor read = detail::read_tensor_bytes(view_of(proto), owner_of(proto));
    tensors.push_back({std::move(read.name), std::move(read.tensor)});
  }
  return tensors;
}

inline nb::list as_protos(const std::vector<Tensor>& tensors) {
  nb::list protos;
  for (const Tensor& tensor : tensors) protos.append(as_bytes(detail::tensor_bytes({.tensor = tensor})));
  return protos;
}

/// A slice may end in a value behind an unknown op. A runtime finds its type by itself.
inline std::string model_for_engine(const Graph<>& graph) {
  const auto module = std::make_shared<detail::Module>(detail::module_of(graph));
  for (detail::Terminal& output : module->main.output_terminals) {
    if (!output.encoded_type) output.encoded_type = std::make_shared<const std::string>();
  }
  return onnx::to_bytes(Graph<>(module));
}

/// One call from Python, with the functions that it has handed over: see `Hooks` in _call.py. What one of those raises
/// cancels the work, and is raised again at the end.
class Call {
 public:
  explicit Call(nb::handle hooks) : hooks_(hooks) {}

  /// Runs the work without the GIL. Its warnings go to the hooks, even if it fails.
  template <class Work>
  auto run(const Work& work) {
    std::optional<decltype(work())> result;
    std::exception_ptr failure;
    Strings warnings;
    Strings* const outer = std::exchange(command::collected_warnings, &warnings);
    try {
      const nb::gil_scoped_release no_gil;
      result = interruptibly(work);
    } catch (...) {
      failure = std::current_exception();
    }
    command::collected_warnings = outer;
    for (const std::string& warning : warnings) hooks_.attr("warn")(as_bytes(warning));
    if (failure) std::rethrow_exception(failure);
    return std::move(*result);
  }

  template <class Work>
  auto interruptibly(const Work& work) {
    try {
      const ProgressScope scope([this](std::string_view stage) { return report(stage); });
      return work();
    } catch (const Cancelled&) {
      std::rethrow_exception(raised_);
    }
  }

  ErrorMetric metric() {
    return [this](const std::vector<Tensor>& got, const std::vector<Tensor>& expected) {
      return in_python([&] { return nb::cast<double>(hooks_.attr("measure")(as_protos(got), as_protos(expected))); });
    };
  }

  command::Engines engines(const std::string& name) {
    const std::string file =
        in_python([&] { return std::string(view_of(hooks_.attr("open_engine")(as_bytes(name)))); });
    const auto run_onnx = [this](const Graph<>& graph, const std::vector<Tensor>& inputs) {
      return outputs_of("run_onnx", model_for_engine(graph), inputs);
    };
    const auto run_tflite = [this, file](const Graph<>& graph, const std::vector<Tensor>& inputs) {
      command::save_tflite(graph, file, {});
      return outputs_of("run_tflite", file, inputs);
    };
    Engine result = file.empty() ? Engine{run_onnx} : Engine{run_tflite};
    result.is_third_party = true;
    return {.result = std::move(result), .unknown_ops = {run_onnx}};
  }

 private:
  template <class Function>
  auto in_python(const Function& function) -> decltype(function()) {
    const nb::gil_scoped_acquire gil;
    try {
      return function();
    } catch (const nb::python_error&) {
      raised_ = std::current_exception();
      throw Cancelled();
    }
  }

  bool report(std::string_view stage) {
    return in_python([&] {
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
      hooks_.attr("report")(as_bytes(stage));
      return true;
    });
  }

  /// The hook gives the outputs, or the text of the engine's error.
  std::vector<Tensor> outputs_of(const char* hook, std::string_view model, const std::vector<Tensor>& inputs) {
    return in_python([&] {
      const nb::object answer = hooks_.attr(hook)(as_bytes(model), as_protos(inputs));
      if (nb::isinstance<nb::bytes>(answer)) throw_unsupported(detail::printable(view_of(answer)));
      std::vector<Tensor> outputs;
      for (onnx::NamedTensor& output : named_tensors_in(answer)) outputs.push_back(std::move(output.tensor));
      return outputs;
    });
  }

  nb::handle hooks_;
  std::exception_ptr raised_;
};

}  // namespace opmap::python

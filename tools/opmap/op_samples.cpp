#include "op_samples.hpp"

#include <set>

#include "conversion.hpp"
#include "opmap/describe/detail/ops/node_rules.hpp"
#include "opmap/eval/evaluate.hpp"
#include "opmap/verify/compare.hpp"
#include "opmap/verify/inputs.hpp"

namespace opmap::command {
namespace {

using detail::cat;
using detail::described::DescribedAttribute, detail::described::DescribedPort;

/// Axes, shapes and the like are constants in models, and rules may read them.
bool is_setting(const Tensor& tensor) { return is_integer(tensor.dtype()) && tensor.rank() <= 1; }

/// The results have no types yet.
struct SingleNode {
  SingleNode(const Description& op, const OpSample& sample) {
    detail::Store& store = module->main;
    detail::NewNode made{.descriptor = &op.descriptor, .op = detail::make_op(op.descriptor, sample.attributes)};
    made.outputs.assign(sample.output_count, true);
    for (const Tensor& tensor : sample.inputs) {
      made.inputs.push_back(!tensor              ? detail::no_value
                            : is_setting(tensor) ? store.add_constant(tensor)
                                                 : add_input(tensor, sample.is_dynamic));
    }
    id = store.add_node(std::move(made));
    for (const detail::ValueId output : store.node(id).outputs)
      store.add_output({.name = cat("output_", store.output_count())}, output);
  }

  detail::ValueId add_input(const Tensor& tensor, bool is_dynamic) {
    Type type(tensor);
    for (Dim& size : *type.shape) {
      if (!is_dynamic || size == 0 || size == 1) continue;
      const Dim symbol = Dim::symbol(cat('n', size));
      sizes.emplace_back(symbol, std::exchange(size, symbol));
    }
    feeds.push_back(tensor);
    return module->main.add_input({.name = cat("input_", feeds.size() - 1), .declared = type});
  }

  std::shared_ptr<detail::Module> module = std::make_shared<detail::Module>();
  detail::NodeId id = 0;
  std::vector<Tensor> feeds;
  DimBindings sizes;
};

std::string show_sample(const OpSample& sample) {
  Strings parts;
  for (const Tensor& input : sample.inputs) parts.push_back(input ? to_string(Type(input)) : "_");
  for (const auto& [name, value] : sample.attributes)
    parts.push_back(cat(detail::printable(name), '=', detail::show(value)));
  return cat("on ", sample.is_dynamic ? "dynamic " : "", detail::join(parts));
}

AttributeValue some_value(const DescribedAttribute& attribute) {
  const std::array<AttributeValue, 7> by_kind{std::int64_t{1}, 1.0F,         std::string(), Tensor::scalar(f32, 1),
                                              Ints{1},         Floats{1.0F}, Strings{""}};
  return attribute.choices.empty() ? by_kind.at(static_cast<std::size_t>(attribute.kind)) : attribute.choices[0];
}

/// A variadic port gets two values.
std::size_t value_count(const std::vector<DescribedPort>& ports) {
  return ports.size() + (!ports.empty() && ports.back().arity == Port::Arity::variadic ? 1 : 0);
}

class Variations {
 public:
  Variations(const Description& op, const OpSample& sample) : op_(op), sample_(sample) {
    add("dynamic").is_dynamic = true;
    vary_sizes();
    vary_dtypes();
    vary_choices();
    for (std::size_t k = 0; k < sample.inputs.size(); ++k) {
      if (sample.inputs[k]) vary_input(k);
    }
  }

  std::vector<OpSample> all;

 private:
  OpSample& add(std::string kind) {
    all.push_back(sample_);
    all.back().kind = std::move(kind);
    return all.back();
  }

  static void resize(Tensor& tensor, const Ints& shape) {
    if (shape != tensor.shape())
      tensor = generate_tensor(tensor.dtype(), shape, 1, is_float(tensor.dtype()) ? Fill::random : Fill::zeros);
  }

  /// Equal sizes may have to be, so they change together.
  void vary_sizes() {
    std::set<std::int64_t> sizes;
    for (const Tensor& input : sample_.inputs) {
      if (!is_setting(input)) sizes.insert(input.shape().begin(), input.shape().end());
    }
    for (const std::int64_t size : sizes) {
      for (const std::int64_t other : Ints{0, 1, size + 1, 2 * size}) {
        if (other == size) continue;
        for (Tensor& input : add(other > 1 ? "other sizes" : cat("size ", other)).inputs) {
          Ints shape = input.shape();
          std::replace(shape.begin(), shape.end(), size, other);
          if (!is_setting(input)) resize(input, shape);
        }
      }
    }
  }

  void vary_dtypes() {
    const DType usual = sample_.inputs.empty() ? DType::unknown : sample_.inputs[0].dtype();
    for (const DType dtype : {f16, bf16, f32, f64}) {
      if (!is_float(usual) || dtype == usual || op_.inputs[0].dtypes == DTypeSet::all()) continue;
      for (Tensor& input : add("other dtypes").inputs) {
        if (input.dtype() == usual) input = Tensor::of(dtype, input.shape(), input.to_vector());
      }
    }
  }

  void vary_choices() {
    for (const DescribedAttribute& attribute : op_.attributes) {
      for (const AttributeValue& choice : attribute.choices) {
        add("attribute values").attributes = with_attribute(sample_, {attribute.name, choice}).attributes;
      }
    }
  }

  void vary_input(std::size_t position) {
    const Tensor& input = sample_.inputs[position];
    if (position < op_.inputs.size() && op_.inputs[position].arity == Port::Arity::optional)
      add("omitted input").inputs[position] = {};
    if (is_setting(input) || sample_.inputs.size() < 2 || input.rank() == 0) return;
    resize(add("broadcast").inputs[position], Ints(input.shape().begin() + 1, input.shape().end()));
    for (std::size_t axis = 0; axis < input.rank(); ++axis) {
      Ints shape = input.shape();
      if (std::exchange(shape[axis], 1) != 1) resize(add("broadcast").inputs[position], shape);
    }
  }

  const Description& op_;
  const OpSample& sample_;
};

/// Throws where the sample gets no further, and leaves in `trial` how far that is.
void advance_trial(const Description& op, const OpSample& sample, bool runs, OpTrial& trial) {
  using Stage = OpTrial::Stage;
  SingleNode single(op, sample);
  const AnyNode node(single.module->main, single.id);
  detail::check_signature(node);
  detail::described::NodeRules rules(node);
  rules.check();
  trial.stage = Stage::untyped;
  trial.declared = rules.declared_types();
  for (Type& type : trial.declared) {
    for (std::size_t k = 0; type.shape && k < type.shape->size(); ++k)
      (*type.shape)[k] = substitute((*type.shape)[k], single.sizes);
  }
  if (op.decomposition.empty()) return;

  trial.stage = Stage::broken;
  detail::reference_as_module(node);
  if (runs) trial.results = evaluate(Graph<>(single.module), single.feeds);
  trial.stage = Stage::contradicted;
  if (const auto reason = contradiction(op, trial.declared, trial.results)) throw_invalid(*reason);
  detail::infer_node(single.module->main, single.id);
  if (!runs || !sample.is_dynamic) return;
  if (const auto reason = change_by_conversion(Graph<>(single.module), single.feeds, trial.results))
    throw_invalid(*reason);
}

}  // namespace

OpSample sample_of(const Description& op, const detail::described::DescribedCase& test) {
  const bool is_variadic = op.outputs.back().arity == Port::Arity::variadic;
  const std::size_t usual = is_variadic && !test.outputs.empty() ? op.outputs.size() : value_count(op.outputs);
  return {"ordinary", test.attributes, test.inputs, std::max(test.outputs.size(), usual)};
}

OpSample with_attribute(OpSample sample, Attribute attribute) {
  std::erase_if(sample.attributes, [&](const Attribute& each) { return each.name == attribute.name; });
  sample.attributes.push_back(std::move(attribute));
  return sample;
}

std::vector<OpSample> guessed_samples(const Description& op) {
  std::vector<OpSample> samples;
  for (const bool has_optionals : {true, false}) {
    for (const Ints& shape : {Ints{2, 4, 6}, Ints{4, 6}, Ints{2, 4, 6, 8}, Ints{4, 4}, Ints{4, 4, 4, 4}, Ints{4}}) {
      OpSample& sample = samples.emplace_back(OpSample{.kind = "ordinary", .output_count = value_count(op.outputs)});
      for (const DescribedAttribute& attribute : op.attributes) {
        if (attribute.is_required) sample.attributes.push_back({attribute.name, some_value(attribute)});
      }
      for (std::size_t k = 0; k < value_count(op.inputs); ++k) {
        const std::size_t port = std::min(k, op.inputs.size() - 1);
        const DType in_row = op.dtype_rows.empty() ? DType::unknown : op.dtype_rows[0][port];
        const DType dtype = in_row != DType::unknown ? in_row : op.inputs[port].usual_dtype();
        const bool is_there = is_computable(dtype) && (has_optionals || op.inputs[port].arity != Port::Arity::optional);
        sample.inputs.push_back(is_there ? generate_tensor(dtype, shape, k + 1) : Tensor());
      }
    }
  }
  return samples;
}

std::vector<OpSample> variations_of(const Description& op, const OpSample& sample) {
  return Variations(op, sample).all;
}

OpTrial try_sample(const Description& op, const OpSample& sample, bool runs) {
  OpTrial trial;
  try {
    advance_trial(op, sample, runs, trial);
    trial.stage = OpTrial::Stage::passed;
  } catch (const Error& error) {
    trial.reason = cat(show_sample(sample), ": ", error.what());
  }
  return trial;
}

std::optional<std::string> contradiction(const Description& op, const std::vector<Type>& declared,
                                         const std::vector<Tensor>& results) {
  for (std::size_t k = 0; k < std::min(declared.size(), results.size()); ++k) {
    if (!results[k] || !detail::provably_differ(declared[k], Type(results[k]))) continue;
    return cat("the output ", detail::quote(op.outputs[std::min(k, op.outputs.size() - 1)].name), " is ", declared[k],
               " by its rule, but really ", Type(results[k]));
  }
  return std::nullopt;
}

std::optional<std::string> change_by_conversion(const Graph<>& graph, const std::vector<Tensor>& inputs,
                                                const std::vector<Tensor>& results) {
  const std::vector<Tensor> after = evaluate(convert(graph, find_target("onnx")).value(), inputs);
  for (std::size_t k = 0; k < results.size(); ++k) {
    // The default is for one node, and here the roundings of many add up.
    const Difference difference = compare(after[k], results[k]);
    if (difference.relative > 10 * default_tolerance(results[k].dtype()))
      return cat("converted to standard ops, it gives another result: ", difference.where);
  }
  return std::nullopt;
}

}  // namespace opmap::command

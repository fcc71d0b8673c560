#pragma once

// Models of one described op, for `opmap op check` and `opmap op test`.

#include <optional>
#include <string>
#include <vector>

#include "opmap/describe/detail/ops/description.hpp"
#include "opmap/describe/op_descriptions.hpp"

namespace opmap::command {

using detail::described::Description;

/// What the checks of one op came to.
struct OpFindings {
  Strings passed;
  Strings notes;
  Strings failures;
  std::size_t checked_cases = 0;  ///< The test cases whose values the decomposition gave.
};

/// One node, with values for its inputs.
struct OpSample {
  std::string kind{};
  Attributes attributes{};
  std::vector<Tensor> inputs{};  ///< With an absent one for a gap.
  std::size_t output_count = 1;
  bool is_dynamic = false;  ///< Its sizes above 1 are symbols.
};

/// How far a sample got.
struct OpTrial {
  enum class Stage : std::uint8_t { rejected, untyped, broken, contradicted, passed };

  Stage stage = Stage::rejected;
  std::string reason{};  ///< With the sample's types.
  std::vector<Type> declared{};
  std::vector<Tensor> results{};  ///< Empty unless it ran.
};

OpSample sample_of(const Description& op, const detail::described::DescribedCase& test);

OpSample with_attribute(OpSample sample, Attribute attribute);

/// Samples all of whose inputs have one shape, for an op without test cases.
std::vector<OpSample> guessed_samples(const Description& op);

/// The sample with dynamic sizes, sizes of 0 and 1, inputs that broadcast or are omitted, other dtypes and other
/// choices.
std::vector<OpSample> variations_of(const Description& op, const OpSample& sample);

/// Types the sample and builds its decomposition. If it `runs`, holds the shape rule against the real results.
OpTrial try_sample(const Description& op, const OpSample& sample, bool runs);

/// How the results differ from what the rules of their node's description say, if they do.
std::optional<std::string> contradiction(const Description& op, const std::vector<Type>& declared,
                                         const std::vector<Tensor>& results);

/// How the graph's results differ once it is converted to standard ops, if they do. Throws if it cannot be.
std::optional<std::string> change_by_conversion(const Graph<>& graph, const std::vector<Tensor>& inputs,
                                                const std::vector<Tensor>& results);

/// Runs each distinct node of the op in a bound model, with the nodes that feed it and read it.
void test_among_neighbours(const Description& op, const Graph<>& model, OpFindings& findings);

}  // namespace opmap::command

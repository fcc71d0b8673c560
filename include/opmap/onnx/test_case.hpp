#pragma once

#include <filesystem>
#include <vector>

#include "opmap/core/detail/config.hpp"
#include "opmap/onnx.hpp"
#include "opmap/verify/verification.hpp"

namespace opmap::detail {
OPMAP_COMPILED_ONCE void write_case_files(const TestCase& test_case, const std::filesystem::path& empty_folder);
}  // namespace opmap::detail

namespace opmap::onnx {

/// Writes ONNX's test layout: model.onnx, and input_K.pb and output_K.pb in test_data_set_0. It replaces a case that
/// it wrote before, and throws if the folder holds any other model or data set.
OPMAP_COMPILED_ONCE void save_case(const TestCase& test_case, const std::filesystem::path& folder);

/// Reads that layout: a case for each of test_data_set_0, test_data_set_1 and so on. A file binds by its tensor's name,
/// or else by position. An input that is left to its default is an absent Tensor.
OPMAP_COMPILED_ONCE std::vector<TestCase> load_cases(const std::filesystem::path& folder,
                                                     const LoadOptions& options = {});

}  // namespace opmap::onnx

#ifndef OPMAP_COMPILED
#include "opmap/onnx/detail/test_case_impl.hpp"
#endif

#pragma once

#include <filesystem>
#include <string>

#include "ascend_op.hpp"
#include "opmap/ops/detail/file/file_model.hpp"

namespace opmap::command::ascend {

/// An instance of an op as a model of one node, and inputs for it.
struct SingleOpCase {
  detail::FileModel model;
  std::vector<detail::FileTensor> inputs;
};

/// Every tensor of `op` has a name of its own.
SingleOpCase make_case(const OpDesc& op, const std::string& domain, Strings& notes);

/// In ONNX's test layout.
void save_case(const SingleOpCase& made, const std::filesystem::path& folder);

}  // namespace opmap::command::ascend

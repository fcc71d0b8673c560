#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "opmap/describe/op_descriptions.hpp"
#include "opmap/lower/partition.hpp"

namespace opmap {

/// A target that is chosen at run time. It is immutable, and cheap to copy.
class Profile {
 public:
  explicit Profile(detail::TargetTable table, std::string description = {})
      : table_(std::make_shared<const detail::TargetTable>(with_layout_choice(std::move(table)))),
        description_(std::move(description)) {}

  [[nodiscard]] const std::string& name() const { return table_->name; }
  [[nodiscard]] const std::string& description() const { return description_; }

 private:
  friend detail::Access;

  /// The ops that it takes may have been described only now.
  static detail::TargetTable with_layout_choice(detail::TargetTable table) {
    for (const detail::OpDescriptor* descriptor : table.custom_ops) {
      if (!table.ops[descriptor->id].is_supported || !detail::layouts::has_layouts(*descriptor->schema)) continue;
      table.has_layouts = true;
      table.choose_layouts = &detail::choose_layouts;
    }
    return table;
  }

  [[nodiscard]] const detail::TargetTable& data() const { return *table_; }

  std::shared_ptr<const detail::TargetTable> table_;
  std::string description_;
};

struct ProfileOptions {
  std::vector<Profile> bases{};  ///< What `extends` may name, beside files.
  /// What `requires` may name, beside those that ship.
  std::map<std::string, bool (*)(const AnyNode& node)> predicates{};
  OpDescriptions ops{};  ///< The profile reads these ops, and may list them with limits.
  /// A target whose custom ops every profile reads too. It decomposes those that it does not list.
  std::optional<Profile> source_ops_of{};
};

}  // namespace opmap

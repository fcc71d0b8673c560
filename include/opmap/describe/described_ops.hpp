#pragma once

#include "opmap/lower/convert.hpp"

namespace opmap {

namespace detail::described {
struct Description;
using Descriptions = std::vector<std::shared_ptr<const Description>>;
}  // namespace detail::described

/// Immutable, and cheap to copy. Graphs and profiles keep alive what they need of it.
class OpDescriptions {
 public:
  OpDescriptions() = default;
  explicit OpDescriptions(detail::described::Descriptions all) : all_(std::move(all)) {}

  [[nodiscard]] std::size_t size() const { return all_.size(); }

 private:
  friend detail::Access;

  [[nodiscard]] const detail::described::Descriptions& data() const { return all_; }

  detail::described::Descriptions all_;
};

}  // namespace opmap

#pragma once

#include <algorithm>
#include <map>

#include "opmap/core/lists.hpp"
#include "opmap/describe/detail/report/markup.hpp"
#include "opmap/lower/report.hpp"

namespace opmap::detail::reporting {

/// A source node's name, as reports give it.
inline std::string source_name(const AnyNode& node) {
  const Strings sources = node.sources();
  return sources.empty() ? node.name() : sources[0];
}

/// A drawing of a node, with two rows of what it reads above it and two rows of its users below.
class Neighbourhood {
 public:
  using Tones = std::map<std::string, std::string_view>;  ///< The class of each marked node, by its source name.

  explicit Neighbourhood(const AnyNode& focus) : focus_(focus) {
    rows_[centre].push_back({focus});
    for (std::size_t row = centre; row > 0; --row) {
      for (const Box& box : rows_[row]) add_operands(box, row - 1);
    }
    for (std::size_t row = centre; row + 1 < rows_.size(); ++row) {
      for (const Box& box : rows_[row]) add_users(box, row + 1);
    }
    lay_out();
  }

  [[nodiscard]] Markup markup(std::string_view tone, const Tones& tones) const {
    std::string edges;
    Markup boxes;
    for (const std::vector<Box>& row : rows_) {
      for (const Box& box : row) {
        edges += edges_into(box);
        const auto marked = box.node ? tones.find(source_name(*box.node)) : tones.end();
        const std::string_view usual = marked != tones.end() ? marked->second : box.node ? "" : "value";
        boxes += draw(box, box.node == focus_ ? cat("focus ", tone) : std::string(usual));
      }
    }
    const Markup picture =
        tag(cat("svg role=img aria-label='The graph around the node' viewBox='0 0 ", width, ' ', height_, "'"),
            tag(cat("path d='", edges, "'")) + boxes);
    return tag("figure class='graph scroll'",
               omits_some_ ? picture + tag("small", "Further neighbours are left out.") : picture);
  }

 private:
  /// A node; or else a value that no node computes, or an output of the graph.
  struct Box {
    std::optional<AnyNode> node{};
    Value value{};
    bool is_output = false;
    int x = 0;
    int y = 0;
  };

  static constexpr std::size_t centre = 2;
  static constexpr std::size_t most_in_row = 4;
  static constexpr int box_width = 204;
  static constexpr int box_height = 48;
  static constexpr int column_pitch = box_width + 12;
  static constexpr int row_pitch = box_height + 22;
  static constexpr int width = static_cast<int>(most_in_row) * column_pitch;

  static Box source_of(Value value) { return value.producer() ? Box{value.producer()} : Box{std::nullopt, value}; }

  static Values reads_of(const Box& box) {
    Values values = box.node ? box.node->operands() : box.is_output ? Values{box.value} : Values();
    drop_if(values, [](Value value) { return !value; });
    return values;
  }

  [[nodiscard]] const Box* find(const Box& wanted) const {
    for (const std::vector<Box>& row : rows_) {
      for (const Box& box : row) {
        if (box.node == wanted.node && box.value == wanted.value && box.is_output == wanted.is_output) return &box;
      }
    }
    return nullptr;
  }

  void add(const Box& box, std::size_t row) {
    if (find(box) != nullptr) return;
    if (rows_[row].size() < most_in_row)
      rows_[row].push_back(box);
    else
      omits_some_ = true;
  }

  /// Only the focus shows its constants.
  void add_operands(const Box& box, std::size_t row) {
    for (const Value value : reads_of(box)) {
      if (box.node == focus_ || !value.is_constant()) add(source_of(value), row);
    }
  }

  void add_users(const Box& box, std::size_t row) {
    for (const Value value : box.node ? box.node->outputs() : Values()) {
      const std::vector<AnyNode> users = value ? value.users() : std::vector<AnyNode>();
      for (const AnyNode& user : users) add({user}, row);
      if (value && value.use_count() > users.size()) add({std::nullopt, value, true}, row);
    }
  }

  void lay_out() {
    int y = 2;
    for (std::vector<Box>& row : rows_) {
      int x = (width - (static_cast<int>(row.size()) * column_pitch) + column_pitch - box_width) / 2;
      for (Box& box : row) {
        box.x = std::exchange(x, x + column_pitch);
        box.y = y;
      }
      y += row.empty() ? 0 : row_pitch;
    }
    height_ = y - row_pitch + box_height + 2;
  }

  /// Each is a curve with an arrowhead. One that passes a row, or stays within one, bends around the boxes' sides.
  [[nodiscard]] std::string edges_into(const Box& to) const {
    std::string path;
    for (const Value value : reads_of(to)) {
      const Box* from = find(source_of(value));
      if (from == nullptr || from->y > to.y) continue;
      if (from->y == to.y) {
        const int top = to.y + box_height;
        path += cat('M', from->x + (box_width * 3 / 4), ' ', top, 'Q', (from->x + to.x + box_width) / 2, ' ', top + 28,
                    ' ', to.x + (box_width / 4), ' ', top);
        continue;
      }
      const int start = from->x + (box_width / 2);
      const int end = to.x + (box_width / 2) + ((from->x - to.x) / 8);
      const int bottom = from->y + box_height;
      if (to.y - from->y == row_pitch) {
        path += cat('M', start, ' ', bottom, 'C', start, ' ', bottom + 14, ' ', end, ' ', to.y - 20, ' ', end, ' ',
                    to.y, "m-3-5l3 5l3-5");
      } else {
        const int side = std::max(from->x, to.x) + box_width + 40;
        path += cat('M', from->x + box_width, ' ', bottom - 12, 'C', side, ' ', bottom, ' ', side, ' ', to.y, ' ',
                    to.x + box_width, ' ', to.y + 12, "m4-6l-4 6l7 0");
      }
    }
    return path;
  }

  /// A size that is a formula shows as '?'.
  static std::string brief(const Type& type) {
    if (type.kind != Type::Kind::tensor || !type.shape) return to_string(type);
    Strings sizes;
    for (const Dim& size : *type.shape)
      sizes.push_back(size.is_constant() ? cat(size) : std::string(size.symbol_name().value_or("?")));
    return cat(type.dtype, sizes);
  }

  /// The inner svg clips a text that is wider than the box.
  static Markup draw(const Box& box, const std::string& classes) {
    const Value value = box.node ? box.node->output() : box.value;
    const char* const role = box.is_output ? "output" : value.is_constant() ? "constant" : "input";
    const Strings lines{box.node ? box.node->op_name() : role, box.node ? source_name(*box.node) : value.name(),
                        value ? brief(value.type()) : ""};
    Markup content = tag("title", cat(lines[0], ' ', lines[1], ' ', value ? to_string(value.type()) : "")) +
                     tag(cat("rect x='1.5' y='1.5' rx='6' width='", box_width - 3, "' height='", box_height - 3, "'"));
    for (std::size_t k = 0; k < lines.size(); ++k)
      content += tag(cat("text x='", box_width / 2, "' y='", 15 + (13 * k), "'"), shortened(printable(lines[k]), 29));
    return tag(cat("svg class='", classes, "' x='", box.x, "' y='", box.y, "' width='", box_width, "' height='",
                   box_height, "'"),
               content);
  }

  AnyNode focus_;
  std::array<std::vector<Box>, (2 * centre) + 1> rows_;
  int height_ = 0;
  bool omits_some_ = false;
};

}  // namespace opmap::detail::reporting

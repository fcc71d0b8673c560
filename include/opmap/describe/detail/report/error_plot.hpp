#pragma once

#include <algorithm>
#include <cmath>
#include <set>
#include <string>
#include <vector>

#include "opmap/describe/detail/report/markup.hpp"
#include "opmap/verify/verification.hpp"

namespace opmap::detail::reporting {

/// Each layer's own error as a dot, and the accumulated error as a line, on a logarithmic scale.
class ErrorPlot {
 public:
  explicit ErrorPlot(const std::vector<Verification::Layer>& layers) : layers_(layers) {
    for (const Verification::Layer& layer : layers) {
      for (const double error : {layer.own.relative, layer.accumulated.relative}) {
        if (error > 0) highest_ = std::max(highest_, static_cast<int>(std::min(2.0, std::ceil(std::log10(error)))));
      }
    }
  }

  [[nodiscard]] Markup markup() const {
    Markup picture = axes();
    std::string points;
    for (std::size_t k = 0; k < layers_.size(); ++k) {
      // Sizes and masks are exact at any depth, and would only pull the line down.
      if (layers_[k].accumulated.relative > 0) points += cat(x(k), ',', y(layers_[k].accumulated.relative), ' ');
    }
    picture += tag(cat("polyline class=accumulated points='", points, "'"));
    std::set<std::pair<long, long>> taken;  // Of thousands of dots, most would lie under others.
    for (std::size_t k = 0; k < layers_.size(); ++k) {
      const Verification::Layer& layer = layers_[k];
      const bool is_hidden = !taken.emplace(x(k) / 3, y(layer.own.relative) / 3).second;
      if (is_hidden && layer.passed) continue;
      picture += tag(cat("circle class='", layer.passed ? "own" : "fault", "' r='", layer.passed ? 3 : 6, "' cx='",
                         x(k), "' cy='", y(layer.own.relative), "'"),
                     tag("title", cat(layer.op, ' ', layer.node, ": own ", rough(layer.own.relative), ", accumulated ",
                                      rough(layer.accumulated.relative))));
    }
    const Markup legend = tag("span class=own", "● own") + tag("span class=accumulated", "— accumulated") +
                          tag("span class=fault", "● fault");
    return tag(
        "figure",
        tag(cat("svg role=img aria-label='Relative error by layer' viewBox='0 0 ", width, ' ', height, "'"), picture) +
            tag("figcaption",
                legend + "The largest relative error of each layer, in execution order. Point at a dot for its node."));
  }

 private:
  static constexpr int width = 960;
  static constexpr int height = 300;
  static constexpr int left = 52;
  static constexpr int top = 12;
  static constexpr int bottom = height - 28;
  static constexpr int lowest = -9;  ///< This line stands for 0 too.

  [[nodiscard]] long x(std::size_t layer) const {
    return std::lround(left +
                       ((width - left - 8) * (static_cast<double>(layer) + 0.5) / static_cast<double>(layers_.size())));
  }

  [[nodiscard]] long y(double error) const {
    const double power = error > 0 ? std::clamp<double>(std::log10(error), lowest, highest_) : lowest;
    return std::lround(bottom - ((bottom - top) * (power - lowest) / (highest_ - lowest)));
  }

  [[nodiscard]] Markup axes() const {
    Markup lines;
    for (int power = lowest; power <= highest_; ++power) {
      const long level = y(std::pow(10.0, power));
      lines += tag(cat("line x1='", left, "' x2='", width, "' y1='", level, "' y2='", level, "'"));
      lines += tag(cat("text text-anchor='end' x='", left - 6, "' y='", level + 4, "'"),
                   power == lowest ? "0" : cat("1e", power));
    }
    for (std::size_t k = 0; k < layers_.size(); k += 1 + (layers_.size() / 10))
      lines += tag(cat("text text-anchor='middle' x='", x(k), "' y='", height - 6, "'"), cat(k + 1));
    return lines;
  }

  const std::vector<Verification::Layer>& layers_;
  int highest_ = -4;
};

}  // namespace opmap::detail::reporting

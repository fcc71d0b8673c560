#pragma once

#include <memory>

namespace opmap::command {

/// While it lives, one line on standard error tells the stage of this thread's work, and rewrites itself. There is none
/// for a short run, nor unless standard error is a terminal.
class ProgressLine {
 public:
  ProgressLine();
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine();

  /// Takes the line away until the work goes on, so that something else can be printed.
  static void hide();

 private:
  class Display;
  static thread_local Display* current_;

  std::unique_ptr<Display> display_;
};

}  // namespace opmap::command

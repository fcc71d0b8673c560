#pragma once

// Lets a caller follow long work, and stop it.

#include <chrono>
#include <exception>
#include <functional>
#include <string_view>
#include <utility>

namespace opmap {

/// Is told the stage of the work: when that begins, and some ten times a second. Returning false cancels.
using Progress = std::function<bool(std::string_view stage)>;

/// It is no Error, so that nothing takes it for a refusal.
struct Cancelled : std::exception {
  [[nodiscard]] const char* what() const noexcept override { return "opmap: the work was cancelled"; }
};

/// While it lives, all that this thread converts, verifies or evaluates reports to `progress`, if that is set.
class ProgressScope {
 public:
  explicit ProgressScope(Progress progress) : progress_(std::move(progress)), outer_(innermost()) {
    if (progress_) innermost() = this;
  }
  ProgressScope(const ProgressScope&) = delete;
  ProgressScope& operator=(const ProgressScope&) = delete;
  ~ProgressScope() { innermost() = outer_; }

  /// `stage` must outlive the scopes. Both of these throw Cancelled.
  static void begin(std::string_view stage) {
    for (ProgressScope* scope = innermost(); scope != nullptr; scope = scope->outer_) {
      scope->stage_ = stage;
      scope->steps_ = {};
      scope->report();
    }
  }

  /// How far a stage has come, if it counts its work. `what` must outlive the scopes.
  struct Steps {
    std::string_view what{};
    std::size_t done = 0;
    std::size_t total = 0;
  };

  static void count(Steps steps) {
    for (ProgressScope* scope = innermost(); scope != nullptr; scope = scope->outer_) scope->steps_ = steps;
    go_on();
  }

  [[nodiscard]] const Steps& steps() const { return steps_; }

  /// Cheap enough for every node.
  static void go_on() {
    for (ProgressScope* scope = innermost(); scope != nullptr; scope = scope->outer_) {
      if (Clock::now() >= scope->next_) scope->report();
    }
  }

 private:
  using Clock = std::chrono::steady_clock;

  static ProgressScope*& innermost() {
    thread_local ProgressScope* scope = nullptr;
    return scope;
  }

  void report() {
    next_ = Clock::time_point::max();  // the callback may itself use opmap
    const bool goes_on = progress_(stage_);
    next_ = Clock::now() + std::chrono::milliseconds(100);
    if (!goes_on) throw Cancelled();
  }

  Progress progress_;
  ProgressScope* outer_;
  std::string_view stage_ = "start";
  Steps steps_{};
  Clock::time_point next_{};
};

}  // namespace opmap

#include "progress.hpp"

#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <string>
#include <string_view>
#include <system_error>
#include <thread>
#include <utility>

#include <unistd.h>

#include "opmap/core/progress.hpp"
#include "opmap/core/text.hpp"

namespace opmap::command {

/// A thread of its own draws the line, since one read, write or kernel may take long without a word.
class ProgressLine::Display {
 public:
  Display() = default;
  Display(const Display&) = delete;
  Display& operator=(const Display&) = delete;

  ~Display() {
    hide();
    {
      const std::scoped_lock lock(mutex_);
      has_ended_ = true;
    }
    ending_.notify_one();
    painter_.join();
  }

  void hide() {
    const std::scoped_lock lock(mutex_);
    text_.clear();
    if (std::exchange(is_shown_, false)) std::fputs("\r\x1b[K", stderr);
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::milliseconds delay{500};
  static constexpr std::chrono::milliseconds period{100};

  bool note(std::string_view stage) {
    const auto& [what, finished, total] = scope_.steps();
    const std::scoped_lock lock(mutex_);
    text_ = total > 0 ? wording::cat(stage, ": ", what, ", ", finished + 1, " of ", total) : std::string(stage);
    return true;
  }

  void paint() {
    std::unique_lock lock(mutex_);
    for (auto pause = delay; !ending_.wait_for(lock, pause, [this] { return has_ended_; }); pause = period) {
      if (text_.empty()) continue;
      const double seconds = std::chrono::duration<double>(Clock::now() - start_).count();
      std::fprintf(stderr, "\r\x1b[K[%.1f s] %s", seconds, text_.c_str());
      is_shown_ = true;
    }
  }

  Clock::time_point start_ = Clock::now();
  std::mutex mutex_;
  std::condition_variable ending_;
  std::string text_;  ///< Empty while the line is hidden.
  bool is_shown_ = false;
  bool has_ended_ = false;
  ProgressScope scope_{[this](std::string_view stage) { return note(stage); }};
  std::thread painter_{[this] { paint(); }};
};

thread_local ProgressLine::Display* ProgressLine::current_ = nullptr;

ProgressLine::ProgressLine() {
  const char* const terminal = std::getenv("TERM");  // NOLINT(concurrency-mt-unsafe)
  if (::isatty(STDERR_FILENO) == 0 || (terminal != nullptr && std::string_view(terminal) == "dumb")) return;
  try {
    display_ = std::make_unique<Display>();
  } catch (const std::system_error&) {
    return;  // The work can do without the line if there is no room for a thread.
  }
  current_ = display_.get();
}

ProgressLine::~ProgressLine() { current_ = nullptr; }

void ProgressLine::hide() {
  if (current_ != nullptr) current_->hide();
}

}  // namespace opmap::command

#pragma once

#include <fmt/format.h>

#include <chrono>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>

// Messages and progress, all on standard error.
namespace dart {

enum class Severity : char { kInfo, kWarning, kError };

/// `quiet` leaves only warnings and errors.
void start_log(std::string program, bool quiet);

void log_line(Severity severity, std::string_view message);

template <class... Args>
void inform(fmt::format_string<Args...> message, Args&&... args) {
  log_line(Severity::kInfo, fmt::format(message, std::forward<Args>(args)...));
}

template <class... Args>
void warn(fmt::format_string<Args...> message, Args&&... args) {
  log_line(Severity::kWarning, fmt::format(message, std::forward<Args>(args)...));
}

class Stopwatch {
 public:
  [[nodiscard]] double seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

/// A bar with rate and time left on a terminal; an occasional plain line in a batch log.
class Progress {
 public:
  Progress(std::string what, size_t total) : what_(std::move(what)), total_(total) {}
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  /// Safe from any thread.
  void advance();

 private:
  std::string what_;
  size_t total_;
  size_t done_ = 0;
  double shown_at_s_ = 0;
  Stopwatch clock_;
  std::mutex mutex_;
};

}  // namespace dart

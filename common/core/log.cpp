#include "common/core/log.h"

#include <unistd.h>

#include <cstdio>

#include "common/core/text.h"

namespace dart {
namespace {

constexpr std::string_view kClearLine = "\r\033[K";

struct Log {
  std::string program;
  bool quiet = false;
  bool terminal = ::isatty(STDERR_FILENO) == 1;
};

Log& the_log() {
  static Log log;
  return log;
}

/// One write, so that the lines of parallel stages do not mix.
void emit(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stderr); }

}  // namespace

void start_log(std::string program, bool quiet) {
  the_log().program = std::move(program);
  the_log().quiet = quiet;
}

void log_line(Severity severity, std::string_view message) {
  const Log& log = the_log();
  if (log.quiet && severity == Severity::kInfo) return;
  const char* label = severity == Severity::kError     ? "error: "
                      : severity == Severity::kWarning ? "warning: "
                                                       : "";
  emit(fmt::format("{}{}: {}{}\n", log.terminal ? kClearLine : "", log.program, label,
                   without_passwords(message)));
}

Progress::~Progress() {
  if (the_log().terminal && shown_at_s_ > 0) emit(kClearLine);
}

void Progress::advance() {
  const Log& log = the_log();
  const std::scoped_lock lock(mutex_);
  ++done_;
  const double elapsed_s = clock_.seconds();
  if (log.quiet || done_ >= total_ || elapsed_s - shown_at_s_ < (log.terminal ? 0.1 : 20.0)) return;
  shown_at_s_ = elapsed_s;

  const double rate = static_cast<double>(done_) / elapsed_s;
  const std::string state = fmt::format("{}/{}, {:.3g}/s, {} left", done_, total_, rate,
                                        format_duration(static_cast<double>(total_ - done_) / rate));
  if (log.terminal) {
    constexpr size_t kWidth = 16;
    const std::string bar(kWidth * done_ / total_, '#');
    emit(fmt::format("{}{}: {} [{:{}}] {}", kClearLine, log.program, what_, bar, kWidth, state));
  } else {
    inform("{} {}", what_, state);
  }
}

}  // namespace dart

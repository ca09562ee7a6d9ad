#include "common/core/parallel.h"

#include <sched.h>

#include <atomic>
#include <cmath>
#include <exception>
#include <fstream>
#include <mutex>
#include <thread>

#include "common/core/error.h"
#include "common/core/log.h"

namespace dart {
namespace {

std::atomic<bool> stopping{false};

}  // namespace

int available_cpus() {
  cpu_set_t allowed;
  int cpus = ::sched_getaffinity(0, sizeof allowed, &allowed) == 0
                 ? CPU_COUNT(&allowed)
                 : static_cast<int>(std::thread::hardware_concurrency());
  double quota = 0;
  double period = 0;
  if (std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period) {
    cpus = std::min(cpus, static_cast<int>(std::ceil(quota / period)));
  }
  return std::max(cpus, 1);
}

void parallel_for(size_t count, int threads, const std::function<void(size_t)>& work) {
  std::atomic<size_t> next{0};
  std::exception_ptr failure;
  std::once_flag failed;
  const auto drain = [&] {
    try {
      for (size_t index = next++; index < count; index = next++) work(index);
    } catch (...) {
      next = count;
      std::call_once(failed, [&] { failure = std::current_exception(); });
    }
  };
  {
    std::vector<std::jthread> helpers;
    for (size_t helper = 1; helper < std::min<size_t>(count, threads); ++helper) helpers.emplace_back(drain);
    drain();
  }
  if (failure) std::rethrow_exception(failure);
}

void request_stop() { stopping = true; }

bool stop_requested() { return stopping; }

void pause(double seconds) {
  const Stopwatch clock;
  while (!stopping) {
    const double left_s = seconds - clock.seconds();
    if (left_s <= 0) return;
    std::this_thread::sleep_for(std::chrono::duration<double>(std::min(left_s, 0.1)));
  }
  throw TryLater("stopped");
}

}  // namespace dart

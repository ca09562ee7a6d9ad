// Stands in for common/cuda/launch.cpp: runs the float32 kernels on the CPU, with a fibre for each thread.
#include <ucontext.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <numbers>
#include <vector>

#include "common/cuda/launch.h"

namespace {

constexpr unsigned kThreads = 256;

struct Place {
  unsigned x = 0;
  unsigned y = 0;
};

ucontext_t scheduler;
std::array<ucontext_t, kThreads> fibres;
std::function<void()> running;
unsigned ended = 0;

}  // namespace

// NOLINTBEGIN: CUDA's own names, and source that is written for its compiler
namespace emulated {

Place threadIdx, blockIdx, gridDim;

void __syncthreads() { swapcontext(&fibres[threadIdx.x], &scheduler); }
void __threadfence() {}
float __ldcg(const float* value) { return *value; }
float cospif(float turn) { return static_cast<float>(std::cos(std::numbers::pi * turn)); }
float sinpif(float turn) { return static_cast<float>(std::sin(std::numbers::pi * turn)); }
float rsqrtf(float value) { return 1 / std::sqrt(value); }
unsigned atomicInc(unsigned* count, unsigned last) {
  return std::exchange(*count, *count >= last ? 0 : *count + 1);
}

float __shfl_xor_sync(unsigned, float value, int step) {
  static std::array<float, kThreads> values;
  values[threadIdx.x] = value;
  __syncthreads();
  value = values[threadIdx.x ^ step];
  __syncthreads();
  return value;
}

using std::isnan, std::max;
#define __device__
#define __global__
#define __shared__ static
#define __launch_bounds__(threads)
#define BFLOAT16 0
#include "common/cuda/kernels.cu"

}  // namespace emulated
// NOLINTEND

namespace dart::cuda {
namespace {

using Kernel = std::function<void(void** arguments)>;

template <class... Parameters>
Kernel unpacking(void (*kernel)(Parameters...)) {
  return [kernel](void** arguments) {
    [&]<size_t... kPlaces>(std::index_sequence<kPlaces...>) {
      kernel(*static_cast<Parameters*>(arguments[kPlaces])...);
    }(std::index_sequence_for<Parameters...>());
  };
}

/// Each round takes every thread to its next barrier, or to its end.
void run_block() {
  static std::vector stacks(kThreads, std::vector<char>(size_t{64} << 10U));
  for (unsigned thread = 0; thread < kThreads; ++thread) {
    getcontext(&fibres[thread]);
    fibres[thread].uc_stack = {
        .ss_sp = stacks[thread].data(), .ss_flags = 0, .ss_size = stacks[thread].size()};
    fibres[thread].uc_link = &scheduler;
    const auto body = +[] {
      running();
      ++ended;
    };
    makecontext(&fibres[thread], body, 0);
  }
  for (ended = 0; ended == 0;) {
    for (unsigned& thread = emulated::threadIdx.x = 0; thread < kThreads; ++thread)
      swapcontext(&scheduler, &fibres[thread]);
  }
  if (ended != kThreads) throw std::logic_error("only some threads of a block reach a barrier");
}

}  // namespace

void Launch::queue(void** arguments) const {
  static const std::map<std::string, Kernel> kernels{
      {"batch_moments", unpacking(emulated::batch_moments)},
      {"normalise", unpacking(emulated::normalise)},
      {"normalise_weight_gradients", unpacking(emulated::normalise_weight_gradients)},
      {"normalise_input_gradient", unpacking(emulated::normalise_input_gradient)},
      {"channel_sums", unpacking(emulated::channel_sums)},
      {"rejoin", unpacking(emulated::rejoin)},
      {"rejoin_gradient", unpacking(emulated::rejoin_gradient)},
      {"rejoin_skip_gradient", unpacking(emulated::rejoin_skip_gradient)},
      {"max_pool", unpacking(emulated::max_pool)},
      {"max_pool_gradient", unpacking(emulated::max_pool_gradient)},
      {"normal_draws", unpacking(emulated::normal_draws)}};
  running = std::bind_front(kernels.at(kernel), arguments);
  emulated::gridDim = {static_cast<unsigned>(blocks_x), static_cast<unsigned>(blocks_y)};
  for (unsigned& y = emulated::blockIdx.y = 0; y < blocks_y; ++y) {
    for (unsigned& x = emulated::blockIdx.x = 0; x < blocks_x; ++x) run_block();
  }
}

int64_t multiprocessors() { return 2; }

}  // namespace dart::cuda

// The GPU's fused layers. NVRTC compiles this when a program first needs it, once for each precision.
// Maps are stored channels last, and a thread moves a pack of 8 channels at a time.

using Index = long long;

struct Pack {
  float at[8];
};

// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is declared
#define EACH(lane) _Pragma("unroll") for (int lane = 0; lane < 8; ++lane)
#define KERNEL extern "C" __global__ __launch_bounds__(256) void

#if BFLOAT16
using Stored = uint4;

__device__ Pack unpacked(Stored stored) {
  const unsigned pairs[4] = {stored.x, stored.y, stored.z, stored.w};
  Pack pack;
  EACH(i) pack.at[i] = __uint_as_float(i % 2 == 0 ? pairs[i / 2] << 16 : pairs[i / 2] & 0xFFFF0000U);
  return pack;
}

__device__ Stored packed(Pack pack) {
  const auto pair = [&](int i) {
    unsigned both;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(both) : "f"(pack.at[i + 1]), "f"(pack.at[i]));
    return both;
  };
  return {pair(0), pair(2), pair(4), pair(6)};
}
#else
struct alignas(16) Stored {
  Pack pack;
};

__device__ Pack unpacked(Stored stored) { return stored.pack; }
__device__ Stored packed(Pack pack) { return {pack}; }
#endif

using In = const Stored* __restrict__;
using Out = Stored* __restrict__;

// Batch normalisation. A block takes 4 packs of channels (by its x) and 64 pixels at a time (by its y).

__device__ int own_pack() { return blockIdx.x * 4 + threadIdx.x % 4; }

/// Calls work(index of the pack) for this thread's pixels. A pass that goes `backwards` starts on what the
/// last one left in the cache.
template <class Work>
__device__ void each_pixel(Index pixels, Index packs, bool backwards, Work work) {
#pragma unroll 2
  for (Index pixel = blockIdx.y * 64 + threadIdx.x / 4; pixel < pixels; pixel += gridDim.y * 64)
    work((backwards ? pixels - 1 - pixel : pixel) * packs + own_pack());
}

__device__ unsigned blocks_done[4096];

/// Totals two sums for each channel over all threads, always in the same order. The block that ends last
/// calls finish(channel, first, second). `partial` has 64 values for each block.
template <class Finish>
__device__ void total(Pack first, Pack second, Index packs, float* partial, Finish finish) {
  __shared__ float sums[8][64];
  __shared__ bool is_last;
  const int thread = threadIdx.x;
  EACH(i) {
    for (int step = 4; step < 32; step *= 2) {
      first.at[i] += __shfl_xor_sync(~0U, first.at[i], step);
      second.at[i] += __shfl_xor_sync(~0U, second.at[i], step);
    }
    if (thread % 32 < 4) {
      sums[thread / 32][thread % 4 * 8 + i] = first.at[i];
      sums[thread / 32][32 + thread % 4 * 8 + i] = second.at[i];
    }
  }
  __syncthreads();
  const auto column = [&](int place, int rows) {
    float sum = 0;
    for (int row = 0; row < rows; ++row) sum += sums[row][place];
    return sum;
  };
  partial += blockIdx.x * gridDim.y * 64;
  if (thread < 64) partial[blockIdx.y * 64 + thread] = column(thread, 8);
  __threadfence();
  __syncthreads();
  // The count wraps round to 0, ready for the next launch.
  if (thread == 0) is_last = atomicInc(&blocks_done[blockIdx.x], gridDim.y - 1) == gridDim.y - 1;
  __syncthreads();
  if (!is_last) return;
  __threadfence();
  float sum = 0;
#pragma unroll 16
  for (int block = thread / 64; block < gridDim.y; block += 4)
    sum += __ldcg(partial + block * 64 + thread % 64);
  sums[thread / 64][thread % 64] = sum;
  __syncthreads();
  const int channel = blockIdx.x * 32 + thread;
  if (thread < 32 && channel < packs * 8) finish(channel, column(thread, 4), column(32 + thread, 4));
}

/// The batch's mean and variance. Also moves the running ones. `bias` may be null.
KERNEL batch_moments(Index pixels, Index packs, In input, const float* bias, float momentum, float* mean,
                     float* variance, float* running_mean, float* running_variance, float* partial) {
  __shared__ Pack centres[4];  // the first pixel, so that the squares do not cancel
  Pack sum{};
  Pack squares{};
  if (own_pack() < packs) {
    const Pack centre = unpacked(input[own_pack()]);
    if (threadIdx.x < 4) centres[threadIdx.x] = centre;
    each_pixel(pixels, packs, true, [&](Index at) {
      const Pack value = unpacked(input[at]);
      EACH(i) {
        const float offset = value.at[i] - centre.at[i];
        sum.at[i] += offset;
        squares.at[i] += offset * offset;
      }
    });
  }
  total(sum, squares, packs, partial, [&](int channel, float offsets, float squared) {
    const float offset = offsets / pixels;
    mean[channel] = centres[channel % 32 / 8].at[channel % 8] + offset;
    variance[channel] = fmaxf(squared / pixels - offset * offset, 0);
    running_mean[channel] += momentum * (mean[channel] + (bias ? bias[channel] : 0) - running_mean[channel]);
    running_variance[channel] +=
        momentum * (variance[channel] * pixels / (pixels - 1) - running_variance[channel]);
  });
}

/// One value for each channel, and what follows them. `bias`, which the input lacks, may be null.
struct Norm {
  const float* bias;
  const float* mean;
  const float* variance;
  const float* gain;
  const float* shift;
  float epsilon;
  int relu;
};

/// A Norm for this thread's channels.
struct Affine {
  Pack mean;
  Pack slope;
  Pack shift;

  __device__ explicit Affine(const Norm& norm) {
    EACH(i) {
      const int channel = own_pack() * 8 + i;
      mean.at[i] = norm.mean[channel] - (norm.bias ? norm.bias[channel] : 0);
      slope.at[i] = norm.gain[channel] * rsqrtf(norm.variance[channel] + norm.epsilon);
      shift.at[i] = norm.shift[channel];
    }
  }

  __device__ float of(const Pack& value, int i) const {
    return fmaf(value.at[i] - mean.at[i], slope.at[i], shift.at[i]);
  }
};

/// `added` may be null.
KERNEL normalise(Index pixels, Index packs, In input, Norm norm, In added, Out output) {
  if (own_pack() >= packs) return;
  const Affine affine(norm);
  each_pixel(pixels, packs, false, [&](Index at) {
    Pack value = unpacked(input[at]);
    const Pack other = added ? unpacked(added[at]) : Pack{};
    EACH(i) {
      const float sum = affine.of(value, i) + other.at[i];
      value.at[i] = norm.relu && sum < 0 ? 0 : sum;  // NaN stays
    }
    output[at] = packed(value);
  });
}

/// Where something was added before a ReLU, only the `output` tells what it let through, and that gradient
/// goes to `passed`. Otherwise both are null.
KERNEL normalise_weight_gradients(Index pixels, Index packs, In input, Norm norm, In output, In gradient,
                                  Out passed, float* of_bias, float* of_gain, float* of_shift,
                                  float* partial) {
  Pack sum{};
  Pack along{};
  if (own_pack() < packs) {
    const Affine affine(norm);
    each_pixel(pixels, packs, true, [&](Index at) {
      const Pack value = unpacked(input[at]);
      const Pack result = output ? unpacked(output[at]) : Pack{};
      Pack slope = unpacked(gradient[at]);
      EACH(i) {
        if (output ? result.at[i] <= 0 : norm.relu && affine.of(value, i) <= 0) slope.at[i] = 0;
        sum.at[i] += slope.at[i];
        along.at[i] += slope.at[i] * (value.at[i] - affine.mean.at[i]);
      }
      if (passed) passed[at] = packed(slope);
    });
  }
  total(sum, along, packs, partial, [&](int channel, float plain, float weighted) {
    of_bias[channel] = 0;
    of_gain[channel] = weighted * rsqrtf(norm.variance[channel] + norm.epsilon);
    of_shift[channel] = plain;
  });
}

KERNEL normalise_input_gradient(Index pixels, Index packs, In input, Norm norm, In gradient,
                                const float* of_gain, const float* of_shift, Out of_input) {
  if (own_pack() >= packs) return;
  const Affine affine(norm);
  Pack mean;
  Pack trend;
  EACH(i) {
    const int channel = own_pack() * 8 + i;
    mean.at[i] = of_shift[channel] / pixels;
    trend.at[i] = of_gain[channel] * rsqrtf(norm.variance[channel] + norm.epsilon) / pixels;
  }
  each_pixel(pixels, packs, false, [&](Index at) {
    const Pack value = unpacked(input[at]);
    Pack slope = unpacked(gradient[at]);
    EACH(i) {
      const float through = norm.relu && affine.of(value, i) <= 0 ? 0 : slope.at[i];
      slope.at[i] =
          affine.slope.at[i] * (through - mean.at[i] - trend.at[i] * (value.at[i] - affine.mean.at[i]));
    }
    of_input[at] = packed(slope);
  });
}

KERNEL channel_sums(Index pixels, Index packs, In input, float* sums, float* partial) {
  Pack sum{};
  if (own_pack() < packs) {
    each_pixel(pixels, packs, true, [&](Index at) {
      const Pack value = unpacked(input[at]);
      EACH(i) sum.at[i] += value.at[i];
    });
  }
  total(sum, {}, packs, partial, [&](int channel, float all, float) { sums[channel] = all; });
}

// Changes of size. A block takes one row of one scene.

/// The rows and columns of the large and of the small maps, and the packs of one pixel.
struct Sizes {
  int rows;
  int columns;
  int small_rows;
  int small_columns;
  int packs;
};

template <class Work>
__device__ void each_in_row(int columns, int packs, Work work) {
  for (int place = threadIdx.x; place < columns * packs; place += 256) work(place / packs, place % packs);
}

/// Where a place on an axis of `to` lies on one of `from`, as PyTorch's with align_corners=False.
__device__ float source_of(int place, int from, int to) {
  return fminf(fmaxf(static_cast<float>(from) / to * (place + 0.5F) - 0.5F, 0), from - 1);
}

/// Of a pixel of the doubled map, among squares that hold 2 x 2 of them each.
__device__ Index square_at(const Sizes& sizes, Index scene, int row, int column) {
  const Index square = (scene * sizes.small_rows + row / 2) * sizes.small_columns + column / 2;
  return (square * 4 + row % 2 * 2 + column % 2) * sizes.packs;
}

/// The doubled map plus its bias, resized, and the skip behind it.
KERNEL rejoin(Sizes sizes, In squares, const float* bias, In skip, Out output) {
  const Index line = blockIdx.x;
  const Index scene = blockIdx.x / sizes.rows;
  const float y = source_of(blockIdx.x % sizes.rows, 2 * sizes.small_rows, sizes.rows);
  each_in_row(sizes.columns, sizes.packs, [&](int column, int pack) {
    const Index pixel = line * sizes.columns + column;
    const float x = source_of(column, 2 * sizes.small_columns, sizes.columns);
    const Stored kept = skip[pixel * sizes.packs + pack];
    Pack sum;
    EACH(i) sum.at[i] = bias[pack * 8 + i];
#pragma unroll
    for (int corner = 0; corner < 4; ++corner) {
      const float down = y - floorf(y);
      const float across = x - floorf(x);
      const float weight = (corner / 2 ? down : 1 - down) * (corner % 2 ? across : 1 - across);
      const Pack value = unpacked(
          squares[square_at(sizes, scene, corner / 2 ? ceilf(y) : y, corner % 2 ? ceilf(x) : x) + pack]);
      EACH(i) sum.at[i] += weight * value.at[i];
    }
    output[pixel * 2 * sizes.packs + pack] = packed(sum);
    output[(pixel * 2 + 1) * sizes.packs + pack] = kept;
  });
}

/// Calls work(place, weight) for the places on an axis of `to` that draw on this one of `from`.
template <class Work>
__device__ void each_reader(int source, int from, int to, Work work) {
  const int first = max(static_cast<int>((source - 0.5F) * to / from - 0.5F), 0);
  for (int place = first; place < to && source_of(place, from, to) < source + 1; ++place) {
    const float weight = 1 - fabsf(source_of(place, from, to) - source);
    if (weight > 0) work(place, weight);
  }
}

/// A block takes a row of the doubled map.
KERNEL rejoin_gradient(Sizes sizes, In gradient, Out of_squares) {
  const Index scene = blockIdx.x / (2 * sizes.small_rows);
  const int row = blockIdx.x % (2 * sizes.small_rows);
  each_in_row(2 * sizes.small_columns, sizes.packs, [&](int column, int pack) {
    Pack sum{};
    each_reader(row, 2 * sizes.small_rows, sizes.rows, [&](int y, float down) {
      each_reader(column, 2 * sizes.small_columns, sizes.columns, [&](int x, float across) {
        const Pack value =
            unpacked(gradient[((scene * sizes.rows + y) * sizes.columns + x) * 2 * sizes.packs + pack]);
        EACH(i) sum.at[i] += down * across * value.at[i];
      });
    });
    of_squares[square_at(sizes, scene, row, column) + pack] = packed(sum);
  });
}

/// The second half of each pixel's channels.
KERNEL rejoin_skip_gradient(Sizes sizes, In gradient, Out of_skip) {
  each_in_row(sizes.columns, sizes.packs, [&](int column, int pack) {
    const Index pixel = static_cast<Index>(blockIdx.x) * sizes.columns + column;
    of_skip[pixel * sizes.packs + pack] = gradient[(pixel * 2 + 1) * sizes.packs + pack];
  });
}

/// The largest of 2 x 2 pixels, and which of them is the first to hold it.
struct Window {
  Index first;
  Index down;
  Index across;
  Pack largest;
  int winner[8];

  __device__ Window(const Sizes& sizes, In input, int column, int pack)
      : down(sizes.columns * sizes.packs), across(sizes.packs) {
    const Index scene = blockIdx.x / sizes.small_rows;
    first = (scene * sizes.rows + blockIdx.x % sizes.small_rows * 2) * down + column * 2 * across + pack;
#pragma unroll
    for (int corner = 0; corner < 4; ++corner) {
      const Pack value = unpacked(input[at(corner)]);
      EACH(i) {
        if (corner > 0 && value.at[i] <= largest.at[i]) continue;
        if (corner > 0 && isnan(largest.at[i])) continue;
        largest.at[i] = value.at[i];
        winner[i] = corner;
      }
    }
  }

  __device__ Index at(int corner) const { return first + corner / 2 * down + corner % 2 * across; }
};

__device__ Index small_at(const Sizes& sizes, int column, int pack) {
  return (static_cast<Index>(blockIdx.x) * sizes.small_columns + column) * sizes.packs + pack;
}

KERNEL max_pool(Sizes sizes, In input, Out output) {
  each_in_row(sizes.small_columns, sizes.packs, [&](int column, int pack) {
    output[small_at(sizes, column, pack)] = packed(Window(sizes, input, column, pack).largest);
  });
}

KERNEL max_pool_gradient(Sizes sizes, In input, In gradient, Out of_input) {
  each_in_row(sizes.small_columns, sizes.packs, [&](int column, int pack) {
    const Window window(sizes, input, column, pack);
    const Pack slope = unpacked(gradient[small_at(sizes, column, pack)]);
    // An odd last row or column is in no window, so the one beside it gives it its zeros.
    const int rows = blockIdx.x % sizes.small_rows == sizes.small_rows - 1 ? 2 + sizes.rows % 2 : 2;
    const int columns = column == sizes.small_columns - 1 ? 2 + sizes.columns % 2 : 2;
    for (int y = 0; y < rows; ++y) {
      for (int x = 0; x < columns; ++x) {
        Pack share;
        EACH(i) share.at[i] = x < 2 && window.winner[i] == y * 2 + x ? slope.at[i] : 0;
        of_input[window.first + y * window.down + x * window.across] = packed(share);
      }
    }
  });
}

// Noise: the draws of draw_normal in common/arrays/noise.cpp.

using Bits = unsigned long long;

__device__ Bits scramble(Bits value) {
  value += 0x9E3779B97F4A7C15ULL;
  value = (value ^ (value >> 30)) * 0xBF58476D1CE4E5B9ULL;
  value = (value ^ (value >> 27)) * 0x94D049BB133111EBULL;
  return value ^ (value >> 31);
}

/// `count` draws for each stream, by the block's y. A `name` other than 0 is the hash that tensor_stream
/// takes.
KERNEL normal_draws(Index count, const Bits* streams, Bits name, float* draws) {
  const Index draw = blockIdx.x * 256LL + threadIdx.x;
  if (draw >= count) return;
  const Bits stream = name == 0 ? streams[blockIdx.y] : scramble(scramble(streams[blockIdx.y]) ^ name);
  const Bits bits = scramble(stream + (draw / 128 * 64 + draw % 64) * 0x9E3779B97F4A7C15ULL);
  const float radius = sqrtf(-2 * logf(static_cast<float>((bits >> 40) + 1) * 0x1p-24F));
  const float turn = static_cast<float>(bits & 0xFFFFFF) * 0x1p-23F;
  draws[blockIdx.y * count + draw] = radius * (draw % 128 < 64 ? cospif(turn) : sinpif(turn));
}

#pragma once

#include <mutex>
#include <optional>
#include <string>

#include "common/kernels/batch_norm.h"
#include "common/network/tensors.h"

namespace dart {

/// A network's numbers, under the names that PyTorch's modules would give them.
struct Weights {
  Tensors parameters;
  Tensors buffers;  ///< the running statistics of batch normalisation

  /// Convolutions with their normalisation folded in, as Mode::kFrozen makes them. Clear it when a parameter
  /// changes.
  struct Folded {
    at::Tensor weight;  ///< in Winograd's form, where that suits
    at::Tensor bias;
  };
  std::map<std::string, Folded> folded;
  std::mutex folding;

  [[nodiscard]] int64_t parameter_count() const;

  /// Both kinds together, sharing their memory.
  [[nodiscard]] Tensors all() const;
};

/// Multiplicative noise on the activations of the `reach` coarsest levels.
struct Disturbance {
  int reach = 0;
  double sigma = 0;
  uint64_t stream = 0;
};

struct ConvOptions {
  int64_t stride = 1;
  bool bias = true;
};

/// An architecture is a function over these layers, and is written once: run with Mode::kCreate on a small
/// input, it also defines the weights. Maps are (N, C, H, W).
class Layers {
 public:
  /// kFrozen is kInfer on the CPU, for weights that stay as they are and maps of one size.
  enum class Mode : char { kCreate, kTrain, kInfer, kFrozen };

  /// With kCreate, `seed` decides the first weights, which are drawn as PyTorch's defaults are.
  Layers(Weights& weights, Mode mode, int seed = 0, Disturbance disturbance = {})
      : weights_(weights), mode_(mode), seed_(seed), disturbance_(disturbance) {}

  /// Adds (N, width, 1, 1) to the outputs of the next convolution.
  void mark_next(at::Tensor marks) { marks_ = std::move(marks); }

  /// Keeps the size, or divides it by the stride.
  at::Tensor conv(const std::string& name, const at::Tensor& input, int64_t channels, int64_t kernel,
                  ConvOptions options = {});

  /// A transposed convolution that doubles the size.
  at::Tensor upsample(const std::string& name, const at::Tensor& input, int64_t channels, int64_t kernel);

  /// Upsamples to as many channels as `skip` has, resizes to its size, and puts it behind.
  at::Tensor rejoin(const std::string& name, const at::Tensor& input, const at::Tensor& skip);

  /// A convolution, batch normalisation and then the ending.
  at::Tensor conv_norm(const std::string& conv_name, const std::string& norm_name, const at::Tensor& input,
                       int64_t channels, int64_t kernel, const Ending& ending, ConvOptions options = {});

  /// With kCreate: NAME.weight and NAME.bias of a dense layer.
  void create_dense(const std::string& name, int64_t inputs, int64_t outputs);

  /// Marks the activations of the coarsest level, 0, or of the next, 1.
  [[nodiscard]] at::Tensor disturbed(int level, const at::Tensor& map);
  /// The former, once the network has run.
  [[nodiscard]] const at::Tensor& deepest() const { return deepest_; }

 private:
  Normalisation normalisation(const std::string& name, int64_t channels);
  at::Tensor convolve(const at::Tensor& input, const at::Tensor& weight, const at::Tensor& bias,
                      int64_t stride);

  /// A convolution's weight, and its bias if it has one.
  std::pair<at::Tensor, at::Tensor> kernels(const std::string& name, at::IntArrayRef shape, int64_t channels,
                                            bool has_bias);
  const Weights::Folded& folded(const std::string& conv_name, const Normalisation& norm, bool by_winograd);

  /// Created uniform within 1 / sqrt(fan_in).
  const at::Tensor& drawn(const std::string& name, at::IntArrayRef shape, int64_t fan_in);
  const at::Tensor& filled(Tensors& among, const std::string& name, int64_t size, float value);

  Weights& weights_;
  Mode mode_;
  int seed_;
  Disturbance disturbance_;
  at::Tensor marks_;
  at::Tensor deepest_;
};

/// Over 2 x 2 pixels.
at::Tensor max_pooled(const at::Tensor& map);

/// Bilinearly, to the rows and columns of `like`.
at::Tensor resized(const at::Tensor& map, const at::Tensor& like);

}  // namespace dart

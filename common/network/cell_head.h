#pragma once

#include "common/dataset/model_card.h"
#include "common/network/layers.h"

namespace dart {

/// What ties a coarse network to its own region. Interpolation cannot tell a mountain from the plain beside
/// it, so each cell of the target grid gets a gain and an offset. It also gets a weight on each of a few
/// features, which a dense layer reads from the whole map.
class CellHead {
 public:
  /// Adds its parameters to `weights`. `deepest` is a map like those that it will read.
  CellHead(const ModelCard& card, const at::Tensor& deepest, int64_t parts, int seed, at::Device device,
           Weights& weights);

  /// From the network's deepest map to the features of each part: (N, P, K). With a `dropout` above 0, each
  /// sample needs a stream.
  [[nodiscard]] at::Tensor features(const at::Tensor& deepest, const Weights& weights, double dropout,
                                    const at::Tensor& streams) const;

  /// Corrects the interpolated parts, (N, P, H, W). `features` may be undefined.
  [[nodiscard]] at::Tensor corrected(const at::Tensor& parts, const at::Tensor& features,
                                     const Weights& weights) const;

 private:
  int64_t parts_;
  std::vector<int64_t> blocks_;  ///< of the deepest map, that the dense layer reads
  at::Tensor static_maps_;       ///< (S, H x W); undefined if there is none
};

}  // namespace dart

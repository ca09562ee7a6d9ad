#pragma once

#include "common/dataset/model_card.h"

// What the classical methods see of a sample, in fitting and in forecasting alike.
namespace dart {

/// A model's inputs (C, h, w) in deviations from their means. A missing value counts as the mean.
Array standardised(Array inputs, const ModelCard& card);

/// The features of a scene's pixels: each predictor, interpolated bilinearly, and for the forest also its
/// mean and deviation over the 5 x 5 pixels around, as far as the grid reaches.
class PixelFeatures {
 public:
  PixelFeatures(const Array& inputs, const ModelCard& card);

  static size_t count(const ModelCard& card) { return card.inputs.size() * (card.arch == "forest" ? 3 : 1); }

  /// Fills `count` values.
  void read(size_t pixel, std::span<float> into) const;

  /// (H x W, count)
  [[nodiscard]] Array all() const;

 private:
  Array maps_;  ///< (C, H, W)
  size_t count_;
};

}  // namespace dart

#pragma once

#include "common/network/model.h"

namespace dart {

/// The exponential moving average of a model's parameters and running statistics, as a model of its own.
class WeightAverage {
 public:
  /// `parameters` is the flat tensor that those of `followed` lie in. Its statistics are moved into another.
  WeightAverage(Model& followed, at::Tensor parameters);

  /// The weight of the newest values at this step, counted from 1, in an average over `span` steps.
  static double share(int64_t step, double span);

  void update(const at::Tensor& share) const;

  [[nodiscard]] Model& model() { return model_; }

 private:
  Model model_;
  at::Tensor followed_parameters_;
  at::Tensor followed_statistics_;
  at::Tensor parameters_;
  at::Tensor statistics_;
};

}  // namespace dart

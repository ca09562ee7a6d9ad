#include "stages/train/weight_average.h"

#include <algorithm>

namespace dart {

WeightAverage::WeightAverage(Model& followed, at::Tensor parameters)
    : model_(followed.card(), followed.compute(), 0),
      followed_parameters_(std::move(parameters)),
      followed_statistics_(flatten_together(followed.weights().buffers)),
      parameters_(followed_parameters_.clone()),
      statistics_(flatten_together(model_.weights().buffers)) {
  for (auto& [name, tensor] : model_.weights().parameters) {
    const at::Tensor& twin = followed.weights().parameters.at(name);
    tensor = parameters_.as_strided(twin.sizes(), twin.strides(), twin.storage_offset());
  }
}

double WeightAverage::share(int64_t step, double span) {
  // Larger at the start, so that the first weights are soon forgotten.
  return std::min(std::max(1 / span, 9 / static_cast<double>(step + 9)), 1.0);
}

void WeightAverage::update(const at::Tensor& share) const {
  parameters_.lerp_(followed_parameters_, share);
  statistics_.lerp_(followed_statistics_, share);
}

}  // namespace dart

#include "stages/verify/logistic_rival.h"

#include <cmath>

#include "common/arrays/npy.h"
#include "common/classical/features.h"
#include "common/core/parallel.h"
#include "common/core/random.h"
#include "stages/verify/scales.h"

namespace dart {

LogisticRival::LogisticRival(Stage& stage, const Thresholds& thresholds, const std::vector<Time>& train,
                             int threads)
    : samples_(stage.layout().samples()), grids_(read_sample_grids(stage)) {
  constexpr size_t kPixels = 100'000;
  const Statistics statistics = read_json(stage.input(stage.layout().stats()));
  card_ = {.inputs = statistics.channels,
           .mean = statistics.mean,
           .std = statistics.std,
           .coarse_grid = grids_.coarse,
           .target_grid = grids_.target};
  const size_t each = kPixels / train.size() + 1;
  Array features({each * train.size(), card_.inputs.size()});
  std::vector<float> observed(features.shape[0]);
  parallel_for(train.size(), threads, [&](size_t scene) {
    const Array target =
        thresholds.target.oriented(read_npy(samples_.target(train[scene]), grids_.target.shape()));
    Survey survey;
    survey.add(target.values);
    const std::vector<size_t> pixels = survey.candidates(target.values.size());
    const PixelFeatures source(inputs(train[scene]), card_);
    for (size_t row = scene * each; row < (scene + 1) * each; ++row) {
      const size_t pixel = pixels[hash_of(row) % pixels.size()];
      source.read(pixel, features.plane(row));
      observed[row] = target.values[pixel];
    }
  });
  for (const double threshold : thresholds.values) {
    const auto limit = static_cast<float>(thresholds.target.oriented(threshold));
    std::vector<double> events;
    std::vector<double> cases;
    for (const float value : observed) {
      events.push_back(value <= limit ? 1 : 0);
      cases.push_back(std::isnan(value) ? 0 : 1);
    }
    fits_.push_back(Logistic::fit(features, events, cases));
  }
}

Array LogisticRival::inputs(Time time) const {
  return read_npy(samples_.coarse(time), grids_.coarse_shape());
}

std::vector<std::vector<float>> LogisticRival::probabilities(Time time) const {
  const Array features = PixelFeatures(inputs(time), card_).all();
  const size_t width = features.shape[1];
  std::vector<std::vector<float>> maps(fits_.size(), std::vector<float>(features.shape[0]));
  for (size_t level = 0; level < fits_.size(); ++level) {
    for (size_t pixel = 0; pixel < features.shape[0]; ++pixel)
      maps[level][pixel] = fits_[level].probability(std::span(features.values).subspan(pixel * width, width));
  }
  return maps;
}

}  // namespace dart

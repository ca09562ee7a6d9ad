#pragma once

#include "common/forecast/forecaster.h"

namespace dart {

constexpr const char* kForecastMemoryAdvice = "see what else uses it, or set device: cpu";

/// One sample, with every predictor on the coarse grid.
struct Case {
  Time time;
  Array fields;   ///< (1, C, h, w)
  Array members;  ///< (E, C, h, w); empty for most data

  /// With the members of an input ensemble, where the folder has them.
  static Case read(const SampleFolder& samples, const SampleGrids& grids, Time time);
  static std::vector<fs::path> files(const SampleFolder& samples, Time time);
};

/// The patterns of the tensors in a named group. Any other text is a pattern itself. None for noise on
/// activations.
std::vector<std::string> group_patterns(const std::string& group);

/// A transformed forecast on the scale where a `noise` ensemble adds its noise. For a quantity that is learnt
/// by its logarithm that is the cube root, on which the errors of rain are about even and Gaussian.
Array noise_scale(Array transformed, const Target& quantity);

/// As many as keep the threads busy within some tens of megabytes of forecasts, or a GPU within 640 MB.
size_t cases_at_once(const EnsembleSettings& settings, const Grid& target, int threads, bool on_gpu);

/// Forecasts with stored models, once or as an ensemble. A member depends on its number, the seed and the
/// case alone.
class Ensemble {
 public:
  /// `names` are of the study's models, and `channels` those of the cases.
  Ensemble(Stage& stage, const std::vector<std::string>& names, const std::vector<std::string>& channels);

  /// Member by member over all the cases, so that weights are perturbed once for all of them. Gives the
  /// transformed quantity.
  std::vector<Forecast> forecast(const std::vector<Case>& cases, const EnsembleSettings& settings, int seed,
                                 int threads);

  [[nodiscard]] const ModelCard& card() const { return sources_.front().forecaster.card(); }

  [[nodiscard]] bool on_gpu() const { return sources_.front().forecaster.device().is_cuda(); }

  /// How many tensors a group holds.
  [[nodiscard]] size_t count_tensors(const std::string& group, const EnsembleSettings& settings) const;

  /// The amplitude of each cosine of the `noise` ensemble, on its `noise_scale`: (H, W).
  void set_noise(const Array& amplitudes);

 private:
  struct Source {
    Forecaster forecaster;
    std::vector<size_t> channels;
  };

  static Array inputs_of(const Source& source, const Case& scene, const EnsembleSettings& settings,
                         size_t member, uint64_t stream);
  [[nodiscard]] std::vector<Forecast> one_member(const std::vector<const Case*>& cases,
                                                 const std::vector<uint64_t>& streams,
                                                 const EnsembleSettings& settings, size_t member,
                                                 const Disturbance& disturbance, int threads) const;
  [[nodiscard]] std::vector<at::Tensor> fitted_noise(const std::vector<uint64_t>& streams, int threads) const;
  [[nodiscard]] int64_t draw_at(Time time, const EnsembleSettings& settings) const;

  std::vector<Source> sources_;
  std::chrono::hours step_;
  at::Tensor noise_amplitudes_;
  std::optional<Cosines> target_cosines_;
};

}  // namespace dart

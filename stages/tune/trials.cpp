#include "stages/tune/trials.h"

#include <cmath>

#include "common/arrays/npy.h"
#include "common/core/parallel.h"
#include "common/dataset/climatology.h"
#include "common/scores/contingency.h"

namespace dart {
namespace {

constexpr int kMembers = 10;
constexpr size_t kDraws = 1000;

double sum_of(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0);
}

}  // namespace

Trials::Trials(Stage& stage, const std::string& name, const std::vector<Time>& train,
               const std::vector<Time>& scenes, int threads)
    : samples_(stage.layout().samples()),
      grids_(read_sample_grids(stage)),
      times_(scenes),
      blocks_(weather_episodes(scenes, std::chrono::hours{VerifySettings().episode_gap_hours},
                               std::chrono::hours{VerifySettings().episode_hours})),
      seed_(stage.study().models.at(name).seed),
      threads_(threads),
      ensemble_(stage, stage.study().models.at(name).from, grids_.channels),
      climatology_(blocks_.back() + 1) {
  std::vector<std::pair<double, double>> sums(times_.size());
  parallel_for(times_.size(), threads, [&](size_t scene) {
    const Array observed = read_npy(samples_.target(times_[scene]), grids_.target.shape());
    sums[scene] = {
        present_sum(crps_maps(climatological_ensemble(samples_, observed.shape, train, times_[scene]),
                              observed.values)
                        .plane(kFairCrps)),
        present_count(observed.values)};
  });
  for (size_t scene = 0; scene < sums.size(); ++scene) {
    climatology_[blocks_[scene]] += sums[scene].first;
    pixels_ += sums[scene].second;
  }
}

void Trials::each_forecast(const EnsembleSettings& settings,
                           const std::function<void(size_t, const Array&, const Array&)>& use) {
  const size_t wave = cases_at_once(settings, grids_.target, threads_, ensemble_.on_gpu());
  for (size_t first = 0; first < times_.size(); first += wave) {
    std::vector<Case> cases;
    for (size_t scene = first; scene < std::min(first + wave, times_.size()); ++scene)
      cases.push_back(Case::read(samples_, grids_, times_[scene]));
    const std::vector<Forecast> forecasts = ensemble_.forecast(cases, settings, seed_, threads_);
    parallel_for(cases.size(), threads_, [&](size_t index) {
      use(first + index, forecasts[index].values,
          read_npy(samples_.target(cases[index].time), grids_.target.shape()));
    });
  }
}

Trial Trials::run(EnsembleSettings settings) {
  settings.members = kMembers;
  std::vector<Trial> scenes(times_.size());
  each_forecast(settings, [&](size_t scene, const Array& transformed, const Array& observed) {
    const std::optional<Forecast> forecast = physical_forecast({transformed}, ensemble_.card());
    scenes[scene].crps = {HUGE_VAL};
    if (!forecast) return;
    const Array& members = forecast->values;
    scenes[scene].crps = {present_sum(crps_maps(members, observed.values).plane(kFairCrps))};
    scenes[scene].pixels.add(members, ensemble_mean(members), observed.values);
    scenes[scene].scene_means.add_scene_means(members, observed.values);
  });
  Trial trial{std::vector<double>(climatology_.size())};
  for (size_t scene = 0; scene < scenes.size(); ++scene) {
    trial.crps[blocks_[scene]] += scenes[scene].crps[0];
    trial.pixels.merge(scenes[scene].pixels);
    trial.scene_means.merge(scenes[scene].scene_means);
  }
  return trial;
}

Array Trials::error_amplitudes() {
  const Cosines cosines(grids_.target.shape(), at::kCPU);
  std::vector<at::Tensor> powers(times_.size());
  each_forecast({}, [&](size_t scene, const Array& forecast, const Array& observed) {
    const Target& quantity = ensemble_.card().quantity;
    const auto scaled = [&](const Array& map) { return to_tensor(noise_scale(map, quantity), at::kCPU); };
    powers[scene] =
        cosines.of(scaled(forecast).sub_(scaled(quantity.transformed(observed))).nan_to_num_(0)).square_();
  });
  for (const at::Tensor& power : std::span(powers).subspan(1)) powers[0].add_(power);
  return to_array(powers[0].mul_(static_cast<double>(powers[0].numel()) / pixels_).sqrt_());
}

double Trials::crps(const Trial& trial) const { return ratio_of(sum_of(trial.crps), pixels_); }

double Trials::crpss(const Trial& trial) const {
  return 1 - ratio_of(sum_of(trial.crps), sum_of(climatology_));
}

Interval Trials::difference(const Trial& one, const Trial& other) const {
  const Bootstrap bootstrap(climatology_.size(), kDraws);
  const std::vector<double> counts = bootstrap.counts();
  std::vector<double> draws(bootstrap.draws());
  for (size_t draw = 0; draw < draws.size(); ++draw) {
    const auto drawn = [&](const std::vector<double>& sums) {
      return std::inner_product(sums.begin(), sums.end(), &counts[draw * sums.size()], 0.0);
    };
    draws[draw] = ratio_of(drawn(other.crps) - drawn(one.crps), drawn(climatology_));
  }
  return bootstrap.interval(crpss(one) - crpss(other), draws);
}

}  // namespace dart

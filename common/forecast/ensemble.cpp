#include "common/forecast/ensemble.h"

#include <bit>

#include "common/arrays/noise.h"
#include "common/arrays/npy.h"
#include "common/core/parallel.h"
#include "common/core/random.h"
#include "common/network/executor.h"
#include "common/settings/prerequisites.h"

namespace dart {
namespace {

/// The levels, from the deepest up, whose activations a group disturbs.
int reach_of(const std::string& group) { return group == "coarse" ? 1 : (group == "coarse-wide" ? 2 : 0); }

/// Of unit variance, with little power in waves under eight cells: (C, h, w).
Array smooth_noise(const Shape& shape, uint64_t stream) {
  constexpr double kWavelengthCells = 12;
  const Cosines cosines({shape[1], shape[2]}, at::kCPU);
  const at::Tensor amplitudes =
      unit_variance(cosines.frequencies().mul_(kWavelengthCells).square_().neg_().exp_());
  return to_array(
      cosines.maps(white_noise(stream_tensor({stream}, at::kCPU), shape).mul_(amplitudes)).squeeze(0));
}

Array with_noise(Array transformed, const Array& noise, const Target& quantity) {
  transformed = noise_scale(std::move(transformed), quantity);
  std::ranges::transform(transformed.values, noise.values, transformed.values.begin(), std::plus());
  if (quantity.transform != "log") return transformed;
  for (float& value : transformed.values)
    value = std::copysign(std::log1p(std::abs(value * value * value)), value);
  return transformed;
}

}  // namespace

Array noise_scale(Array transformed, const Target& quantity) {
  if (quantity.transform != "log") return transformed;
  for (float& value : transformed.values)
    value = std::copysign(std::cbrt(std::expm1(std::abs(value))), value);
  return transformed;
}

std::vector<fs::path> Case::files(const SampleFolder& samples, Time time) {
  if (fs::exists(samples.members(time))) return {samples.coarse(time), samples.members(time)};
  return {samples.coarse(time)};
}

Case Case::read(const SampleFolder& samples, const SampleGrids& grids, Time time) {
  Case scene{time, read_npy(samples.coarse(time), grids.coarse_shape())};
  scene.fields.shape.insert(scene.fields.shape.begin(), 1);
  if (!fs::exists(samples.members(time))) return scene;
  Shape shape = scene.fields.shape;
  shape[0] =
      std::max<size_t>(element_count(NpyFile(samples.members(time)).shape()) / scene.fields.values.size(), 1);
  scene.members = read_npy(samples.members(time), shape);
  return scene;
}

std::vector<std::string> group_patterns(const std::string& group) {
  if (reach_of(group) > 0) return {};
  if (group.empty() || group == "all") return {"*"};
  if (group == "decoder") return {"decoder.*", "background.*", "extreme.*", "cells.*"};
  return {group, group + ".*"};
}

size_t cases_at_once(const EnsembleSettings& settings, const Grid& target, int threads, bool on_gpu) {
  const size_t values = element_count(target.shape()) * (settings.kind.empty() ? 2 : settings.members);
  if (on_gpu) return std::bit_floor(std::clamp<size_t>(160'000'000 / values, 1, 128));
  return threads * std::clamp<size_t>(12'000'000 / (values * threads), 1, 16);
}

Ensemble::Ensemble(Stage& stage, const std::vector<std::string>& names,
                   const std::vector<std::string>& channels)
    : step_(stage.study().period.every_hours) {
  // One thread to a sample, so that the bytes do not depend on how many there are.
  const Compute compute = choose_compute(stage.study().device, "tf32", 1);
  for (const std::string& name : names) {
    const ModelCard card = read_json(stage.input(stage.layout().model(name)));
    sources_.push_back(
        {Forecaster(card, stage.layout().weights(name), compute), find_inputs(name, card.inputs, channels)});
    if (card.quantity != this->card().quantity)
      throw InputError("'{}' and '{}' learnt from different data sets, and cannot be joined", names.front(),
                       name);
  }
}

size_t Ensemble::count_tensors(const std::string& group, const EnsembleSettings& settings) const {
  return sources_.front().forecaster.parameters(group_patterns(group), settings.tensors == "kernels").size();
}

void Ensemble::set_noise(const Array& amplitudes) {
  const at::Device device = sources_.front().forecaster.device();
  noise_amplitudes_ = to_tensor(amplitudes, device);
  target_cosines_.emplace(amplitudes.shape, device);
}

std::vector<at::Tensor> Ensemble::fitted_noise(const std::vector<uint64_t>& streams, int threads) const {
  constexpr size_t kGpuBatch = 8;
  const at::Device device = noise_amplitudes_.device();
  return in_batches(streams.size(), kGpuBatch, device, threads, [&](const std::vector<size_t>& scenes) {
    std::vector<uint64_t> own(scenes.size());
    std::ranges::transform(scenes, own.begin(), [&](size_t scene) { return streams[scene]; });
    const at::Tensor white = white_noise(stream_tensor(own, device), card().target_grid.shape());
    return target_cosines_->maps(white.mul_(noise_amplitudes_));
  });
}

int64_t Ensemble::draw_at(Time time, const EnsembleSettings& settings) const {
  return settings.kind != "spw" || settings.refresh_every == 0
             ? 0
             : time.time_since_epoch() / (step_ * settings.refresh_every);
}

Array Ensemble::inputs_of(const Source& source, const Case& scene, const EnsembleSettings& settings,
                          size_t member, uint64_t stream) {
  const bool has_members = !settings.kind.empty() && !scene.members.values.empty();
  const std::span<const float> fields =
      has_members ? scene.members.plane(member % scene.members.shape[0]) : scene.fields.plane(0);
  Array inputs({source.channels.size(), scene.fields.shape[2], scene.fields.shape[3]}, 0);
  if (settings.input_noise > 0 && !has_members)
    inputs = smooth_noise(inputs.shape, tensor_stream(stream, "inputs"));
  for (size_t input = 0; input < source.channels.size(); ++input) {
    const ModelCard& card = source.forecaster.card();
    const bool is_certain =
        is_clock_channel(card.inputs[input]) || std::ranges::contains(card.static_inputs, card.inputs[input]);
    const auto scale = static_cast<float>(is_certain ? 0 : settings.input_noise * card.std[input]);
    const std::span<float> values = inputs.plane(input);
    std::ranges::transform(values, fields.subspan(source.channels[input] * values.size()), values.begin(),
                           [=](float noise, float value) { return value + scale * noise; });
  }
  return inputs;
}

std::vector<Forecast> Ensemble::one_member(const std::vector<const Case*>& cases,
                                           const std::vector<uint64_t>& streams,
                                           const EnsembleSettings& settings, size_t member,
                                           const Disturbance& disturbance, int threads) const {
  const Source& source = sources_[member % sources_.size()];
  std::vector<Array> inputs(cases.size());
  parallel_for(cases.size(), settings.input_noise > 0 ? threads : 1, [&](size_t index) {
    inputs[index] = inputs_of(source, *cases[index], settings, member, streams[index]);
  });
  return source.forecaster(inputs, streams, disturbance, !settings.kind.empty(), threads);
}

std::vector<Forecast> Ensemble::forecast(const std::vector<Case>& cases, const EnsembleSettings& settings,
                                         int seed, int threads) {
  std::map<int64_t, std::vector<const Case*>> by_draw;
  for (const Case& scene : cases) by_draw[draw_at(scene.time, settings)].push_back(&scene);
  if (settings.kind.empty())
    return one_member(by_draw[0], std::vector<uint64_t>(cases.size()), settings, 0, {}, threads);

  const Shape shape = card().target_grid.shape();
  const auto members = static_cast<size_t>(settings.members);
  std::vector<Forecast> forecasts(cases.size());
  parallel_for(cases.size(), threads,
               [&](size_t index) { forecasts[index].values = Array({members, shape[0], shape[1]}); });
  const bool perturbs = settings.kind == "spw";
  const std::vector<std::string> names =
      perturbs
          ? sources_[0].forecaster.parameters(group_patterns(settings.group), settings.tensors == "kernels")
          : std::vector<std::string>();
  const bool adds_noise = settings.kind == "noise";
  const bool shares_pass =
      adds_noise && settings.input_noise == 0 &&
      std::ranges::all_of(cases, [](const Case& scene) { return scene.members.values.empty(); });
  for (const auto& [draw, scenes] : by_draw) {
    std::vector<Forecast> passes;
    for (size_t member = 0; member < members; ++member) {
      const uint64_t stream = member_stream(seed, member, draw);
      std::vector<uint64_t> streams(scenes.size());
      std::ranges::transform(scenes, streams.begin(), [&](const Case* scene) {
        return hash_of(stream, scene->time.time_since_epoch().count());
      });
      if (perturbs)
        sources_[member % sources_.size()].forecaster.perturb(names, settings.sigma, stream, threads);
      if (member == 0 || !shares_pass) {
        passes = one_member(scenes, streams, settings, member,
                            {perturbs ? reach_of(settings.group) : 0, settings.sigma, stream}, threads);
      }
      const std::vector<at::Tensor> noise =
          adds_noise ? fitted_noise(streams, threads) : std::vector<at::Tensor>();
      parallel_for(scenes.size(), threads, [&](size_t place) {
        const auto keep = [&](const Array& map) {
          std::ranges::copy(map.values, forecasts[scenes[place] - cases.data()].values.plane(member).begin());
        };
        if (adds_noise) {
          keep(with_noise(passes[place].values, to_array(noise[place]), card().quantity));
        } else {
          keep(passes[place].values);
        }
      });
    }
  }
  return forecasts;
}

}  // namespace dart

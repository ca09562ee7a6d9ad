#include "common/forecast/forecaster.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/mul.h>
#include <fnmatch.h>

#include <algorithm>
#include <bit>

#include "common/core/parallel.h"
#include "common/network/executor.h"

namespace dart {
namespace {

/// As many scenes as fill a GPU, within some hundreds of megabytes for a layer.
size_t gpu_batch(const ModelCard& card) {
  constexpr size_t kValues = 24'000'000;
  const size_t values =
      element_count(card.target_grid.shape()) * (card.grid == "coarse" ? 4 : std::max(card.width, 4));
  return std::bit_floor(std::clamp<size_t>(kValues / values, 1, 32));
}

}  // namespace

std::optional<Forecast> physical_forecast(Forecast transformed, const ModelCard& card) {
  if (!all_finite(transformed.values.values)) return std::nullopt;
  const auto physical = [&](Array maps) {
    for (size_t at = 0; !card.mask.values.empty() && at < maps.values.size(); at += card.mask.values.size()) {
      const std::span map = std::span(maps.values).subspan(at, card.mask.values.size());
      std::ranges::transform(map, card.mask.values, map.begin(), std::plus());
    }
    return card.quantity.physical(std::move(maps));
  };
  auto& [values, extreme] = transformed;
  const auto subtract_from_values = [&] {
    std::ranges::transform(values.values, extreme.values, extreme.values.begin(), std::minus());
  };
  // Under a transform the parts do not add up, so the extreme one is what the background leaves.
  const bool by_background = !extreme.values.empty() && card.quantity != Target();
  if (by_background) subtract_from_values();
  values = physical(std::move(values));
  if (by_background) {
    extreme = physical(std::move(extreme));
    subtract_from_values();
  }
  return transformed;
}

Forecaster::Forecaster(ModelCard card, const fs::path& weights, const Compute& compute)
    : card_(std::move(card)) {
  Safetensors stored = Safetensors::parse(MappedFile(weights).bytes(), weights);
  card_.read_maps(stored, weights);
  if (is_classical(card_.arch)) {
    classical_ = classical_method(card_, std::move(stored), weights);
  } else {
    network_ = std::make_unique<Model>(card_, compute, 0);
    load_tensors(network_->weights().all(), stored, weights);
  }
}

std::vector<Forecast> Forecaster::operator()(const std::vector<Array>& inputs,
                                             const std::vector<uint64_t>& streams,
                                             const Disturbance& disturbance, bool whole_only,
                                             int threads) const {
  std::vector<Forecast> forecasts(inputs.size());
  if (classical_) {
    parallel_for(inputs.size(), threads,
                 [&](size_t scene) { forecasts[scene] = {classical_(inputs[scene])}; });
    return forecasts;
  }
  const auto pass = [&](const std::vector<size_t>& scenes) {
    const Shape& shape = inputs.front().shape;
    Array batch({scenes.size(), shape[0], shape[1], shape[2]});
    std::vector<uint64_t> own;
    for (const size_t scene : scenes) {
      std::ranges::copy(inputs[scene].values, batch.plane(own.size()).begin());
      own.push_back(streams[scene]);
    }
    const at::Tensor parts =
        network_->transformed(to_tensor(batch, device()), {stream_tensor(own, device()), disturbance});
    const at::Tensor whole = parts.sum(1, true);
    return whole_only || parts.size(1) == 1 ? whole : at::cat({whole, parts.narrow(1, 1, 1)}, 1);
  };
  std::vector<at::Tensor> maps = in_batches(inputs.size(), gpu_batch(card_), device(), threads, pass);
  parallel_for(maps.size(), threads, [&](size_t scene) {
    const at::Tensor both = std::move(maps[scene]);
    forecasts[scene] = {to_array(both[0]), both.size(0) == 2 ? to_array(both[1]) : Array()};
  });
  return forecasts;
}

std::vector<std::string> Forecaster::parameters(const std::vector<std::string>& patterns,
                                                bool kernels_only) const {
  std::vector<std::string> names;
  for (const auto& entry : network_->weights().parameters) {
    const auto matches = [&](const std::string& pattern) {
      return ::fnmatch(pattern.c_str(), entry.first.c_str(), 0) == 0;
    };
    if (std::ranges::any_of(patterns, matches) && (!kernels_only || entry.second.dim() > 1))
      names.push_back(entry.first);
  }
  return names;
}

void Forecaster::perturb(const std::vector<std::string>& names, double sigma, uint64_t stream, int threads) {
  const Tensors& parameters = network_->weights().parameters;
  for (const std::string& name : names) {
    if (!stored_.contains(name)) stored_[name] = parameters.at(name).clone();
  }
  std::vector<std::string> touched;
  std::ranges::set_union(std::exchange(perturbed_, names), names, std::back_inserter(touched));
  if (!touched.empty()) network_->weights().folded.clear();
  const at::Tensor streams = stream_tensor({stream}, device());
  parallel_for(touched.size(), device().is_cpu() ? threads : 1, [&](size_t index) {
    const std::string& name = touched[index];
    const at::Tensor& clean = stored_.at(name);
    at::Tensor parameter = parameters.at(name);
    if (std::ranges::binary_search(names, name)) {
      at::mul_out(parameter, clean, noise_factors(streams, clean.sizes(), sigma, name).squeeze(0));
    } else {
      parameter.copy_(clean);
    }
  });
}

}  // namespace dart

#include "common/forecast/forecaster.h"

#include <fnmatch.h>

#include <algorithm>

#include "common/arrays/noise.h"
#include "common/core/parallel.h"

namespace dart {
namespace {

Safetensors read_weights(const fs::path& path) { return Safetensors::parse(MappedFile(path).bytes(), path); }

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

Forecaster::Forecaster(ModelCard card, fs::path weights, const Compute& compute)
    : card_(std::move(card)), origin_(std::move(weights)) {
  Safetensors stored = read_weights(origin_);
  card_.read_maps(stored, origin_);
  if (is_classical(card_.arch)) {
    classical_ = classical_method(card_, std::move(stored), origin_);
  } else {
    network_ = std::make_unique<Model>(card_, compute, 0);
    load_tensors(network_->weights().all(), stored, origin_);
  }
}

Forecast Forecaster::operator()(const Array& inputs, const Chance& chance) const {
  if (classical_) return {classical_(inputs)};
  const at::Tensor parts =
      network_->transformed(to_tensor(inputs, network_->compute().device).unsqueeze(0), chance).squeeze(0);
  return {to_array(parts.sum(0)), parts.size(0) == 2 ? to_array(parts[1]) : Array()};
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
  if (stored_.arrays.empty()) stored_ = read_weights(origin_);
  std::vector<std::string> touched;
  std::ranges::set_union(std::exchange(perturbed_, names), names, std::back_inserter(touched));
  if (!touched.empty()) network_->weights().folded.clear();
  parallel_for(touched.size(), threads, [&](size_t index) {
    const std::string& name = touched[index];
    const Array& clean = stored_.arrays.at(name);
    Array values(clean.shape, 0);
    if (std::ranges::binary_search(names, name)) draw_normal(tensor_stream(stream, name), 0, values.values);
    std::ranges::transform(clean.values, values.values, values.values.begin(),
                           [=](float weight, float noise) { return perturbed(weight, sigma, noise); });
    network_->weights().parameters.at(name).copy_(to_tensor(values, at::kCPU));
  });
}

}  // namespace dart

#include "stages/train/borrow.h"

#include <cmath>

#include "common/core/sha256.h"
#include "common/settings/prerequisites.h"

namespace dart {
namespace {

bool overlap(const Box& one, const Box& other) {
  const double apart = std::abs(std::remainder((one.west + one.east - other.west - other.east) / 2, 360));
  return one.south < other.north && other.south < one.north &&
         apart < (one.east - one.west + other.east - other.west) / 2;
}

bool is_at_home(const ModelCard& card, const SampleGrids& grids) {
  return card.target_grid == grids.target && card.coarse_grid == grids.coarse;
}

void check_fit(const std::string& name, const ModelCard& card, const SampleGrids& grids) {
  find_inputs(name, card.inputs, grids.channels);
  const Target& quantity = card.quantity;
  if (std::tie(quantity.name, quantity.units, quantity.above) !=
      std::tie(grids.quantity.name, grids.quantity.units, grids.quantity.above)) {
    throw InputError("models.{}.borrow: it learnt {} in {}, and this study is of {} in {}", name,
                     quantity.long_name(), quantity.units, grids.quantity.long_name(), grids.quantity.units);
  }
  if ((card.arch == "mos" && card.target_grid != grids.target) ||
      (card.arch == "ridge" && !is_at_home(card, grids)))
    throw InputError("models.{}.borrow: {} has a fit for each pixel of its own region, and serves no other",
                     name, card.arch == "mos" ? "MOS" : "ridge");
  for (const auto& [theirs, ours] : {std::pair{card.coarse_grid.step(), grids.coarse.step()},
                                     {card.target_grid.step(), grids.target.step()}}) {
    if (std::abs(theirs - ours) > kSamePlace)
      throw InputError(
          "models.{}.borrow: it learnt on a grid of {:g} degrees, and this study's is {:g}; use the same "
          "steps",
          name, theirs, ours);
  }
  const Shape shape = (card.grid == "coarse" ? grids.coarse : grids.target).shape();
  if (std::min(shape[0], shape[1]) >> card.levels == 0)
    throw InputError("models.{}.borrow: this study's grid is too small for its {} levels; widen the region",
                     name, card.levels);
}

}  // namespace

Job borrowing_job(Stage& stage, const std::string& name, Time sample) {
  const Layout layout = stage.layout();
  const fs::path folder = stage.study().models.at(name).borrow;
  const fs::path card_file = folder / layout.model(name).filename();
  const fs::path weights_file = folder / layout.weights(name).filename();
  if (!fs::exists(card_file) || !fs::exists(weights_file))
    throw InputError("models.{}.borrow: {} is not a trained model's folder, like work/models/dart", name,
                     folder);
  const SampleGrids grids = read_sample_grids(stage);
  Json description = read_json(card_file);
  const ModelCard card = description;
  check_fit(name, card, grids);

  // Only where it has seen some of this region can it have seen these scenes.
  const Grid home = description.value("/borrowed/grid"_json_pointer, card.target_grid);
  description.update(
      {{"coarse_grid", grids.coarse},
       {"target_grid", grids.target},
       {"borrowed", {{"grid", home}, {"overlaps", overlap(home.bounds(), grids.target.bounds())}}}});
  const bool moves = !is_at_home(card, grids);
  if (moves) description.erase("cell_features");
  Job job{.name = name, .inputs = {card_file, weights_file, layout.samples().grids()}};
  if (moves && stage.study().observes()) job.inputs.push_back(layout.climatology());
  if (moves && !card.static_inputs.empty()) job.inputs.push_back(layout.samples().static_fields());
  job.make = [=, &stage](Outputs& out) {
    const std::string hash = stage.workspace().hash(weights_file);
    if (description.value(kWeightsHashKey, hash) != hash)
      throw InputError("{} is damaged, or belongs to another model; copy {} again", weights_file, folder);
    Safetensors weights = Safetensors::parse(MappedFile(weights_file).bytes(), weights_file);
    if (moves) {
      std::erase_if(weights.arrays, [](const auto& entry) {
        return entry.first.starts_with("cells.") || entry.first.starts_with("static.");
      });
      weights.arrays.merge(maps_of(stage, description, sample).arrays);
    }
    const std::string bytes = weights.bytes();
    Json bound = description;
    bound[kWeightsHashKey] = sha256(bytes);
    out.write_json(layout.model(name), bound);
    out.write(layout.weights(name), bytes);
  };
  return job;
}

}  // namespace dart

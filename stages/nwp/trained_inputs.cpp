#include "stages/nwp/trained_inputs.h"

#include <algorithm>

#include "common/dataset/model_card.h"
#include "common/sources/field_index.h"

namespace dart {
namespace {

void add_static_maps(Stage& stage, const std::string& model, const ModelCard& card, const Shape& coarse,
                     std::vector<Predictor>& statics) {
  if (card.static_inputs.empty()) return;
  const fs::path path = stage.input(stage.layout().weights(model));
  const Safetensors weights = Safetensors::parse(MappedFile(path).bytes(), path);
  for (const std::string& name : card.static_inputs) {
    const auto stored = weights.arrays.find("static." + name + ".coarse");
    if (stored == weights.arrays.end() || stored->second.shape != coarse)
      throw InputError("{} lacks its map of {}; copy the model again, or train it again", path, name);
    const auto known = std::ranges::find(statics, name, &Predictor::name);
    if (known == statics.end()) {
      statics.emplace_back(name, "", name, stored->second, true);
    } else if (bytes_of(known->values.values) != bytes_of(stored->second.values)) {
      throw InputError("'{}' has another {} than the other models; name one with --model", model, name);
    }
  }
}

}  // namespace

TrainedInputs read_trained_inputs(Stage& stage, const Shape& coarse) {
  TrainedInputs inputs;
  for (const std::string& model : stage.models()) {
    for (const std::string& source : stage.study().sources_of(model)) {
      const Json stored = read_json(stage.input(stage.layout().model(source)));
      const ModelCard card = stored;
      add_static_maps(stage, source, card, coarse, inputs.statics);
      for (const std::string& name : wanted_by(card.inputs, {}, 0).names) {
        if (!std::ranges::contains(card.inputs_with_gaps, name) && !has_natural_gaps(term_of_predictor(name)))
          inputs.whole.insert(name);
      }
      for (const auto& [name, units] : stored.value("input_units", std::map<std::string, std::string>())) {
        if (inputs.units.try_emplace(term_of_predictor(name), units).first->second != units)
          throw InputError("'{}' has {} in other units than the other models; name one with --model", source,
                           name);
      }
    }
  }
  std::ranges::sort(inputs.statics, {}, &Predictor::name);
  return inputs;
}

}  // namespace dart

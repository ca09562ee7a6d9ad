#include "common/sources/predictor_builder.h"

#include <algorithm>
#include <cmath>

#include "common/sources/clock_channels.h"
#include "common/sources/recipes.h"
#include "common/sources/units.h"

namespace dart {
namespace {

Array cook(const Recipe& recipe, std::vector<Array> ingredients) {
  if (!recipe.formula) return std::move(ingredients.front());
  Array map(ingredients.front().shape);
  std::vector<float> point(ingredients.size());
  for (size_t node = 0; node < map.values.size(); ++node) {
    for (size_t term = 0; term < point.size(); ++term) point[term] = ingredients[term].values[node];
    map.values[node] = recipe.formula(point);
  }
  return map;
}

/// A height is a valid geopotential, and the reverse, so only the level shows that one is labelled as the
/// other.
void refuse_height(const Term& term, const std::vector<float>& values) {
  constexpr double kScaleHeightM = 7400;
  if (term.quantity != "z" || term.level_hpa > 850) return;
  const double usual = kGravity * kScaleHeightM * std::log(1013 / term.level_hpa);
  const auto odd =
      std::ranges::find_if(values, [=](float value) { return value < usual / 3 || value > usual * 3; });
  if (odd == values.end()) return;
  throw InputError(
      "{} is {:.0f} m**2 s**-2, where about {:.0f} is usual; give a height the units 'm', and a "
      "geopotential 'm**2 s**-2'",
      term.describe(), *odd, usual);
}

}  // namespace

PredictorBuilder::PredictorBuilder(const Wanted& wanted, const FieldIndex& local, const FieldIndex& fetched,
                                   const Grid& grid)
    : wanted_(wanted), local_(local), fetched_(fetched), month_{.grid = grid} {
  for (size_t index = 0; index < wanted.names.size(); ++index) {
    const Term& term = wanted.predictors[index];
    const Quantity* quantity = find_quantity(term.quantity);
    const std::string own = wanted.units.contains(term) ? wanted.units.at(term) : "";
    month_.predictors.push_back(
        {wanted.names[index], quantity != nullptr ? std::string(quantity->units) : own, term.describe(), {}});
  }
}

std::optional<Term> PredictorBuilder::add(Time time) {
  std::set<Term> at_hand = local_.terms_at(time);
  at_hand.merge(fetched_.terms_at(time));
  std::vector<Array> maps;
  std::vector<const Candidate*> used;
  for (size_t index = 0; index < wanted_.predictors.size(); ++index) {
    const auto recipe = choose_recipe(wanted_.predictors[index], at_hand);
    if (!recipe) return exact_terms(wanted_.predictors[index]).front();
    std::vector<Array> ingredients;
    for (const Term& term : recipe->terms) {
      auto reading = read(time, term);
      if (!reading) return term;
      if (wanted_.units.contains(term))
        match_units(wanted_.units.at(term), *reading->field->source, reading->map.values);
      used.push_back(reading->field);
      ingredients.push_back(std::move(reading->map));
    }
    maps.push_back(cook(*recipe, std::move(ingredients)));
    Predictor& predictor = month_.predictors[index];
    if (predictor.units.empty()) predictor.units = used.back()->source->units;
    if (const std::string& how = recipe->formula ? recipe->estimate : used.back()->remark; !how.empty())
      estimates_[predictor.name] = how;
  }
  month_.times.push_back(time);
  month_.preliminary.push_back(
      std::ranges::any_of(used, [](const Field* field) { return field->key.preliminary; }));
  for (const Field* field : used) {
    comments_.insert(field->source->comment);
    if (month_.producer.empty()) month_.producer = field->source->producer;
  }
  for (size_t index = 0; index < maps.size(); ++index) {
    std::vector<float>& values = month_.predictors[index].values.values;
    values.insert(values.end(), maps[index].values.begin(), maps[index].values.end());
  }
  return std::nullopt;
}

Era5Month PredictorBuilder::finish() {
  if (month_.times.empty()) return month_;
  comments_.erase("");
  month_.comment = fmt::format("{}", fmt::join(comments_, "\n"));
  for (size_t index = 0; index < month_.predictors.size(); ++index) {
    Predictor& predictor = month_.predictors[index];
    refuse_fraction(wanted_.predictors[index], predictor.values.values);
    refuse_height(wanted_.predictors[index], predictor.values.values);
    if (estimates_.contains(predictor.name)) predictor.long_name += ", " + estimates_[predictor.name];
  }
  Era5Month month = month_;
  for (const std::string& name : wanted_.clocks) {
    std::vector<float>& values = month.predictors.emplace_back(name, "1", name).values.values;
    for (const Time time : month.times)
      values.insert(values.end(), element_count(month.grid.shape()), clock_value(name, time));
  }
  for (const Predictor& fixed : wanted_.statics) {
    std::vector<float>& values = month.predictors.emplace_back(fixed).values.values;
    for (size_t step = 1; step < month.times.size(); ++step) values.append_range(fixed.values.values);
  }
  return month;
}

/// The user's files come first, unless theirs is preliminary and the fetched one final.
std::optional<Reading> PredictorBuilder::read(Time time, const Term& term) const {
  auto own = local_.read(time, term, month_.grid, true);
  if (own && !own->field->key.preliminary) return own;
  auto fetched = fetched_.read(time, term, month_.grid, false);
  return fetched && (!own || !fetched->field->key.preliminary) ? fetched : own;
}

/// A fraction is a valid percentage, so the range check on each map cannot see this fault.
void PredictorBuilder::refuse_fraction(const Term& term, const std::vector<float>& values) const {
  if (term.quantity != "r" || term.level_hpa < 300 ||
      std::ranges::any_of(values, [](float value) { return value > 1.5F; }))
    return;
  throw InputError(
      "{} never passes 1.5% in {}, so it is a fraction and not in percent; give it the units '1'",
      term.describe(), month_of(month_.times.front()));
}

Era5Month predictors_at(const Wanted& wanted, const FieldIndex& index, const Grid& grid, Time time) {
  const FieldIndex none;
  PredictorBuilder builder(wanted, index, none, grid);
  if (const auto lacking = builder.add(time))
    throw InputError("the source has no {} at {} that covers {}, nor the fields to derive it from{}",
                     lacking->describe(), iso(time), wanted.region.describe(),
                     index.describe_unfit(*lacking));
  return builder.finish();
}

}  // namespace dart

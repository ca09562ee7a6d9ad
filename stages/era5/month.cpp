#include "stages/era5/month.h"

#include <algorithm>
#include <cmath>

#include "common/core/text.h"
#include "common/fields/gridded_artifacts.h"
#include "stages/era5/recipes.h"

namespace dart {
namespace {

double cell_area(const Grid& grid) {
  const Box box = grid.bounds();
  return (box.north - box.south) * (box.east - box.west) /
         static_cast<double>((grid.latitudes.size() - 1) * (grid.longitudes.size() - 1));
}

/// Builds a month, time by time.
class MonthBuilder {
 public:
  MonthBuilder(const Wanted& wanted, const FieldIndex& local, const FieldIndex& fetched, const Grid& grid)
      : wanted_(wanted), local_(local), fetched_(fetched), month_{.grid = grid} {
    for (size_t index = 0; index < wanted.names.size(); ++index) {
      const Term& term = wanted.predictors[index];
      const Quantity* quantity = find_quantity(term.quantity);
      month_.predictors.push_back({wanted.names[index],
                                   quantity != nullptr ? std::string(quantity->units) : "",
                                   term.describe(),
                                   {}});
    }
  }

  /// The first term that is lacking, if the time cannot be added.
  std::optional<Term> add(Time time) {
    std::set<Term> at_hand = local_.terms_at(time);
    at_hand.merge(fetched_.terms_at(time));
    std::vector<Array> maps;
    std::vector<const Field*> used;
    for (size_t index = 0; index < wanted_.predictors.size(); ++index) {
      const auto recipe = choose_recipe(wanted_.predictors[index], at_hand);
      if (!recipe) return exact_terms(wanted_.predictors[index]).front();
      std::vector<Array> ingredients;
      for (const Term& term : recipe->terms) {
        auto reading = read(time, term);
        if (!reading) return term;
        used.push_back(reading->field);
        ingredients.push_back(std::move(reading->map));
      }
      maps.push_back(cook(*recipe, std::move(ingredients)));
      Predictor& predictor = month_.predictors[index];
      if (predictor.units.empty()) predictor.units = used.back()->source->units;
      if (!recipe->estimate.empty()) estimates_[predictor.name] = recipe->estimate;
    }
    month_.times.push_back(time);
    month_.preliminary.push_back(
        std::ranges::any_of(used, [](const Field* field) { return field->key.preliminary; }));
    for (const Field* field : used) comments_.insert(field->source->comment);
    for (size_t index = 0; index < maps.size(); ++index) {
      std::vector<float>& values = month_.predictors[index].values.values;
      values.insert(values.end(), maps[index].values.begin(), maps[index].values.end());
    }
    return std::nullopt;
  }

  void write(const fs::path& path, Outputs& out) {
    if (month_.times.empty()) return;
    comments_.erase("");
    month_.comment = fmt::format("{}", fmt::join(comments_, "\n"));
    for (size_t index = 0; index < month_.predictors.size(); ++index) {
      Predictor& predictor = month_.predictors[index];
      refuse_fraction(wanted_.predictors[index], predictor.values.values);
      if (estimates_.contains(predictor.name)) predictor.long_name += ", " + estimates_[predictor.name];
    }
    if (!estimates_.empty()) out.note("derived", estimates_);
    out.write(path, netcdf_bytes(month_));
  }

 private:
  /// The user's files come first, unless theirs is preliminary and the fetched one final.
  [[nodiscard]] std::optional<Reading> read(Time time, const Term& term) const {
    auto own = local_.read(time, term, month_.grid, true);
    if (own && !own->field->key.preliminary) return own;
    auto fetched = fetched_.read(time, term, month_.grid, false);
    return fetched && (!own || !fetched->field->key.preliminary) ? fetched : own;
  }

  static Array cook(const Recipe& recipe, std::vector<Array> ingredients) {
    if (!recipe.formula) return std::move(ingredients.front());
    Array map(ingredients.front().shape);
    std::vector<float> point(ingredients.size());
    for (size_t node = 0; node < map.values.size(); ++node) {
      for (size_t term = 0; term < point.size(); ++term) point[term] = ingredients[term].values[node];
      map.values[node] = recipe.formula(point);
    }
    return map;
  }

  /// A fraction is a valid percentage, so the range check on each map cannot see this fault.
  void refuse_fraction(const Term& term, const std::vector<float>& values) const {
    if (term.quantity != "r" || term.level_hpa < 300 ||
        std::ranges::any_of(values, [](float value) { return value > 1.5F; }))
      return;
    throw InputError(
        "{} never passes 1.5% in {}, so it is a fraction and not in percent; give it the units '1'",
        term.describe(), month_of(month_.times.front()));
  }

  const Wanted& wanted_;
  const FieldIndex& local_;
  const FieldIndex& fetched_;
  Era5Month month_;
  std::set<std::string> comments_;
  std::map<std::string, std::string> estimates_;
};

FieldIndex index_replies(const MonthPlan& plan, const Wanted& wanted, const KeptReplies& replies) {
  Wanted plain = wanted;
  plain.member.reset();
  plain.run.reset();
  return {plain, replies.files_for(plan.reply_uses()), {plan.times.begin(), plan.times.end()}};
}

bool on_the_hour(Time time) { return civil(time).minute == 0; }

}  // namespace

Needs MonthPlan::reply_uses() const {
  Needs all = from_cds;
  for (const auto& [time, terms] : preliminary) all[time].insert(terms.begin(), terms.end());
  return all;
}

MonthPlan plan_month(std::vector<Time> times, const Wanted& wanted, const FieldIndex& local, bool uses_cds) {
  MonthPlan plan{.times = std::move(times)};
  for (const Time time : plan.times) {
    const std::set<Term> at_hand = local.terms_at(time);
    const bool can_fetch = uses_cds && on_the_hour(time);
    bool servable = true;
    for (size_t index = 0; index < wanted.predictors.size(); ++index) {
      const Term& predictor = wanted.predictors[index];
      const auto recipe = choose_recipe(predictor, at_hand);
      if (!recipe && !uses_cds) local.refuse_faulty_gap(time, wanted.names[index], predictor);
      if (recipe && !recipe->estimate.empty() && !can_fetch)
        local.refuse_thinner_estimate(time, wanted.names[index], predictor);
      servable &= recipe.has_value();
      // ERA5's own field is better than an estimate.
      const bool fetches = can_fetch && (!recipe || !recipe->estimate.empty());
      for (const Term& term : recipe ? recipe->terms : exact_terms(predictor)) {
        for (const Field& field : local.fields(time, term)) {
          plan.files.insert(field.source->file);
          plan.cuts.insert(field.source->cut);
          if (can_fetch && field.key.preliminary && term.quantity != "ivt")
            plan.preliminary[time].insert(term);
        }
      }
      for (const Term& term : fetches ? exact_terms(predictor) : std::vector<Term>{}) {
        if (!at_hand.contains(term)) plan.from_cds[time].insert(term);
      }
    }
    plan.servable += servable ? 1 : 0;
  }
  return plan;
}

Grid common_grid(const std::vector<Grid>& grids, const Box& region) {
  // Among equally fine grids the choice must not depend on the order of the files.
  Grid grid = *std::ranges::min_element(grids, {}, [](const Grid& one) {
    return std::tuple(std::round(1e6 * cell_area(one)), one.latitudes.front(), one.longitudes.front());
  });
  for (const Grid& other : grids) {
    const Box reach = other.bounds().widened(kSamePlace);
    std::erase_if(grid.latitudes,
                  [&](double latitude) { return latitude > reach.north || latitude < reach.south; });
    std::erase_if(grid.longitudes,
                  [&](double longitude) { return longitude > reach.east || longitude < reach.west; });
  }
  if (!grid.covers(region)) {
    throw InputError(
        "the sources are on different grids, and the nodes that all of them reach do not cover the region "
        "({}); raise era5.margin or shrink the region",
        region.describe());
  }
  return grid;
}

Needs worth_asking_again(const MonthPlan& plan, const Wanted& wanted, const KeptReplies& replies,
                         const Grid& grid) {
  const FieldIndex fetched = index_replies(plan, wanted, replies);
  Needs again;
  for (const auto& [time, terms] : plan.reply_uses()) {
    for (const Term& term : terms) {
      const auto reading = fetched.read(time, term, grid, false);
      if (!reading || reading->field->key.preliminary) again[time].insert(term);
    }
  }
  return again;
}

void write_month(const MonthPlan& plan, const Wanted& wanted, const FieldIndex& local,
                 const KeptReplies& replies, const Grid& grid, const fs::path& path, Outputs& out) {
  const FieldIndex fetched = index_replies(plan, wanted, replies);
  MonthBuilder builder(wanted, local, fetched, grid);
  Absences absences;
  for (const Time time : plan.times) {
    const auto lacking = builder.add(time);
    if (!lacking) continue;
    const std::string said = replies.no_data_at(time, *lacking);
    const std::string lack =
        fmt::format("{} no {} at this time", plan.from_cds.contains(time) ? "the CDS sent" : "the source has",
                    lacking->describe());
    absences[time] = "no ERA5: " + (said.empty() ? lack : "the CDS says: " + excerpt(said, 200));
  }
  builder.write(path, out);
  if (!absences.empty()) out.write(absences_of(path), absences_csv(absences));
  if (!plan.from_cds.empty()) out.protect();
}

}  // namespace dart

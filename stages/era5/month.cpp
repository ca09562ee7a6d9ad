#include "stages/era5/month.h"

#include <algorithm>
#include <cmath>

#include "common/core/text.h"
#include "common/fields/resampling.h"
#include "common/sources/predictor_builder.h"
#include "common/sources/recipes.h"

namespace dart {
namespace {

FieldIndex index_replies(const MonthPlan& plan, const Wanted& wanted, const KeptReplies& replies) {
  Wanted plain = wanted;
  plain.member.reset();
  plain.run.reset();
  plain.is_era5 = true;
  return {plain, replies.files_for(plan.reply_uses()), {plan.times.begin(), plan.times.end()}};
}

bool on_the_hour(Time time) { return civil(time).minute == 0; }

bool is_verbatim(const Field& field, const Term& term) {
  const Quantity* quantity = find_quantity(term.quantity);
  return quantity != nullptr && field.source->variable == quantity->name &&
         field.source->units == quantity->units && field.source->group.empty() && !field.key.run &&
         !field.key.period && !is_total(term);
}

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
      plan.is_verbatim &= predictor.quantity != "cin" && (!recipe || recipe->estimate.empty());
      // ERA5's own field is better than an estimate.
      const bool fetches = can_fetch && (!recipe || !recipe->estimate.empty());
      for (const Term& term : recipe ? recipe->terms : exact_terms(predictor)) {
        for (const Candidate& field : local.fields(time, term)) {
          plan.files.insert(field.source->file);
          if (!field.earlier_file.empty()) plan.files.insert(field.earlier_file);
          plan.is_verbatim &= is_verbatim(field, term);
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
  PredictorBuilder builder(wanted, local, fetched, grid);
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
  if (const Era5Month month = builder.finish(); !month.times.empty()) out.write(path, netcdf_bytes(month));
  if (!builder.estimates().empty()) out.note("derived", builder.estimates());
  if (!absences.empty()) out.write(absences_of(path), absences_csv(absences));
  if (!plan.from_cds.empty()) out.protect();
}

}  // namespace dart

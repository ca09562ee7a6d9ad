#include "common/sources/field_index.h"

#include <algorithm>
#include <cmath>

#include "common/core/log.h"
#include "common/core/text.h"
#include "common/sources/field_files.h"
#include "common/sources/recipes.h"
#include "common/sources/units.h"

namespace dart {
namespace {

/// Names terms. A variable that bears a predictor's own name, as in era5/*.nc, is that predictor.
class TermFinder {
 public:
  explicit TermFinder(const Wanted& wanted) : wanted_(wanted) {}

  Term operator()(const FieldSource& source, double level_hpa) {
    const auto named = std::ranges::find(wanted_.names, lower(source.variable));
    if (named != wanted_.names.end()) return wanted_.predictors[named - wanted_.names.begin()];
    auto [known, is_new] = quantities_.try_emplace(source.variable);
    if (is_new) known->second = quantity_of(source);
    const Quantity* quantity = find_quantity(known->second);
    return {known->second, quantity == nullptr || quantity->on_levels ? level_hpa : 0};
  }

 private:
  const Wanted& wanted_;
  std::map<std::string, std::string> quantities_;
};

Array on_grid(const Field& field, const Term& term, const Grid& grid) {
  Array own = field.read();
  settle_units(term, *field.source, own.values);
  if (field.source->cut->grid == grid) return own;
  Array map(grid.shape());
  Interpolator(field.source->cut->grid, grid).apply(own.values, map.values);
  return map;
}

/// Packing to 16 bits leaves steps of 1/65,000 of a range, which may be a whole archive's and not this map's.
double packing_tolerance(const Term& term, std::span<const float> values) {
  float size = 0;
  for (const float value : values) size = std::fmax(size, std::abs(value));
  return (term.quantity == "t" || term.quantity == "z" || size > 5e4 ? 2e-4 : 2e-3) * size + 1e-12;
}

void refuse_disagreement(const Reading& first, const Reading& second, const Term& term, Time time) {
  const FieldKey& one = first.field->key;
  const FieldKey& other = second.field->key;
  const std::string& origin = first.field->source->origin;
  const double difference = largest_difference(first.map.values, second.map.values);
  if (difference == 0) return;
  if (one.member && other.member && one.member != other.member) {
    throw InputError("{} has several members at {}; choose one with era5.member", origin, iso(time));
  }
  if (one.run && other.run && one.run != other.run) {
    throw InputError("{} has forecasts for {} from the runs of {} and {}; choose one with era5.run", origin,
                     iso(time), iso(*one.run), iso(*other.run));
  }
  // Copies on different grids differ by their interpolation, which is a fault all the same.
  if (difference > packing_tolerance(term, first.map.values)) {
    throw InputError("{} and {} disagree about {} at {}, by up to {:.3g}; keep one of them", origin,
                     second.field->source->origin, term.describe(), iso(time), difference);
  }
}

}  // namespace

Wanted wanted_by(const std::vector<std::string>& names, const Box& region, double margin) {
  Wanted wanted{
      .region = region, .with_margin = region.widened(margin), .scratch = fs::temp_directory_path()};
  for (const std::string& name : names)
    (is_clock_channel(name) ? wanted.clocks : wanted.names).push_back(name);
  for (const std::string& name : wanted.names) wanted.predictors.push_back(term_of_predictor(name));
  return wanted;
}

void Wanted::drop(const std::string& name) {
  const auto place = std::ranges::find(names, name);
  if (place == names.end()) return;
  predictors.erase(predictors.begin() + (place - names.begin()));
  names.erase(place);
}

Wanted wanted_by(const Study& study, const Box& region) {
  const Era5Settings& era5 = study.era5;
  Wanted wanted = wanted_by(era5.variables, region, era5.margin);
  if (era5.member >= 0) wanted.member = era5.member;
  if (!era5.run.empty()) {
    const auto run = try_parse_time(era5.run);
    if (!run)
      throw InputError("era5.run: '{}' is not a time; write it like 2024-06-03T12:00", excerpt(era5.run));
    wanted.run = run->time;
  }
  return wanted;
}

FieldIndex::FieldIndex(const Wanted& wanted, const std::vector<fs::path>& files,
                       const std::set<Time>& times) {
  for (const fs::path& file : files) add_file(wanted, file, times);
}

void FieldIndex::add_file(const Wanted& wanted, const fs::path& file, const std::set<Time>& times) {
  TermFinder term_of(wanted);
  const auto is_wanted = [&](const Term& term) {
    return std::ranges::any_of(wanted.predictors,
                               [&](const Term& predictor) { return may_use(predictor, term); });
  };
  const auto may_serve = [&](const FieldSource& source) {
    variables_.insert(source.variable);
    constexpr double kAnyLevel = 850;
    return std::ranges::any_of(wanted.predictors, [&](const Term& predictor) {
      return may_use(predictor, term_of(source, predictor.level_hpa)) ||
             may_use(predictor, term_of(source, kAnyLevel));
    });
  };
  const auto serves = [&](const FieldSource& source, const FieldKey& key) {
    // The z of an orography file, beside z at a level.
    if (!key.time && term_of(source, key.level_hpa) == Term{"z"}) return false;
    if (!key.time)
      throw InputError("{}: '{}' has no time coordinate; add one", source.origin, source.variable);
    if ((wanted.member && key.member && wanted.member != key.member) ||
        (wanted.run && key.run && wanted.run != key.run))
      return false;
    const Term term = term_of(source, key.level_hpa);
    held_[file].insert(term);
    anywhere_.insert(term);
    span_ = std::minmax({*key.time, span_ ? span_->first : *key.time, span_ ? span_->second : *key.time});
    if ((!times.empty() && !times.contains(*key.time)) || !is_wanted(term)) return false;
    if (source.cut->grid.covers(wanted.region)) return true;
    outside_.try_emplace(*key.time, fmt::format("the region ({}) reaches outside {}, which covers {}",
                                                wanted.region.describe(), source.origin,
                                                source.cut->source_bounds.describe()));
    return false;
  };
  for (Field& field : scan_fields(file, {wanted.with_margin, may_serve, serves}, wanted.scratch)) {
    auto& copies = fields_[field.key.time.value_or(Time{})][term_of(*field.source, field.key.level_hpa)];
    copies.push_back(std::move(field));
    std::ranges::stable_partition(copies, [](const Field& copy) { return !copy.key.preliminary; });
  }
}

std::vector<FieldKey> FieldIndex::keys() const {
  std::vector<FieldKey> keys;
  for (const auto& [time, terms] : fields_) {
    for (const auto& [term, copies] : terms)
      std::ranges::transform(copies, std::back_inserter(keys), &Field::key);
  }
  return keys;
}

FieldIndex FieldIndex::only(Time time, std::optional<Time> run, std::optional<int> member) const {
  FieldIndex part;
  for (const Term& term : terms_at(time)) {
    for (const Field& field : fields(time, term)) {
      if ((!run || !field.key.run || field.key.run == run) &&
          (!member || field.key.member.value_or(0) == member))
        part.fields_[time][term].push_back(field);
    }
  }
  return part;
}

void FieldIndex::refuse_empty(std::string_view files) const {
  if (!outside_.empty()) throw InputError("{}: {}; give wider fields", files, outside_.begin()->second);
  throw InputError("{}: no field there is of use; the variables are {}, from {}", files,
                   variables_.empty() ? "none" : excerpt(fmt::format("{}", fmt::join(variables_, ", ")), 300),
                   describe_times());
}

std::set<Term> FieldIndex::terms_at(Time time) const {
  std::set<Term> terms;
  if (!fields_.contains(time)) return terms;
  for (const auto& entry : fields_.at(time)) terms.insert(entry.first);
  return terms;
}

const std::vector<Field>& FieldIndex::fields(Time time, const Term& term) const {
  static const std::vector<Field> kNone;
  return fields_.contains(time) && fields_.at(time).contains(term) ? fields_.at(time).at(term) : kNone;
}

std::optional<Reading> FieldIndex::read(Time time, const Term& term, const Grid& grid, bool strict) const {
  std::optional<Reading> chosen;
  for (const Field& field : fields(time, term)) {
    if (chosen && (!strict || field.key.preliminary != chosen->field->key.preliminary)) break;
    Reading reading{on_grid(field, term, grid), &field};
    if (chosen) {
      refuse_disagreement(*chosen, reading, term, time);
    } else if (!is_all_missing(reading.map.values)) {
      chosen = std::move(reading);
    }
  }
  return chosen;
}

void FieldIndex::refuse_faulty_gap(Time time, const std::string& name, const Term& predictor) const {
  if (outside_.contains(time)) throw InputError("{}; change the region", outside_.at(time));

  if (!choose_recipe(predictor, anywhere_)) {
    std::vector<double> levels;
    for (const Term& term : anywhere_) {
      if (term.quantity == predictor.quantity && term.level_hpa > 0) levels.push_back(term.level_hpa);
    }
    const std::string held = variables_.empty() ? "no NetCDF or GRIB fields"
                             : levels.empty()   ? excerpt(fmt::format("{}", fmt::join(variables_, ", ")), 300)
                                                : fmt::format("it at {:g} hPa", fmt::join(levels, ", "));
    throw InputError(
        "era5.path has no {} for '{}', nor the fields to derive it from; it holds {}. Add a file, change "
        "era5.variables (or era5.member and era5.run), or set era5.source: [files, cds]",
        predictor.describe(), name, held);
  }
  for (const Term& term : terms_at(time)) {
    const FieldSource& neighbour = *fields(time, term).front().source;
    const auto recipe = choose_recipe(predictor, held_.at(neighbour.file));
    for (const Term& needed : recipe ? recipe->terms : std::vector<Term>{}) {
      if (!fields(time, needed).empty()) continue;
      throw InputError(
          "{} lacks {} at {}, which '{}' needs, though it has other fields then; download it again, or set "
          "era5.source: [files, cds]",
          neighbour.origin, needed.describe(), iso(time), name);
    }
  }
}

void FieldIndex::refuse_thinner_estimate(Time time, const std::string& name, const Term& predictor) const {
  std::set<Term> ingredients = anywhere_;
  ingredients.erase(predictor);
  for (const Term& exact : exact_terms(predictor)) ingredients.erase(exact);
  const auto fullest = choose_recipe(predictor, ingredients);
  for (const Term& needed : fullest ? fullest->terms : std::vector<Term>{}) {
    if (!fields(time, needed).empty()) continue;
    throw InputError(
        "era5.path lacks {} at {}, and '{}' is derived with it at other times; add it, or give files with "
        "the same levels throughout",
        needed.describe(), iso(time), name);
  }
}

void FieldIndex::drop_empty_maps() {
  for (auto& [time, terms] : fields_) {
    for (auto& [term, copies] : terms)
      std::erase_if(copies, [](const Field& copy) { return is_all_missing(copy.read().values); });
    std::erase_if(terms, [](const auto& entry) { return entry.second.empty(); });
  }
}

std::string FieldIndex::describe_times() const {
  return span_ ? fmt::format("{} to {}", iso(span_->first), iso(span_->second)) : "no times";
}

}  // namespace dart

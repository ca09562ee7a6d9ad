#include "common/sources/field_index.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <ranges>

#include "common/core/log.h"
#include "common/core/text.h"
#include "common/sources/accumulations.h"
#include "common/sources/field_files.h"
#include "common/sources/recipes.h"
#include "common/sources/units.h"

namespace dart {
namespace {

/// The roles in which a variable may help to make some predictor.
class RoleFinder {
 public:
  explicit RoleFinder(const Wanted& wanted) : wanted_(wanted) {}

  const std::vector<Role>& operator()(const FieldSource& source, double level_hpa) {
    const auto key = std::tie(level_hpa, source.variable, source.level_type, source.level);
    if (const auto known = roles_.find(key); known != roles_.end()) return known->second;
    std::vector<Role> roles = roles_of(source, level_hpa);
    // A variable that bears a predictor's own name, like t500 in era5/*.nc, is that predictor.
    for (const auto& [name, term] : std::views::zip(wanted_.names, wanted_.predictors)) {
      if (name == lower(source.variable) && (term.level_hpa > 0 || find_quantity(term.quantity) == nullptr))
        roles = {{term}};
    }
    return roles_[key] = std::move(roles);
  }

 private:
  const Wanted& wanted_;
  std::map<std::tuple<double, std::string, std::string, double>, std::vector<Role>, std::less<>> roles_;
};

std::chrono::hours longest_mean(const Wanted& wanted, const Term& term) {
  constexpr std::chrono::hours kDay{24};
  constexpr std::chrono::hours kBucket{6};  // older GFS runs have cloud cover only as its mean over one
  if (is_total(term) || find_quantity(term.quantity) == nullptr) return kDay;
  return term.quantity == "tcc" ? std::max(wanted.longest_mean, kBucket) : wanted.longest_mean;
}

/// Whether what the map is over time lets it stand for the term at an instant.
bool has_fit_statistic(const Wanted& wanted, const Term& term, const FieldSource& source,
                       const FieldKey& key) {
  if (accumulates(term, source, key)) return true;
  if (spans_days(key)) return false;
  if (key.statistic == Statistic::kNone) return true;
  if (key.statistic != Statistic::kMean)
    return find_quantity(term.quantity) == nullptr || (is_total(term) && key.statistic == Statistic::kSum);
  return !key.period || key.period->length() <= longest_mean(wanted, term);
}

/// Of the fields of one run and member only the best are kept, and final ERA5 comes before preliminary.
void keep_best(const Wanted& wanted, std::vector<Candidate>& copies) {
  if (copies.size() == 1) return;
  // The chosen member's file may hold the ensemble's mean too.
  std::set<std::string> with_member;
  for (const Candidate& copy : copies) {
    if (wanted.member && copy.key.member) with_member.insert(copy.source->origin);
  }
  std::erase_if(copies, [&](const Candidate& copy) {
    return !copy.key.member && with_member.contains(copy.source->origin);
  });
  const auto group = [](const Candidate& copy) { return std::pair(copy.key.run, copy.key.member); };
  std::map<std::pair<std::optional<Time>, std::optional<int>>, decltype(Candidate::rank)> best;
  for (const Candidate& copy : copies) {
    auto& rank = best.try_emplace(group(copy), copy.rank).first->second;
    rank = std::min(rank, copy.rank);
  }
  std::erase_if(copies, [&](const Candidate& copy) { return copy.rank > best.at(group(copy)); });
  std::ranges::stable_partition(copies, [](const Candidate& copy) { return !copy.key.preliminary; });
}

/// Leaves the relative vorticity.
void subtract_coriolis(const Grid& grid, Array& absolute) {
  constexpr double kEarthRotation = 7.292115e-5;  // rad/s
  for (const auto& [row, latitude] : std::views::enumerate(grid.latitudes)) {
    const double coriolis = 2 * kEarthRotation * std::sin(latitude * std::numbers::pi / 180);
    for (float& value : absolute.plane(row)) value -= static_cast<float>(coriolis);
  }
}

Array on_grid(const Field& field, const Term& term, const Grid& grid) {
  Array own = field.read();
  settle_units(term, *field.source, own.values);
  if (term.quantity == "vo" && lower(field.source->variable) == "absv")
    subtract_coriolis(field.source->cut->grid, own);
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
  if (one.member != other.member && origin == second.field->source->origin) {
    throw InputError(
        "{} has an ensemble's member at {} beside a field of no member, such as its mean; keep one of them",
        origin, iso(time));
  }
  if (one.run && other.run && one.run != other.run) {
    throw InputError("{} has forecasts for {} from the runs of {} and {}; choose one with era5.run", origin,
                     iso(time), iso(*one.run), iso(*other.run));
  }
  if (const std::string name = describe_variable(*first.field->source);
      name != describe_variable(*second.field->source) && origin == second.field->source->origin &&
      difference > packing_tolerance(term, first.map.values)) {
    throw InputError("{} has both {} and {} for {}; keep one of them", origin, name,
                     describe_variable(*second.field->source), term.describe());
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
  wanted.longest_mean = longest_mean_in(study);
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
  Pending pending;
  for (const fs::path& file : files) add_file(wanted, file, times, pending);
  add_hourly_amounts(wanted, times, pending);
  for (auto& [time, terms] : fields_) {
    for (auto& [term, copies] : terms) keep_best(wanted, copies);
  }
  refuse_long_means(wanted, pending);
}

/// For the message that says why a predictor is lacking.
void FieldIndex::note_variable(const FieldSource& source) {
  variables_.insert(source.variable);
  // ecCodes names some statistics for what they are: avg_t, max_t.
  if (const std::string_view kind = std::string_view(source.variable).substr(0, 4);
      kind == "avg_" || kind == "max_" || kind == "min_" || kind == "std_") {
    unfit_.try_emplace({quantity_of({.variable = source.variable.substr(kind.size())})},
                       fmt::format("{} has '{}', which is {} over time", source.origin, source.variable,
                                   kind == "avg_" ? "a mean" : "a statistic"));
  }
  if (roles_of(source, 0).empty()) {
    unfit_.try_emplace({quantity_of(source)}, fmt::format("{} has only {}, which is of another layer",
                                                          source.origin, describe_variable(source)));
  }
}

void FieldIndex::add_file(const Wanted& wanted, const fs::path& file, const std::set<Time>& times,
                          Pending& pending) {
  constexpr size_t kTotalsToJudgeBy = 48;
  RoleFinder roles(wanted);
  std::set<Term>& held = held_[file];
  const auto is_wanted = [&](const Role& role) {
    return std::ranges::any_of(wanted.predictors,
                               [&](const Term& predictor) { return may_use(predictor, role.term); });
  };
  std::set<std::pair<std::string, std::string>> seen;
  const auto may_serve = [&](const FieldSource& source) {
    constexpr double kAnyLevel = 850;
    if (seen.emplace(source.variable, source.level_type).second) note_variable(source);
    return std::ranges::any_of(roles(source, kAnyLevel), is_wanted) ||
           (source.level == 0 && std::ranges::any_of(roles_at_any_height(source), is_wanted)) ||
           std::ranges::any_of(wanted.predictors, [&](const Term& predictor) {
             return std::ranges::any_of(roles(source, predictor.level_hpa), is_wanted);
           });
  };
  const auto is_asked = [&](const FieldKey& key) { return times.empty() || times.contains(*key.time); };
  size_t other_totals = 0;
  const auto serves_as = [&](const Role& role, const FieldSource& source, const FieldKey& key) {
    const Term& term = role.term;
    if (!has_fit_statistic(wanted, term, source, key)) {
      unfit_.try_emplace(term, fmt::format("'{}' in {} is {}, which cannot stand for one time",
                                           source.variable, source.origin, describe_statistic(source, key)));
      return false;
    }
    held.insert(term);
    anywhere_.insert(term);
    if (key.statistic == Statistic::kMean && !key.period) pending.unbounded_means[term].insert(*key.time);
    // A total at another time may be the one to subtract, or show that the totals grow.
    const bool is_needed = is_asked(key) || (!wanted.is_era5 && accumulates(term, source, key) &&
                                             (key.period || key.run || ++other_totals <= kTotalsToJudgeBy));
    return is_needed && is_wanted(role);
  };
  const auto serves = [&](const FieldSource& source, const FieldKey& key) {
    const std::vector<Role>& all = roles(source, key.level_hpa);
    // The z of an orography file, beside z at a level.
    if (!key.time && std::ranges::contains(all, Term{"z"}, &Role::term)) return false;
    if (!key.time)
      throw InputError("{}: '{}' has no time coordinate; add one", source.origin, source.variable);
    if ((wanted.member && key.member && wanted.member != key.member) ||
        (wanted.run && key.run && wanted.run != key.run))
      return false;
    span_ = std::minmax({*key.time, span_ ? span_->first : *key.time, span_ ? span_->second : *key.time});
    if (wanted.fills_start && key.run == key.time) pending.starts.insert(*key.time);
    if (std::ranges::count_if(all, [&](const Role& role) { return serves_as(role, source, key); }) == 0)
      return false;
    if (source.cut->grid.covers(wanted.region)) return true;
    outside_.try_emplace(*key.time, fmt::format("the region ({}) reaches outside {}, which covers {}",
                                                wanted.region.describe(), source.origin,
                                                source.cut->source_bounds.describe()));
    return false;
  };
  for (const Field& field : scan_fields(file, {wanted.with_margin, may_serve, serves}, wanted.scratch)) {
    for (const Role& role : roles(*field.source, field.key.level_hpa)) {
      if (!is_wanted(role) || !has_fit_statistic(wanted, role.term, *field.source, field.key)) continue;
      Candidate candidate{field, {role.rank}, std::string(remark_on(role, *field.source))};
      if (!wanted.is_era5 && accumulates(role.term, *field.source, field.key)) {
        pending.totals[role.term].push_back(std::move(candidate));
        continue;
      }
      if (field.key.statistic == Statistic::kMean && find_quantity(role.term.quantity) != nullptr) {
        candidate.rank[1] = field.key.period ? field.key.period->length().count() : INT64_MAX;
        candidate.remark = "derived from a mean over time";
      }
      fields_[*field.key.time][role.term].push_back(std::move(candidate));
    }
  }
}

void FieldIndex::add_hourly_amounts(const Wanted& wanted, const std::set<Time>& times, Pending& pending) {
  for (auto& [term, totals] : pending.totals) {
    for (Candidate& amount : hourly_amounts(term, std::move(totals))) {
      FieldKey& key = amount.key;
      if (times.empty() || times.contains(*key.time)) fields_[*key.time][term].push_back(amount);
      if (!wanted.fills_start || !key.period || key.period->start != key.run ||
          !(times.empty() ? pending.starts : times).contains(*key.run))
        continue;
      key.time = key.run;
      amount.remark = "derived at the start of the run from the step that follows";
      fields_[*key.time][term].push_back(std::move(amount));
    }
  }
}

/// A mean without bounds is taken to reach to the next one, or back to the start of its bucket.
void FieldIndex::refuse_long_means(const Wanted& wanted, const Pending& pending) const {
  for (const auto& [term, times] : pending.unbounded_means) {
    const std::chrono::hours longest = longest_mean(wanted, term);
    if (std::ranges::adjacent_find(times, [&](Time one, Time next) { return next - one <= longest; }) !=
        times.end())
      continue;
    for (const Time time : times) {
      for (const Candidate& copy : fields(time, term)) {
        const FieldKey& key = copy.key;
        const bool is_bucket = key.run && key.run != key.time && longest > wanted.longest_mean;
        if (key.statistic != Statistic::kMean || key.period || is_bucket) continue;
        throw InputError(
            "{}: '{}' is {}, which may be over more than {} h, so it cannot stand for one time; "
            "give fields of single times",
            copy.source->origin, copy.source->variable, describe_statistic(*copy.source, key),
            longest.count());
      }
    }
  }
}

std::string FieldIndex::describe_unfit(const Term& predictor) const {
  for (const auto& [term, why] : unfit_) {
    if (may_use(predictor, term) || term == Term{predictor.quantity}) return ": " + why;
  }
  return "";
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
  part.unfit_ = unfit_;
  for (const Term& term : terms_at(time)) {
    for (const Candidate& field : fields(time, term)) {
      if ((!run || !field.key.run || field.key.run == run) &&
          (!member || field.key.member.value_or(0) == member))
        part.fields_[time][term].push_back(field);
    }
  }
  return part;
}

void FieldIndex::refuse_empty(std::string_view files) const {
  if (!outside_.empty()) throw InputError("{}: {}; give wider fields", files, outside_.begin()->second);
  throw InputError("{}: no field there is of use; the variables are {}, from {}{}", files,
                   variables_.empty() ? "none" : excerpt(fmt::format("{}", fmt::join(variables_, ", ")), 300),
                   describe_times(), unfit_.empty() ? "" : "; " + unfit_.begin()->second);
}

std::set<Term> FieldIndex::terms_at(Time time) const {
  std::set<Term> terms;
  if (!fields_.contains(time)) return terms;
  for (const auto& entry : fields_.at(time)) terms.insert(entry.first);
  return terms;
}

const std::vector<Candidate>& FieldIndex::fields(Time time, const Term& term) const {
  static const std::vector<Candidate> kNone;
  return fields_.contains(time) && fields_.at(time).contains(term) ? fields_.at(time).at(term) : kNone;
}

std::optional<Reading> FieldIndex::read(Time time, const Term& term, const Grid& grid, bool strict) const {
  std::optional<Reading> chosen;
  for (const Candidate& field : fields(time, term)) {
    if (chosen && (!strict || field.key.preliminary != chosen->field->key.preliminary)) break;
    Reading reading{on_grid(field, term, grid), &field};
    if (chosen) {
      refuse_disagreement(*chosen, reading, term, time);
    } else if (!is_all_missing(reading.map.values)) {
      chosen = std::move(reading);
    }
  }
  // In stable weather the whole region may have no cin.
  if (!chosen && term.quantity == "cin" && !fields(time, term).empty())
    return Reading{Array(grid.shape()), &fields(time, term).front()};
  return chosen;
}

void FieldIndex::refuse_faulty_gap(Time time, const std::string& name, const Term& predictor) const {
  if (outside_.contains(time)) throw InputError("{}; change the region", outside_.at(time));

  if (!choose_recipe(predictor, anywhere_)) {
    if (const std::string unfit = describe_unfit(predictor); !unfit.empty())
      throw InputError("era5.path has no {} for '{}'{}. Add a file, or set era5.source: [files, cds]",
                       predictor.describe(), name, unfit);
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

#include "common/fields/cf_time_roles.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "common/core/error.h"
#include "common/core/text.h"
#include "common/fields/cf_times.h"

namespace dart {
namespace {

constexpr std::string_view kValidNames =
    "valid_time validtime valid valid_date valid_datetime validity_time time_valid target_time "
    "verification_time";
constexpr std::string_view kRunNames =
    "forecast_reference_time reference_time reftime ref_time init init_time inittime init_date initial_time "
    "initialization_time initialisation_time run run_time base_time basetime issue_time issued analysis_time "
    "forecast_start forecast_start_time indexing_time cycle";
constexpr std::string_view kLeadNames =
    "step steps lead leads lead_time lead_times leadtime prediction_timedelta horizon forecast_horizon "
    "forecast_period forecast_step forecast_time forecastmonth fhr fhour";
constexpr std::string_view kInLeadNames = "lead_ leadtime_ _lead forecast_hour forecast_day fcst_hour";

bool is_time(const CfCandidate& candidate) {
  if (are_time_units(candidate.units)) return true;
  if (candidate.binding == Binding::kUnlisted) return false;
  if (!candidate.variable->is_text()) return candidate.name == "valid_time";  // to be refused for its units
  return candidate.name == "time" || is_among(candidate.name, kValidNames) ||
         (candidate.name.contains("time") && is_among(candidate.name, kRunNames));
}

bool is_valid_time(const CfCandidate& candidate) {
  return is_time(candidate) && is_among(candidate.name, kValidNames);
}

bool is_run(const CfCandidate& candidate) {
  return is_time(candidate) && !is_valid_time(candidate) &&
         (candidate.standard_name == "forecast_reference_time" || is_among(candidate.name, kRunNames) ||
          mentions(candidate.name, "reftime initial_time"));
}

bool has_lead_name(const CfCandidate& candidate) {
  return candidate.standard_name == "forecast_period" || is_among(candidate.name, kLeadNames) ||
         mentions(candidate.name, "lead forecast fcst horizon timedelta") ||
         is_among(candidate.name, "time tau l");
}

bool is_lead(const CfCandidate& candidate) {
  const bool is_duration = seconds_in(candidate.units) != 0;
  const bool is_bound = candidate.binding != Binding::kUnlisted;
  if (is_time(candidate) || (candidate.shared_dimensions > 1 && !is_bound)) return false;
  if (candidate.standard_name == "forecast_period") return true;
  // Unlisted and without units, a `step` along time counts a model's iterations.
  if (is_among(candidate.name, kLeadNames) || mentions(candidate.name, kInLeadNames))
    return is_duration || is_bound || candidate.shared_dimensions == 0;
  return is_duration && is_bound && (candidate.shared_dimensions <= 1 || has_lead_name(candidate)) &&
         !mentions(candidate.name, "accum period window duration interval length");
}

/// An axis that is not marked as the time may hold the starts of forecasts, if another coordinate is so
/// marked.
void refuse_rival_time(const Candidates& candidates, const CfCandidate& axis,
                       const Candidates::Values& instants) {
  const CfCandidate* rival = candidates.any([&](const CfCandidate& one) {
    return one.binding == Binding::kListed && one.variable->dimensions == axis.variable->dimensions &&
           is_time(one) && !is_valid_time(one) && !is_run(one) && !mentions(one.name, "start end local") &&
           (one.standard_name == "time" || one.name == "datetime");
  });
  if (rival == nullptr || axis.standard_name == "time" ||
      instants(*rival->variable) == instants(*axis.variable))
    return;
  throw InputError(
      "{}: the times in '{}' and '{}' disagree; rename the one at which '{}' is valid valid_time",
      candidates.file.origin(), axis.variable->name, rival->variable->name, candidates.data.name);
}

/// Neither of those by its name. Of several, the one that is marked as the time comes first.
const CfCandidate* find_plain_time(const Candidates& candidates, const Candidates::Values& instants) {
  const auto is_plain = [](const CfCandidate& one) {
    return is_time(one) && !is_valid_time(one) && !is_run(one) &&
           (one.shared_dimensions <= 1 || one.binding != Binding::kUnlisted);
  };
  const CfCandidate* first = candidates.best(is_plain);
  if (first == nullptr) return first;
  if (first->binding == Binding::kDimension) {
    refuse_rival_time(candidates, *first, instants);
    return first;
  }
  const auto is_marked = [&](const CfCandidate& one) {
    return is_plain(one) && (one.name == "time" || one.standard_name == "time");
  };
  const CfCandidate* marked = candidates.best(is_marked);
  if (marked != nullptr && marked->binding == Binding::kListed) return candidates.best(is_marked, instants);
  // An image has the time of its first line.
  const CfCandidate* start =
      candidates.best([&](const CfCandidate& one) { return is_plain(one) && one.name == "start_time"; });
  return start != nullptr ? start : marked != nullptr ? marked : first;
}

/// Whether one varies along every dimension that the other does.
bool follows(const NetcdfVariable& one, const NetcdfVariable& other) {
  return std::ranges::all_of(other.dimensions, [&](const std::string& dimension) {
    return std::ranges::contains(one.dimensions, dimension);
  });
}

/// For a plain time beside a lead time, with no coordinate that is named as the start.
bool is_start(const Candidates& candidates, const CfCandidate& time, const CfCandidate& lead) {
  const bool shares_axis = lead.shared_dimensions > 0 && follows(*time.variable, *lead.variable);
  if (shares_axis && lead.binding == Binding::kDimension) return false;
  if (mentions(time.long_name, "valid verif")) return false;
  if (time.name == "start_time" || mentions(time.long_name, "initial reference")) return true;
  if (time.standard_name == "time" && shares_axis) return false;
  const auto leads = read_leads(candidates.file, *lead.variable);
  if (time.standard_name == "time") {
    if (lead.standard_name == "forecast_period" && leads.size() == 1) return false;
  } else if (shares_axis && std::set(std::from_range, leads).size() > 1) {
    const auto times = read_times(candidates.file, *time.variable);
    std::set<Time> starts;
    for (const auto& [valid, ahead] : std::views::zip(times, leads)) {
      if (valid && ahead) starts.insert(*valid - *ahead);
    }
    if (starts.size() == 1) return false;
  } else if (has_lead_name(lead) && (lead.name != "forecast_period" || leads.size() > 1)) {
    return true;
  }
  throw InputError(
      "{}: beside '{}', '{}' may be the start of a forecast or the time at which it is valid; rename it "
      "init_time or valid_time",
      candidates.file.origin(), lead.variable->name, time.variable->name);
}

}  // namespace

void find_time_roles(const Candidates& candidates, Coordinates& found) {
  const NetcdfFile& file = candidates.file;
  const auto instants = [&](const NetcdfVariable& variable) {
    std::vector<double> seconds;
    for (const auto& time : read_times(file, variable))
      seconds.push_back(static_cast<double>(time.value_or(Time{}).time_since_epoch().count()));
    return seconds;
  };
  const auto durations = [&](const NetcdfVariable& variable) {
    std::vector<double> seconds;
    for (const auto& lead : read_leads(file, variable))
      seconds.push_back(static_cast<double>(lead.value_or(Duration{}).count()));
    return seconds;
  };
  const CfCandidate* valid = candidates.best(is_valid_time, instants);
  const CfCandidate* run = candidates.best(is_run);
  const CfCandidate* plain = find_plain_time(candidates, instants);
  const CfCandidate* lead =
      candidates.best([](const CfCandidate& one) { return is_lead(one) && has_lead_name(one); },
                      valid == nullptr ? Candidates::Values(durations) : Candidates::Values());
  if (lead == nullptr) lead = candidates.best(is_lead);
  found.is_at_start = lead != nullptr && std::ranges::all_of(file.read_coordinate(*lead->variable),
                                                             [](double value) { return value == 0; });
  if (found.is_at_start) lead = nullptr;
  // A tool that adds a variable may not copy the `coordinates` attribute of the others.
  if (valid == nullptr && run == nullptr && plain == nullptr &&
      !candidates.data.attributes.texts.contains("coordinates"))
    plain = candidates.any([](const CfCandidate& one) { return is_time(one) && one.name == "time"; });

  if (valid != nullptr) {
    if (run == nullptr && plain != nullptr && plain->name == "time" && lead != nullptr) run = plain;
  } else if (plain != nullptr && lead != nullptr && run != nullptr) {
    const bool is_valid =
        (element_count(lead->variable->shape) == 1 || follows(*plain->variable, *lead->variable)) &&
        instants(*plain->variable) != instants(*run->variable);
    if (is_valid) valid = plain;
  } else if (plain != nullptr) {
    (lead != nullptr && is_start(candidates, *plain, *lead) ? run : valid) = plain;
  } else if (lead == nullptr) {
    valid = run;
  }
  if (valid != nullptr) found.time = valid->variable;
  if (run != nullptr) found.run = run->variable;
  // Beside a valid time, a lead time only serves to find the start.
  const bool is_needed = lead != nullptr && (valid == nullptr ? run != nullptr
                                                              : run == nullptr && has_lead_name(*lead) &&
                                                                    has_lead_units(*lead->variable));
  if (is_needed) found.lead = lead->variable;
}

}  // namespace dart

#include "stages/export/forecast_netcdf.h"

#include "common/figures/words.h"

namespace dart {
namespace {

/// CF's names hold only letters, digits and underscores.
std::string probability_name(double threshold) {
  std::string name =
      (threshold < 0 ? "probability_minus_" : "probability_") + plain_digits(std::abs(threshold));
  std::ranges::replace(name, '.', '_');
  return name;
}

double hours_of(Time time) { return static_cast<double>(time.time_since_epoch().count()) / 3600; }

}  // namespace

ForecastNetcdf::ForecastNetcdf(const Bulletin& bulletin, const fs::path& path) : bulletin_(bulletin) {
  const ForecastRun& run = bulletin.run;
  const std::vector<double> start{hours_of(run.start)};
  std::vector<double> times;
  std::vector<double> leads;
  const std::vector<int16_t> assessed(run.steps.size());
  for (const ForecastStep& step : run.steps) {
    times.push_back(hours_of(step.time));
    leads.push_back(times.back() - start[0]);
  }
  std::vector<int32_t> members(bulletin.members);
  std::iota(members.begin(), members.end(), 0);
  const std::vector<int32_t> zero{0};
  const std::string epoch = "hours since 1970-01-01 00:00:00";
  const std::span<const float> later;

  NewNetcdf file{
      .dimensions = {{"time", times.size()}, {"member", members.size()}},
      .variables =
          {{"time",
            {"time"},
            std::span<const double>(times),
            {{"standard_name", "time"}, {"units", epoch}, {"calendar", "standard"}, {"axis", "T"}}},
           {"member",
            {"member"},
            std::span<const int32_t>(members),
            {{"standard_name", "realization"}, {"units", "1"}}},
           {"run",
            {},
            std::span(start),
            {{"standard_name", "forecast_reference_time"}, {"units", epoch}, {"calendar", "standard"}}},
           {"lead_time",
            {"time"},
            std::span<const double>(leads),
            {{"standard_name", "forecast_period"}, {"units", "hours"}}},
           {"crs",
            {},
            std::span(zero),
            {{"grid_mapping_name", "latitude_longitude"},
             {"semi_major_axis", 6378137.0},
             {"inverse_flattening", 298.257223563}}},
           {"assessed",
            {"time"},
            std::span<const int16_t>(assessed),
            {{"long_name", "1 assessed, 0 not assessed, which does not mean no risk"}, {"units", "1"}}},
           {"flagged",
            {"time"},
            later,
            {{"long_name", "1 where an input is far outside the training range"}, {"units", "1"}}}},
      .attributes = {{"Conventions", "CF-1.8"},
                     {"title", bulletin.title()},
                     {"source", "DART pipeline " DART_VERSION},
                     {"history", "dart-export"},
                     {"comment", bulletin.remarks()},
                     {"acknowledgement", bulletin.credit()},
                     {"format_version", kFormatVersion}}};
  file.add_grid(bulletin.grid());
  const auto add_field = [&](const std::string& name, std::vector<std::string> dimensions,
                             std::vector<NewAttribute> attributes) {
    dimensions.insert(dimensions.end(), {"latitude", "longitude"});
    attributes.insert(attributes.end(), {{"_FillValue", kMissing},
                                         {"coordinates", "run lead_time"},
                                         {"grid_mapping", "crs"},
                                         {"comment", bulletin.target.is_tbb()
                                                         ? "Calibrated, and in the satellite's view."
                                                         : "Calibrated. A missing value is not assessed."}});
    file.variables.push_back({name, dimensions, later, attributes});
  };
  const auto add_quantity = [&](const std::string& name, std::vector<std::string> dimensions,
                                const std::string& long_name) {
    add_field(name, std::move(dimensions),
              {{"standard_name", bulletin.target.standard_name()},
               {"long_name", long_name},
               {"units", bulletin.target.units},
               {"quantity", bulletin.target.is_tbb() ? "" : Json(bulletin.target).dump()}});
  };
  // CF wants members before time, and CDO wants time first, so the first member also stands alone.
  add_quantity(bulletin.field_name(), {"time"}, bulletin.first_member_title());
  if (bulletin.members > 1) {
    add_quantity(bulletin.field_name() + "_members", {"member", "time"}, bulletin.target.long_name());
    for (const double threshold : bulletin.thresholds)
      add_field(probability_name(threshold), {"time"},
                {{"long_name", bulletin.probability_title(threshold)}, {"units", "1"}});
  }
  file_.emplace(file, path);
}

void ForecastNetcdf::add(const Outlook& outlook) {
  file_->put(bulletin_.field_name(), {step_}, outlook.members.plane(0));
  for (size_t member = 0; bulletin_.members > 1 && member < bulletin_.members; ++member)
    file_->put(bulletin_.field_name() + "_members", {member, step_}, outlook.members.plane(member));
  file_->put("assessed", {step_}, std::array{outlook.is_assessed() ? 1.0F : 0.0F});
  file_->put("flagged", {step_}, std::array{outlook.flags.empty() ? 0.0F : 1.0F});
  for (size_t level = 0; bulletin_.members > 1 && level < bulletin_.thresholds.size(); ++level)
    file_->put(probability_name(bulletin_.thresholds[level]), {step_}, outlook.probabilities.plane(level));
  ++step_;
}

}  // namespace dart

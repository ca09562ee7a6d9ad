#include "stages/export/forecast_page.h"

#include <cmath>
#include <ranges>

#include "common/figures/page.h"
#include "common/figures/words.h"
#include "common/scores/ensemble.h"

namespace dart {
namespace {

/// The usual enhancement: grey for warm cloud, then from -30 C blue, green, yellow, red and black, and white
/// below -80 C.
Palette enhanced_infrared() {
  return Palette::blended("K",
                          {{180, {130, 0, 130}},
                           {193, {255, 160, 225}},
                           {193, {235, 235, 235}},
                           {200, {20, 20, 20}},
                           {203, {110, 0, 0}},
                           {208, {255, 0, 0}},
                           {215, {255, 255, 0}},
                           {223, {0, 200, 0}},
                           {233, {0, 0, 160}},
                           {243, {0, 255, 255}},
                           {243, {215, 215, 215}},
                           {300, {30, 30, 30}}},
                          120);
}

size_t headline_level(const Bulletin& bulletin) {
  return std::ranges::find(bulletin.thresholds, bulletin.headline) - bulletin.thresholds.begin();
}

/// Both are percentages: of the assessed area, and of the region.
std::string headline_sentence(const std::string& event, double warned, double assessed) {
  const auto whole = [](double percent) {
    return percent < 1 ? "under 1%" : fmt::format("{:.0f}%", percent);
  };
  if (assessed == 0) return fmt::format("Not assessed for {}. That does not mean no risk.", event);
  if (warned > 0) return fmt::format("Warning for {} over {} of the assessed area.", event, whole(warned));
  if (assessed == 100) return fmt::format("No warning for {} in the region.", event);
  return fmt::format(
      "No warning for {} in the assessed area, which is {} of the region. The rest is not assessed.", event,
      whole(std::floor(assessed)));
}

/// `percent` of the assessed area is warned, which is NaN if there is none.
std::string summary_of(const Bulletin& bulletin, const Outlook& outlook, double percent,
                       const Standing& districts) {
  if (!outlook.step.assessed)
    return "Not assessed: no atmospheric river touches the region. That does not mean no risk.";
  if (!outlook.is_assessed())
    return "Not assessed: no place in the region has a forecast. That does not mean no risk.";
  const auto warnings = outlook.ground_warnings.plane(headline_level(bulletin));
  std::string summary =
      headline_sentence(short_event(bulletin.target, bulletin.headline), percent,
                        100.0 * present_count(warnings) / static_cast<double>(warnings.size()));
  if (!districts.warned.empty()) summary += fmt::format(" Districts: {}.", fmt::join(districts.warned, ", "));
  for (const auto [level, threshold] : std::views::enumerate(bulletin.thresholds)) {
    if (threshold != bulletin.headline && present_sum(outlook.ground_warnings.plane(level)) > 0)
      summary += fmt::format(" There is a warning for {}.", short_event(bulletin.target, threshold));
  }
  if (outlook.warns_beyond_region)
    summary +=
        " Cloud that is cold enough for a warning is in view, over ground just outside the assessed area.";
  if (!districts.partly_assessed.empty())
    summary += fmt::format(" Districts that are only partly assessed: {}.",
                           fmt::join(districts.partly_assessed, ", "));
  if (!districts.unassessed.empty())
    summary += fmt::format(" Districts that are not assessed: {}.", fmt::join(districts.unassessed, ", "));
  return summary;
}

}  // namespace

std::vector<std::string> ForecastPage::draw(const Outlook& outlook) const {
  if (!outlook.step.assessed) return {};
  const Target& target = bulletin_.target;
  const auto draw_map = [&](const std::string& title, std::span<const float> values, Palette palette) {
    palette.missing = "Not assessed";
    return frame_.svg(title, values, palette);
  };
  std::vector<std::string> maps{draw_map(
      (target.is_tbb() ? "Satellite view" : topic_of(target)) + (bulletin_.members > 1 ? ": one member" : ""),
      outlook.members.plane(0),
      target.is_tbb() ? enhanced_infrared()
                      : Palette::of(target, bulletin_.headline, bulletin_.quantile_map))};
  if (bulletin_.members > 1) {
    const auto chances = outlook.probabilities.plane(headline_level(bulletin_));
    std::vector<float> percents(chances.size());
    std::ranges::transform(chances, percents.begin(), [](float chance) { return 100 * chance; });
    maps.push_back(draw_map("Probability of " + short_event(target, bulletin_.headline), percents,
                            Palette::sequential("%", 0, 100)));
  }
  const size_t levels = bulletin_.thresholds.size();
  Palette classes =
      Palette::blended("", {{0, {255, 235, 130}}, {0.5, {240, 130, 30}}, {1, {120, 0, 40}}}, levels);
  classes = {"", -0.5, static_cast<double>(levels) + 0.5, classes.colours, {""}};
  classes.colours.insert(classes.colours.begin(), {250, 250, 250});
  std::vector<float> severest(outlook.ground_warnings.plane_size());
  for (size_t level = 0; level < levels; ++level) {
    classes.names.push_back(short_event(target, bulletin_.thresholds[level]));
    std::ranges::transform(
        outlook.ground_warnings.plane(level), severest, severest.begin(), [&](float warning, float before) {
          return warning == 1 ? static_cast<float>(level + 1) : (before > 0 ? before : before + warning);
        });
  }
  maps.push_back(
      draw_map(bulletin_.satellite ? "Warning areas, on the ground" : "Warning areas", severest, classes));
  return maps;
}

void ForecastPage::add(const Outlook& outlook, std::vector<std::string> maps, const Standing& districts) {
  const auto warnings = outlook.ground_warnings.plane(headline_level(bulletin_));
  const double percent = 100 * present_sum(warnings) / present_count(warnings);
  Json step{{"time", readable(outlook.step.time)},
            {"lead", outlook.lead_hours},
            {"summary", summary_of(bulletin_, outlook, percent, districts)},
            {"flags", outlook.flags},
            {"calibration", outlook.calibration},
            {"assessed", !std::isnan(percent)},
            {"bar", percent > 0 ? std::lround(8 + 9.2 * std::sqrt(percent)) : 0},
            {"figures", Json::array()}};
  for (std::string& map : maps) {
    step["figures"].push_back(std::to_string(figures_.size()));
    figures_[step["figures"].back()] = std::move(map);
  }
  steps_.push_back(step);
}

std::string ForecastPage::html() const {
  static constexpr std::string_view kLayout =
#include "stages/export/page.html.inc"
      ;
  return render_page(kLayout,
                     {{"title", bulletin_.title()},
                      {"topic", topic_of(bulletin_.target)},
                      {"headline", short_event(bulletin_.target, bulletin_.headline)},
                      {"moved", bulletin_.satellite.has_value()},
                      {"is_imagery", bulletin_.target.is_tbb()},
                      {"credit", bulletin_.credit()},
                      {"is_total", bulletin_.target.is_rain() && bulletin_.target.units == "mm"},
                      {"region", bulletin_.grid().bounds().describe()},
                      {"members", bulletin_.members},
                      {"notes", bulletin_.notes},
                      {"steps", steps_}},
                     figures_);
}

}  // namespace dart

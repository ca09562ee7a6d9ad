#include "stages/export/forecast_page.h"

#include <cmath>

#include "common/figures/page.h"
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
  return std::ranges::find(bulletin.thresholds, bulletin.headline_k) - bulletin.thresholds.begin();
}

}  // namespace

std::vector<std::string> ForecastPage::draw(const Outlook& outlook) const {
  if (!outlook.step.assessed) return {};
  std::vector<std::string> maps{
      frame_.svg(bulletin_.members > 1 ? "Satellite view: one member" : "Satellite view",
                 outlook.members.plane(0), enhanced_infrared())};
  if (bulletin_.members > 1) {
    const auto chances = outlook.probabilities.plane(headline_level(bulletin_));
    std::vector<float> percents(chances.size());
    std::ranges::transform(chances, percents.begin(), [](float chance) { return 100 * chance; });
    maps.push_back(frame_.svg(fmt::format("Probability of ≤ {:g} K", bulletin_.headline_k), percents,
                              Palette::sequential("%", 0, 100)));
  }
  const size_t levels = bulletin_.thresholds.size();
  Palette classes =
      Palette::blended("", {{0, {255, 235, 130}}, {0.5, {240, 130, 30}}, {1, {120, 0, 40}}}, levels);
  classes = {"", -0.5, static_cast<double>(levels) + 0.5, classes.colours, {""}, "Not assessed"};
  classes.colours.insert(classes.colours.begin(), {250, 250, 250});
  std::vector<float> coldest(outlook.ground_warnings.plane_size());
  for (size_t level = 0; level < levels; ++level) {
    classes.names.push_back(fmt::format("≤ {:g} K", bulletin_.thresholds[level]));
    std::ranges::transform(
        outlook.ground_warnings.plane(level), coldest, coldest.begin(), [&](float warning, float before) {
          return warning == 1 ? static_cast<float>(level + 1) : (before > 0 ? before : before + warning);
        });
  }
  maps.push_back(frame_.svg("Warning areas, on the ground", coldest, classes));
  return maps;
}

void ForecastPage::add(const Outlook& outlook, std::vector<std::string> maps,
                       const std::optional<std::vector<std::string>>& warned) {
  const auto warnings = outlook.ground_warnings.plane(headline_level(bulletin_));
  const double percent = 100 * present_sum(warnings) / present_count(warnings);
  std::string summary = "Not assessed: no atmospheric river touches the region. That does not mean no risk.";
  if (outlook.step.assessed) {
    summary = percent > 0
                  ? fmt::format("Warning for ≤ {:g} K over {} of the assessed area.", bulletin_.headline_k,
                                percent < 1 ? "under 1%" : fmt::format("{:.0f}%", percent))
                  : fmt::format("No warning for ≤ {:g} K in the assessed area.", bulletin_.headline_k);
    if (warned && !warned->empty()) summary += fmt::format(" Districts: {}.", fmt::join(*warned, ", "));
  }
  Json step{{"time", readable(outlook.step.time)},
            {"lead", outlook.lead_hours},
            {"summary", summary},
            {"flags", outlook.flags},
            {"calibration", outlook.calibration},
            {"assessed", outlook.step.assessed},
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
                      {"region", bulletin_.grid().bounds().describe()},
                      {"members", bulletin_.members},
                      {"notes", bulletin_.notes},
                      {"steps", steps_}},
                     figures_);
}

}  // namespace dart

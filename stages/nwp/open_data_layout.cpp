#include "stages/nwp/open_data_layout.h"

#include "common/core/text.h"
#include "common/sources/recipes.h"

namespace dart {
namespace {

constexpr Time moment(int year, unsigned month, unsigned day, int hour) {
  return std::chrono::sys_days{std::chrono::year{year} / month / day} + std::chrono::hours{hour};
}

constexpr Time kQuarterDegree = moment(2024, 2, 1, 0);
constexpr Time kModelFolders = moment(2024, 2, 28, 6);
constexpr Time kAifsOnTrial = moment(2025, 2, 9, 12);
constexpr Time kAifsInService = moment(2025, 2, 25, 6);
constexpr Time kCycle50r1 = moment(2026, 5, 12, 6);

constexpr size_t kLongestMessage = 30'000'000;
constexpr double kHighestMoistHpa = 300;  // the flux above is negligible, and not worth a download

std::string model_folder(const std::string& source, Time start) {
  if (source == "aifs-ens") return "aifs-ens/0p25";
  if (source == "aifs")
    return start >= kAifsInService ? "aifs-single/0p25"
                                   : (start >= kAifsOnTrial ? "aifs-single/0p25/experimental" : "aifs/0p25");
  return start >= kModelFolders ? "ifs/0p25" : (start >= kQuarterDegree ? "0p25" : "0p4-beta");
}

}  // namespace

std::vector<std::string> step_files(const std::string& source, Time start, int lead_hours) {
  const std::string day = stamp(start).substr(0, 8);
  const int hour = civil(start).hour;
  const auto file = [&](std::string_view stream, std::string_view type) {
    return fmt::format("{0}/{1:02}z/{2}/{3}/{0}{1:02}0000-{4}h-{3}-{5}", day, hour,
                       model_folder(source, start), stream, lead_hours, type);
  };
  if (source == "aifs-ens") return {file("enfo", "cf"), file("enfo", "pf")};
  if (source == "ifs-ens" && start < kCycle50r1) return {file("enfo", "ef")};
  if (source == "ifs-ens") return {file("oper", "fc"), file("enfo", "ef")};
  return {file(source == "ifs" && hour % 12 != 0 && start < kCycle50r1 ? "scda" : "oper", "fc")};
}

bool add_index(std::string_view text, const std::string& file, Messages& messages) {
  try {
    for (const std::string_view line : split(trim(text), "\n")) {
      const Json entry = Json::parse(line);
      const std::string level_type = entry.at("levtype");
      const Message message{file, entry.at("_offset"), entry.at("_length")};
      if (message.length == 0 || message.length > kLongestMessage) return false;
      if (level_type != "pl" && level_type != "sfc") continue;
      const Term term{
          quantity_of({.variable = entry.at("param")}),
          level_type == "pl" ? parse_number(entry.at("levelist").get<std::string>()).value_or(-1) : 0};
      messages[static_cast<int>(std::clamp(parse_number(entry.value("number", "0")).value_or(0), 0.0, 1e4))]
              [term] = message;
    }
  } catch (const Json::exception&) {
    return false;
  }
  return true;
}

std::set<Term> terms_to_fetch(const std::vector<Term>& predictors, const std::map<Term, Message>& at_hand,
                              std::optional<Term>& lacking) {
  std::set<Term> terms;
  for (const Term& predictor : predictors) {
    std::set<Term> useful;
    for (const auto& [term, message] : at_hand) {
      if (predictor.quantity != "ivt" || term.level_hpa == 0 || term.level_hpa >= kHighestMoistHpa)
        useful.insert(term);
    }
    const auto recipe = choose_recipe(predictor, useful);
    if (!recipe && !lacking) lacking = predictor;
    if (recipe) terms.insert(recipe->terms.begin(), recipe->terms.end());
  }
  return terms;
}

}  // namespace dart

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
constexpr Time kCycle49r1 = moment(2024, 11, 12, 6);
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

int last_lead_hours(const std::string& source, Time start) {
  if (source.starts_with("aifs")) return 360;
  const bool was_shorter = source == "ifs" && start < kCycle49r1;
  if (civil(start).hour % 12 != 0) return was_shorter ? 90 : 144;
  return was_shorter ? 240 : 360;
}

std::set<Term> published_terms(const std::string& source) {
  const bool is_ifs = source.starts_with("ifs");
  std::set<Term> terms;
  const auto add = [&](std::string_view parameters, double level_hpa) {
    for (const std::string_view parameter : split(parameters, " ")) {
      for (const Role& role : roles_of({.variable = std::string(parameter)}, level_hpa))
        terms.insert(role.term);
    }
  };
  for (const double level : {10, 50, 100, 150, 200, 250, 300, 400, 500, 600, 700, 850, 925, 1000})
    add(is_ifs ? "t r w q u v gh d vo" : "t w q u v z", level);
  add("10u 10v 100u 100v 2t 2d skt sp msl tcw tcc hcc mcc lcc tp cp sf ssrd strd", 0);
  add(is_ifs ? "tcwv mucape tprate ptype ro sd asn ssr str ttr ewss nsss sithick zos" : "rowe", 0);
  return terms;
}

bool add_index(std::string_view text, const std::string& file, Messages& messages) {
  try {
    for (const std::string_view line : split(trim(text), "\n")) {
      const Json entry = Json::parse(line);
      const std::string level_type = entry.at("levtype");
      Message message{file, entry.at("_offset"), entry.at("_length")};
      if (message.length == 0 || message.length > kLongestMessage) return false;
      if (level_type != "pl" && level_type != "sfc" && level_type != "hl") continue;
      FieldSource variable{.variable = entry.at("param")};
      const double level = parse_number(entry.value("levelist", "0")).value_or(-1);
      // From cycle 50r2, 100u is u at a height of 100 m.
      if (level_type != "pl" && level > 0)
        std::tie(variable.level_type, variable.level) = std::pair("heightAboveGround", level);
      auto& of_member = messages[static_cast<int>(
          std::clamp(parse_number(entry.value("number", "0")).value_or(0), 0.0, 1e4))];
      for (const Role& role : roles_of(variable, level_type == "pl" ? level : 0)) {
        message.rank = role.rank;
        Message& known = of_member.try_emplace(role.term, message).first->second;
        if (role.rank <= known.rank) known = message;
      }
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

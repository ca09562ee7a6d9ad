#include <future>
#include <set>

#include "common/core/parallel.h"
#include "common/core/text.h"
#include "common/dataset/attribution.h"
#include "common/dataset/model_card.h"
#include "common/dataset/thresholds.h"
#include "stages/report/cases.h"

namespace dart {
namespace {

/// The record of a model's scores; null unless they are current. Scores from other data or thresholds must
/// not stand in one table with the rest.
Json current_scores(const Ledger& ledger, const std::string& name, const Json& settings) {
  Json record = ledger.record(name);
  const bool current = !record.is_null() && record["settings"].value("verify", Json()) == settings &&
                       ledger.changed_input(record).empty() && ledger.damaged_output(record).empty();
  return current ? std::move(record) : Json();
}

/// The studies' tables go by the settings, so these must be the ones that the model was fitted with. It is
/// ranked by its CSI.
bool can_be_ranked(Stage& stage, const std::string& name, const Json& record) {
  const Layout layout = stage.layout();
  const ModelSettings& settings = stage.study().models.at(name);
  const Json& metrics = record["settings"]["metrics"];
  if (!metrics.empty() && std::ranges::count(metrics, Json("csi")) == 0) return false;
  if (!settings.from.empty() || !settings.borrow.empty() || !fs::exists(layout.model(name))) return true;
  return read_json(layout.model(name)).at("settings") == fitting_values(settled_settings(stage, name));
}

void write_report(const Results& results, const CaseStudies& cases, Json header, Outputs& out) {
  // The coastlines take as long to read as the tables to fill.
  auto reading = std::async(out.threads() > 1 ? std::launch::async : std::launch::deferred,
                            [&] { return MapFrame(results.grid, results.target); });
  const int band = header.value("band", 0);
  header["topic"] = topic_of(results.target);
  header["verdict"] = verdict(results);
  header["subject"] =
      fmt::format("{}, {}. {} test scenes, {} to {} UTC.",
                  band > 0 ? fmt::format("Band {}", band)
                           : with_units("Observed " + results.target.long_name(), results.target),
                  results.grid.bounds().describe(), results.split.test.size(),
                  readable(results.split.test.front()), readable(results.split.test.back()));
  Document document;
  add_rankings(results, document);
  const MapFrame frame = reading.get();
  add_diagnostics(results, frame, document);
  add_ensembles(results, cases.typical(), frame, document);
  add_studies(results, document);
  add_published(results, band, document);
  cases.add_to(document, frame, out.threads());
  add_training(results, document);
  add_data(results, document);
  document.write(header, results.layout.report(), out);
}

void report(Stage& stage) {
  const Layout layout = stage.layout();
  const std::vector<std::string> names = stage.models();
  const Ledger ledger(stage.workspace(), "verify", 0);
  const Thresholds thresholds = read_thresholds(stage);
  const Json settings = verify_values(stage, thresholds);
  std::vector<Json> records(names.size());
  parallel_for(names.size(), stage.threads(),
               [&](size_t index) { records[index] = current_scores(ledger, names[index], settings); });

  std::vector<std::string> scored;
  std::vector<std::string> unscored;
  std::vector<std::string> notes = read_data_notes(stage);
  std::set<fs::path> inputs{layout.split(), layout.cover(), layout.excluded(), layout.samples().grids()};
  std::set<std::string> credits = study_attribution(stage).credits;
  Json models;
  for (size_t index = 0; index < names.size(); ++index) {
    const std::string& name = names[index];
    if (!records[index].is_null() && !can_be_ranked(stage, name, records[index])) records[index] = nullptr;
    (records[index].is_null() ? unscored : scored).push_back(name);
    if (records[index].is_null()) continue;
    models[name] = values_of(stage.study().models.at(name));
    models[name].erase("borrow");
    if (fs::exists(layout.calibration_span(name))) credits.merge(stored_attribution(stage, name).credits);
    for (const Json& output : records[index]["outputs"])
      inputs.insert(layout.root / output["path"].get<std::string>());
    for (const fs::path& file :
         {layout.model(name), layout.history(name), layout.ensemble(name), layout.search(name)}) {
      if (fs::exists(file)) inputs.insert(file);
    }
    for (const std::string note : records[index]["settings"]["notes"]) {
      if (std::ranges::count(notes, note) == 0) notes.push_back(note);
    }
  }
  if (scored.empty())
    throw MissingArtifact("no model has current scores; run dart-verify first, or dart-run");
  if (!unscored.empty())
    warn("left out until dart-verify has scored them: {}",
         excerpt(fmt::format("{}", fmt::join(unscored, ", ")), 400));

  const Results results(stage, thresholds, scored);
  const CaseStudies cases(results, stage.study().report.cases);
  for (const auto& files : {cases.inputs(), ensemble_inputs(results, cases.typical())})
    inputs.insert(files.begin(), files.end());
  Json header{{"notes", notes}, {"unscored", unscored}, {"credits", credits}};
  if (!stage.study().observes()) header["band"] = stage.study().himawari.band;
  stage.run("report", {.name = "report",
                       .inputs = {inputs.begin(), inputs.end()},
                       .settings = {{"header", header},
                                    {"models", models},
                                    {"verify", settings},
                                    {"report", stage.settings("report")}},
                       .make = [&](Outputs& out) { write_report(results, cases, header, out); }});
}

}  // namespace
}  // namespace dart

int main(int argc, char** argv) {
  return dart::run_stage(
      {.name = "report",
       .summary =
           "Writes one HTML page with the verdict, every model's scores, the studies and the case studies.",
       .example = "dart-report --set report.cases=2023-08-07T12:00",
       .sections = {"verify", "report", "note"},
       .algorithm_version = 3,
       .per_model = true},
      argc, argv, dart::report);
}

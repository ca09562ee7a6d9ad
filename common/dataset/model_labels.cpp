#include "common/dataset/model_labels.h"

#include <algorithm>
#include <array>

#include "common/dataset/attribution.h"
#include "common/dataset/dataset.h"

namespace dart {
namespace {

constexpr const char* kLabels = "labels";

/// The record of a fit that is current but for its labels, or else null.
Json record_of_current_fit(Stage& stage, Job fit) {
  const Json record = stage.ledger().record(fit.name);
  if (record.is_null() || stage.arguments().force) return nullptr;
  if (record["settings"].contains(kLabels)) fit.settings[kLabels] = record["settings"][kLabels];
  return stage.ledger().why_stale(fit).empty() ? record : Json();
}

/// An earlier release recorded no labels. Its model is left as it is while those that it has are true.
bool has_true_unrecorded_labels(Stage& stage, const Job& fit, const Json& labels) {
  if (stage.ledger().record(fit.name)["settings"].contains(kLabels) ||
      record_of_current_fit(stage, fit).is_null())
    return false;
  const Json card = read_json(stage.layout().model(fit.name));
  return std::ranges::all_of(std::array{"notes", "on_events"}, [&](const char* key) {
    return !card.contains(key) || card[key] == labels.value(key, card[key]);
  });
}

void relabel(Stage& stage, const Json& record, const fs::path& card_file, const Json& labels, Outputs& out) {
  for (const Json& output : record["outputs"]) {
    const fs::path file = stage.workspace().root() / output["path"].get<std::string>();
    if (file != card_file) out.write(file, MappedFile(file).bytes());
  }
  Json card = read_json(card_file);
  card.update(labels);
  out.write_json(card_file, std::move(card));
  const Json notes = record.value("notes", Json::object());
  for (const auto& [key, value] : notes.items()) out.note(key, value);
}

}  // namespace

Json model_labels(Stage& stage) {
  const CatalogSettings& catalog = stage.study().catalog;
  Json labels{{"on_events", catalog.chooses_events()}, {"attribution", study_attribution(stage)}};
  labels["attribution"]["on_rivers"] = catalog.chooses_rivers();
  if (fs::exists(stage.layout().notes())) labels["notes"] = read_data_notes(stage);
  return labels;
}

void run_fitting_job(Stage& stage, const Job& fit) {
  const Json labels = model_labels(stage);
  Job job = fit;
  if (!has_true_unrecorded_labels(stage, fit, labels)) job.settings[kLabels] = labels;
  job.make = [&](Outputs& out) {
    if (const Json record = record_of_current_fit(stage, fit); record.is_null()) {
      fit.make(out);
    } else {
      relabel(stage, record, stage.layout().model(fit.name), labels, out);
    }
  };
  stage.run(fit.name, std::move(job));
}

}  // namespace dart

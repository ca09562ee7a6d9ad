#include "common/dataset/provenance.h"

#include <algorithm>

#include "common/core/seal.h"
#include "common/dataset/weather_model.h"

namespace dart {
namespace {

bool lists_hash(const Json& files, const std::string& sha256) {
  return std::ranges::any_of(files, [&](const Json& file) { return file.at("sha256") == sha256; });
}

std::vector<fs::path> model_files(const Study& study, const std::string& name) {
  const Layout layout{study.workdir};
  std::vector<fs::path> files;
  for (const std::string& source : study.sources_of(name))
    files.insert(files.end(), {layout.model(source), layout.weights(source)});
  const ModelSettings& model = study.models.at(name);
  if (!model.from.empty()) files.push_back(layout.ensemble(name));
  if (!model.from.empty() && model.ensemble.kind == "noise") files.push_back(layout.noise_amplitudes(name));
  return files;
}

/// From the record of one forecast. Where the channels lie in a sample says nothing of the model.
Json origin_in(const Json& record) {
  Json origin{{"files", Json::array()}, {"settings", record["settings"]}};
  origin["settings"].erase("channels");
  for (const Json& input : record["inputs"]) {
    const auto path = input["path"].get<std::string>();
    if (path.starts_with("models/") || path.starts_with("ensembles/")) origin["files"].push_back(input);
  }
  return origin;
}

Json validation_record(Workspace& study, const std::string& name, const fs::path& prediction) {
  return Ledger(study, "predict", 0).record(fs::path(name) / "val" / prediction.stem());
}

/// A calibration of an earlier release has only its record to tell. Null if there is neither.
Json read_provenance(Workspace& study, const std::string& folder) {
  if (const fs::path file = Layout{study.root()}.provenance(folder); fs::exists(file)) {
    if (!is_sealed(read_file(file))) throw InputError("{} is damaged; copy it again, or run dart-run", file);
    return read_json(file);
  }
  const Json record = Ledger(study, "calibrate", 0).record(folder);
  if (record.is_null()) return nullptr;
  Json provenance{{"files", Json::object()}};
  for (const Json& output : record["outputs"])
    provenance["files"][fs::path(output["path"].get<std::string>()).filename().string()] = output["sha256"];
  for (const Json& input : record["inputs"]) {
    const fs::path path = input["path"].get<std::string>();
    if (*path.begin() != "predictions") continue;
    if (const Json made = validation_record(study, folder, path); !made.is_null()) {
      provenance["origin"] = origin_in(made);
      // Forecast again since, so the files that it was fitted to are no longer known.
      if (!lists_hash(made["outputs"], input["sha256"])) provenance["origin"]["files"].clear();
    }
    break;
  }
  return provenance;
}

/// For want of hashes: the climatology's map has a knot for each observed level, and so has the model's.
bool is_cut_short(const Layout& layout, const std::string& folder) {
  const auto lines = [](const fs::path& file) { return std::ranges::count(read_file(file), '\n'); };
  return fs::exists(layout.climatology_map(folder)) &&
         lines(layout.quantile_map(folder)) < lines(layout.climatology_map(folder));
}

/// Returns its provenance, which is null if it has none.
Json check_calibration_files(Stage& stage, Workspace& study, const std::string& name,
                             const std::string& folder) {
  const Layout layout = stage.layout();
  const fs::path place = layout.provenance(folder).parent_path();
  const std::string remedy = fmt::format("copy {} again, or run dart-run {} --model {}", place,
                                         folder == name ? "calibrate" : "hindcast", name);
  Json provenance = read_provenance(study, folder);
  if (provenance.is_null()) {
    if (!fs::exists(layout.quantile_map(folder))) return nullptr;
    if (read_json(layout.model(stage.study().sources_of(name).front())).contains(kWeightsHashKey))
      throw InputError("{} is missing, so the calibration cannot be checked; {}", layout.provenance(folder),
                       remedy);
    if (is_cut_short(layout, folder))
      throw InputError("{} is cut short; {}", layout.quantile_map(folder), remedy);
    warn(
        "{} is from an earlier release, and has no hashes to check; to get them, run dart-run calibrate in "
        "its study and copy it again",
        place);
    return nullptr;
  }
  Json expected = provenance.at("files");
  // These are read wherever they exist.
  for (const fs::path& file : {layout.ensemble_calibration(folder), layout.lead_fit(folder)})
    expected.emplace(file.filename().string(), "");
  for (const auto& [file, sha256] : expected.items()) {
    const std::string found = study.hash(place / file);
    if (sha256 != found) {
      throw InputError("{} {}; {}", place / file,
                       found.empty() ? "is missing" : "is damaged, or belongs to another calibration",
                       remedy);
    }
  }
  return provenance;
}

/// Null if it is not known.
Json checked_origin(Stage& stage, const std::string& name) {
  check_weights(stage, name);
  const Layout layout = stage.layout();
  Workspace study(layout.root);
  const Json provenance = check_calibration_files(stage, study, name, name);
  const fs::path day = lead_calibration(name, source_name(stage.study()), 0);
  std::error_code absent;
  for (const auto& entry :
       fs::directory_iterator(layout.provenance(day.parent_path()).parent_path(), absent)) {
    if (entry.is_directory() && entry.path().filename().native().starts_with("day-"))
      check_calibration_files(stage, study, name, day.parent_path() / entry.path().filename());
  }
  if (!provenance.contains("origin")) return nullptr;
  const Json& fitted_to = provenance["origin"].at("files");
  const std::vector<fs::path> files = model_files(stage.study(), name);
  const std::string remedy =
      fmt::format("run dart-run calibrate --model {}, or copy the model and its calibration again", name);
  for (const fs::path& file : files) {
    if (!lists_hash(fitted_to, study.hash(stage.input(file))))
      throw InputError("'{}' has changed since it was calibrated, or {} is damaged; {}", name, file, remedy);
  }
  if (fitted_to.size() > files.size())
    throw InputError("the calibration of '{}' was fitted to a model with other parts; {}", name, remedy);
  return provenance["origin"];
}

}  // namespace

Json forecast_origin(Stage& stage, const std::string& name, Time time) {
  Workspace& study = stage.workspace();
  const Json record = validation_record(study, name, stage.layout().prediction(name, "val", time));
  if (!record.is_null()) return origin_in(record);
  Json origin{{"files", Json::array()}, {"settings", Json::object()}};
  for (const fs::path& file : model_files(stage.study(), name)) {
    if (fs::exists(file))
      origin["files"].push_back({{"path", study.label(file)}, {"sha256", study.hash(file)}});
  }
  return origin;
}

void write_provenance(Stage& stage, const std::string& folder, const Json& origin, Outputs& out) {
  Json provenance{{"format_version", kFormatVersion}, {kSealKey, blank_seal()}};
  for (const auto& [file, sha256] : out.hashes()) provenance["files"][file.filename().string()] = sha256;
  if (!origin.is_null()) provenance["origin"] = origin;
  out.write(stage.layout().provenance(folder), sealed(json_text(provenance)));
}

void check_weights(Stage& stage, const std::string& name) {
  const Layout layout = stage.layout();
  Workspace study(layout.root);
  for (const std::string& source : stage.study().sources_of(name)) {
    const std::string stored = read_json(stage.input(layout.model(source))).value(kWeightsHashKey, "");
    const std::string found = study.hash(stage.input(layout.weights(source)));
    const Json record = Ledger(study, std::string(stage.study().models.at(source).maker()), 0).record(source);
    const auto refuse = [&](const fs::path& file) {
      throw InputError(
          "{} is damaged, or belongs to another model; copy {} again, or run dart-run train --model {}", file,
          file.parent_path(), source);
    };
    if (!stored.empty() && stored != found) refuse(layout.weights(source));
    // A newer model may have been copied over the one that the record describes.
    if (record.is_null() || (!stored.empty() && !lists_hash(record["outputs"], stored))) continue;
    for (const fs::path& file : {layout.weights(source), layout.model(source)}) {
      if (!lists_hash(record["outputs"], study.hash(file))) refuse(file);
    }
    // They are sound, and were kept so that they could be used, but a new run will replace them.
    if (record.contains("failure"))
      warn("the last training of '{}' did not finish ({})", source, record["failure"].get<std::string>());
  }
}

void check_stored_model(Stage& stage, const std::string& name) { checked_origin(stage, name); }

void check_forecast(Stage& stage, const std::string& name, const ForecastRun& run) {
  const Json origin = checked_origin(stage, name);
  Workspace folder(run.folder);
  const Ledger predictions(folder, "predict", 0);
  for (const std::string& step : predictions.names(name)) {
    const Json record = predictions.record(step);
    if (record.is_null()) continue;
    if (const std::string damaged = predictions.damaged_output(record); !damaged.empty()) {
      throw MissingArtifact("{} is missing or damaged; run dart-predict --run first, or dart-run forecast",
                            run.folder / damaged);
    }
    if (origin.is_null()) continue;
    for (const Json& file : origin.at("files")) {
      if (!lists_hash(record["inputs"], file.at("sha256")))
        throw MissingArtifact(
            "'{}' has changed since it forecast this run; run dart-predict --run first, or dart-run forecast",
            name);
    }
    for (const auto& [key, fitted] : origin.at("settings").items()) {
      const Json used = record["settings"].value(key, Json());
      // Another seed draws from the same distribution, and each member of the weather model gets a forecast.
      if (used == fitted || key == "seed" || (key == "members" && used == run.members && used > fitted))
        continue;
      throw InputError(
          "'{0}' was calibrated with {1} {2}, and forecasts with {3}; restore the setting, or run dart-run "
          "calibrate --model {0}",
          name, key, fitted.dump(), used.dump());
    }
  }
}

}  // namespace dart

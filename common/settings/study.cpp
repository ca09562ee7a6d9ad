#include "common/settings/study.h"

#include <algorithm>

#include "common/core/text.h"
#include "common/settings/yaml_tree.h"

namespace dart {
namespace {

Setting declare_models(Models& models) {
  ModelSettings defaults;
  return {"models",
          "The models to train, by name.",
          {{"type", "object"}, {"additionalProperties", settings_schema(declare(defaults))}},
          [&models](const Json& tree) {
            if (!tree.is_object() || tree.empty()) {
              throw InputError("give each model a name and settings, like 'dart: {{arch: dart}}'");
            }
            models.clear();
          },
          [] { return Json(); }};
}

void check_range(std::string_view key, std::optional<double> value, double least, double most) {
  if (value && (*value < least || *value > most))
    throw InputError("{}: {} is outside {} to {}", key, *value, least, most);
}

/// A path with no source means the files: nobody who names files expects hours of downloads instead.
void settle_source(SourceSettings& settings, const Json& tree, const std::string& section) {
  if (!settings.path.empty() && !tree.contains(Json::json_pointer("/" + section + "/source"))) {
    settings.source = {"files"};
  }
  if (settings.uses("files") && settings.path.empty()) {
    throw InputError("{0}.source names files, but {0}.path is not set; give a file, a folder or a list",
                     section);
  }
}

void settle_forecast(ForecastSettings& forecast, const Json& tree) {
  if (!forecast.path.empty() && !tree.contains("/forecast/source"_json_pointer)) forecast.source = "files";
  if (forecast.source == "files" && forecast.path.empty())
    throw InputError(
        "forecast.source is files, but forecast.path is not set; give a file, a folder or a list");
  if (forecast.label.size() > 32 ||
      forecast.label.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") != std::string::npos)
    throw InputError("forecast.label: '{}' is not a name like gfs; use up to 32 of a-z, 0-9 and '-'",
                     excerpt(forecast.label));
  check_range("forecast.satellite_longitude", forecast.satellite_longitude, -180, 360);
}

void settle_observations(ObservationSettings& observations, const Json& tree) {
  const auto has = [&](const char* section) { return !tree.value(section, Json()).is_null(); };
  observations.given = has("observations");
  if (has("observations") && has("himawari"))
    throw InputError("`observations` and `himawari` are both set; a study learns one field, so keep one");
  QuantitySettings& quantity = observations.quantity;
  quantity.name = lower(trim(quantity.name));
  if (!quantity.name.empty()) stated_target(quantity, "");  // refuses early
}

/// `quantity: rain` is short for `quantity: {name: rain}`.
void spell_out_quantity(Json& tree) {
  const auto place = "/observations/quantity"_json_pointer;
  if (tree.contains(place) && tree[place].is_string()) tree[place] = {{"name", tree[place]}};
}

void settle(Study& study, const Json& tree) {
  if (!study.region.path.empty()) {
    for (const std::string side : {"north", "south", "west", "east"}) {
      if (tree.contains(Json::json_pointer("/region/" + side))) {
        throw InputError("region.path and region.{} are both set; give a vector file or a box", side);
      }
    }
  }
  if (study.region.margin && study.region.path.empty())
    throw InputError("region.margin pads the shapes of region.path, which is not set; widen the box instead");
  check_range("region.margin", study.region.margin, 0, 30);
  settle_region(study.region);
  if (study.period.end < study.period.start) {
    throw InputError("period.end ({}) is before period.start ({})", iso(study.period.end),
                     iso(study.period.start));
  }
  if (!study.catalog.path.empty() && !study.catalog.times.empty()) {
    throw InputError("catalog.path and catalog.times are both set; keep one");
  }
  if (!study.catalog.detect.empty() && !study.catalog.times.empty())
    throw InputError("catalog.detect and catalog.times are both set; keep one");
  settle_forecast(study.forecast, tree);
  // What was learnt from daily observations says nothing of the hours between.
  if (study.observes() && study.period.every_hours == 24 &&
      !tree.contains("/forecast/every_hours"_json_pointer))
    study.forecast.every_hours = 24;
  settle_source(study.era5, tree, "era5");
  settle_source(study.himawari, tree, "himawari");

  for (const double scale : study.verify.scales) {
    if (scale != std::floor(scale)) throw InputError("verify.scales: {} is not a whole number", scale);
  }
}

/// A misspelt name in --set would otherwise start hours of training for a new model.
void check_added_models(const Json& before, const Json& after) {
  const Json known = before.value("models", Json());
  const Json all = after.value("models", Json());
  if (!known.is_object() || !all.is_object()) return;
  for (const auto& [name, settings] : all.items()) {
    if (known.contains(name) || settings.contains("arch") || settings.contains("from")) continue;
    for (const auto& other : known.items()) {
      if (all.contains(other.key()) && edit_distance(name, other.key()) <= 2) {
        throw InputError(
            "--set names the unknown model '{0}'; did you mean '{1}'? To add it, also set "
            "models.{0}.arch=dart",
            excerpt(name), other.key());
      }
    }
  }
}

/// These are no weather fields, so it is enough that a model names them.
void add_implied_inputs(Study& study) {
  for (const auto& [name, model] : study.models) {
    for (const std::string& input : model.inputs) {
      const bool implied = is_clock_channel(input) || is_terrain(input);
      if (implied && !std::ranges::contains(study.era5.variables, input))
        study.era5.variables.push_back(input);
    }
  }
}

void refuse_stray_model_keys(const Json& tree) {
  ModelSettings model;
  for (const Setting& setting : declare(model)) {
    if (tree.contains(setting.key))
      throw InputError("unknown setting '{0}'; it belongs to a model, as models.NAME.{0}", setting.key);
  }
}

}  // namespace

bool SourceSettings::uses(std::string_view name) const {
  return std::ranges::find(source, name) != source.end();
}

Settings declare(Study& study, const fs::path& base) {
  using std::chrono::seconds;
  auto& [workdir, note, region, period, catalog, era5, himawari, observations, network, split, device, models,
         verify, report, forecast, river] = study;
  return {
      path_setting("workdir", workdir, base, "The folder for every artifact and record."),
      text_setting("note", note,
                   "A remark on the data, such as that they are derived. It stands beside all scores."),
      number_setting("region.north", region.box.north, -90, 90, "Latitude of the first row, in degrees."),
      number_setting("region.south", region.box.south, -90, 90, "Latitude of the last row."),
      number_setting("region.west", region.box.west, -180, 360,
                     "Longitude of the first column, east positive."),
      number_setting("region.east", region.box.east, -180, 360,
                     "Longitude of the last column. Across the date line, write 190 or -170."),
      number_setting("region.step", region.step, 0.001, 5, "Spacing of the target grid, in degrees."),
      path_setting("region.path", region.path, base,
                   "A vector file (GeoJSON, Shapefile, GeoPackage, KML) whose shapes the box is to hold."),
      optional_number_setting("region.margin", region.margin,
                              "Degrees added around those shapes. By default as many as the parallax of "
                              "brightness temperature needs, and none for other quantities."),
      time_setting("period.start", period.start, seconds{0}, "The first time, in UTC."),
      time_setting("period.end", period.end, seconds{86399},
                   "The last time. A bare date includes the whole day."),
      integer_setting("period.every_hours", period.every_hours, 1, 8784,
                      "Hours between steps, from the start."),
      paths_setting(
          "catalog.path", catalog.path, base,
          "An atmospheric-river catalog: a file, its pieces, yearly files or a folder. With neither "
          "this nor `times`, every step of the period is an event."),
      path_setting("catalog.times", catalog.times, base, "A list of times, taken as it stands."),
      paths_setting("catalog.detect", catalog.detect, base,
                    "Fields of the vapour flux that reach 20 degrees around the region. Events are then the "
                    "rivers found in them, and `path` is only compared with those."),
      names_setting(
          "era5.source", era5.source, {"cds", "files"},
          "`cds`, `files`, or `[files, cds]` to fetch only what the files lack. `files` if only a path "
          "is given."),
      paths_setting("era5.path", era5.path, base,
                    "NetCDF, GRIB or zip: a file, a folder, a pattern or a list."),
      names_setting("era5.variables", era5.variables, {},
                    "The predictors: `ivt`, a short name and a level in hPa (`q850`), a single-level name "
                    "(`u10`), a static field (`orography`), `hour` or `season`."),
      number_setting("era5.margin", era5.margin, 0, 30,
                     "Degrees kept around the region, as far as the source reaches."),
      integer_setting("era5.member", era5.member, -1, 10000,
                      "The member to read from files that hold several. -1 expects only one."),
      text_setting("era5.run", era5.run,
                   "The forecast run to read, by its start time, from files that hold several."),
      address_setting("era5.url", era5.url, "The CDS API. By default the one in `~/.cdsapirc`."),
      integer_setting("era5.parallel_requests", era5.parallel_requests, 1, 32,
                      "CDS requests queued at once."),
      names_setting(
          "himawari.source", himawari.source, {"noaa", "files"},
          "`noaa`, `files`, or `[files, noaa]` to fetch only what the files lack. `files` if only a "
          "path is given."),
      paths_setting("himawari.path", himawari.path, base,
                    "HSD or gridded NetCDF: a file, a folder, a pattern or a list."),
      integer_setting("himawari.band", himawari.band, 7, 16, "The infrared band."),
      text_setting("himawari.variable", himawari.variable,
                   "The variable to read from gridded NetCDF, where its name is not a usual one."),
      number_setting("himawari.max_missing", himawari.max_missing, 0, 1,
                     "A scene with a larger share of missing pixels is excluded."),
      address_setting(
          "himawari.url", himawari.url,
          "The S3 endpoint. `{bucket}` stands for `noaa-himawari8` or `noaa-himawari9`; without it, "
          "one bucket holds both."),
      integer_setting("himawari.parallel_requests", himawari.parallel_requests, 1, 64,
                      "Scenes fetched at once."),
      path_setting(
          "himawari.cache", himawari.cache, base,
          "A folder that keeps the raw downloads, which studies can share. By default none are kept."),
      names_setting("observations.source", observations.source, {"files"},
                    "Where the observations come from."),
      paths_setting("observations.path", observations.path, base,
                    "NetCDF, HDF5, GRIB2 or GeoTIFF, gzipped or not: a file, a folder, a pattern or a list. "
                    "The section takes the place of `himawari`."),
      text_setting("observations.variable", observations.variable,
                   "The variable to read, where a file has several."),
      number_setting("observations.max_missing", observations.max_missing, 0, 1,
                     "A scene with a larger share of missing pixels is excluded. Pixels that are always "
                     "missing do not count."),
      text_setting("observations.quantity.name", observations.quantity.name,
                   "`rain`, `tbb` or a name of your own. `quantity: rain` is short for this. By default the "
                   "files' units decide."),
      text_setting("observations.quantity.units", observations.quantity.units,
                   "The units of thresholds and forecasts. By default the files' own."),
      choice_setting("observations.quantity.event", observations.quantity.event, {"above", "below"},
                     "Whether an event is at or `above` a threshold, or at or `below`. Your own quantity "
                     "needs it."),
      optional_number_setting(
          "observations.quantity.least", observations.quantity.least,
          "The least valid value. Lower observations are missing, and no forecast is lower."),
      optional_number_setting("observations.quantity.most", observations.quantity.most,
                              "The greatest valid value."),
      choice_setting("observations.quantity.transform", observations.quantity.transform,
                     {"none", "log", "sqrt", "auto"},
                     "What models learn: the value (`none`), its `log` or its `sqrt`. For your own quantity "
                     "the default is `auto`, which takes `log` if it is mostly at one value, as rain is."),
      integer_setting("network.tries", network.tries, 1, 1000,
                      "Tries of one request before the stage gives up on it."),
      number_setting(
          "network.first_wait_s", network.first_wait_s, 0.001, 600,
          "Seconds before the second try, and before the first poll of a CDS job. Later waits grow."),
      integer_setting("network.timeout_s", network.timeout_s, 1, 3600, "Seconds of silence that end a try."),
      share_or_time_setting("split.val", split.val,
                            "The validation split's share of the samples, or its first time."),
      share_or_time_setting("split.test", split.test, "The test split's share, or its first time."),
      integer_setting("split.gap_hours", split.gap_hours, 0, 8784,
                      "Samples this close before the next split are left out."),
      choice_setting("device", device, {"auto", "cpu", "cuda"},
                     "`auto`, `cpu` or `cuda`. `cuda` fails at once where CUDA cannot be used."),
      declare_models(models),
      thresholds_setting(
          "verify.thresholds", verify.thresholds,
          "An event is a pixel that reaches one of these, in the quantity's units. `p99` is a "
          "percentile of the training split. By default 230, 220 and 210 K; 1, 10 and 20 mm; 1, 5 "
          "and 10 mm/h; or else the outer 10%, 5% and 1%."),
      threshold_setting(
          "verify.headline", verify.headline,
          "The threshold of the maps and of the paper's choice of scenes. By default the middle "
          "one, or for `tbb` the one nearest 220 K."),
      numbers_setting("verify.scales", verify.scales, 1, 10000, "Sides of the FSS windows, in pixels."),
      integer_setting("verify.object_pixels", verify.object_pixels, 1, 1000000,
                      "The least area of an object, which is a patch of events."),
      integer_setting("verify.episode_gap_hours", verify.episode_gap_hours, 0, 8784,
                      "Scenes further apart than this belong to different weather episodes."),
      integer_setting("verify.episode_hours", verify.episode_hours, 1, 87840,
                      "A longer episode is cut into equal parts."),
      integer_setting("verify.draws", verify.draws, 0, 10000,
                      "Bootstrap draws for each interval; 0 gives none."),
      times_setting("report.cases", report.cases, "Test times that the report shows as case studies."),
      choice_setting("forecast.source", forecast.source,
                     {"ifs", "aifs", "ifs-ens", "aifs-ens", "files", "era5"},
                     "ECMWF's open data: `ifs`, `aifs`, `ifs-ens` or `aifs-ens`. Or `files`, the default if "
                     "a path is given. Or `era5`, the study's own fields as a perfect forecast."),
      paths_setting("forecast.path", forecast.path, base,
                    "GRIB or NetCDF forecasts, GFS included: a file, a folder, a pattern or a list."),
      text_setting(
          "forecast.label", forecast.label,
          "The weather model's name in folders and calibrations, like `gfs`. Files with one label are "
          "one model, wherever they lie."),
      addresses_setting("forecast.url", forecast.url, "The open data's mirrors, in the order to try them."),
      integer_setting("forecast.parallel_requests", forecast.parallel_requests, 1, 32,
                      "Steps fetched at once."),
      integer_setting("forecast.hours", forecast.hours, 0, 1200, "The longest lead."),
      integer_setting("forecast.every_hours", forecast.every_hours, 1, 240,
                      "Hours between steps; 24 by default for daily `observations`. Your own forecasts are "
                      "taken at every step that they have."),
      integer_setting("forecast.members", forecast.members, 1, 1000,
                      "The most members of the weather model to use, with its control."),
      switch_setting("forecast.gate", forecast.gate,
                     "Assess only the steps with an atmospheric river. By default `true` for a model "
                     "that was trained on `catalog.path` or `catalog.detect`."),
      number_setting("forecast.warning_margin_k", forecast.warning_margin_k, -1e6, 1e6,
                     "Warn of values this far short of each threshold, in the quantity's units. More gives "
                     "fewer misses and more false alarms."),
      path_setting("forecast.districts", forecast.districts, base,
                   "A vector file of districts, for a table by district and lead time."),
      text_setting("forecast.district_field", forecast.district_field,
                   "Its attribute that names them, where the one that is found is not right."),
      optional_number_setting("forecast.satellite_longitude", forecast.satellite_longitude,
                              "For moving warnings to the ground, in place of the position that the model's "
                              "imagery names. With neither, warnings are not moved."),
      integer_setting("forecast.keep", forecast.keep, 0, 100000,
                      "After a forecast, remove all but this many of the source's newest runs. 0 keeps all."),
      integer_setting("forecast.hindcast_every_hours", forecast.hindcast_every_hours, 6, 8784,
                      "Hours between the runs of a hindcast."),
      number_setting("river.ivt", river.ivt, 1, 5000, "The least vapour flux in a river, in kg/m/s."),
      number_setting("river.length_km", river.length_km, 0, 4000, "A river is longer than this."),
      number_setting("river.aspect", river.aspect, 0, 100,
                     "Its least length over its width, which is its area over its length."),
  };
}

Json values_of(Study study) { return setting_values(declare(study, {})); }

Json frozen(const Study& study) {
  Json values = without_unset(values_of(study));
  for (const auto& [name, model] : study.models) values["models"][name] = without_unset(values_of(model));
  values.erase(study.observes() ? "himawari" : "observations");
  if (!study.region.path.empty()) {
    for (const char* side : {"north", "south", "west", "east"}) values["region"].erase(side);
  }
  return values;
}

void settle_region(RegionSettings& region) {
  constexpr double kMostPixels = 16e6;
  Box& box = region.box;
  if (box.north <= box.south) {
    throw InputError("region.north ({}) must be greater than region.south ({})", box.north, box.south);
  }
  if (box.east < box.west && box.east + 360 - box.west <= 180) box.east += 360;
  if (box.east <= box.west || box.east - box.west > 180) {
    throw InputError("region.east ({}) must lie east of region.west ({}), by 180 degrees at most", box.east,
                     box.west);
  }
  const size_t pixels = element_count(region.grid().shape());
  if (static_cast<double>(pixels) > kMostPixels) {
    throw InputError("region: {} pixels are over the limit of {:.0f}; raise region.step or shrink the box",
                     pixels, kMostPixels);
  }
}

Study load_study(const fs::path& file, const std::vector<std::string>& overrides) {
  const Json typed = file.empty() ? Json::object() : read_yaml(file);
  Json tree = typed;
  spell_out_quantity(tree);
  for (const std::string& assignment : overrides) {
    apply_override(tree, assignment);
    spell_out_quantity(tree);
  }
  check_added_models(typed, tree);
  refuse_stray_model_keys(tree);

  const fs::path base = file.empty() ? fs::current_path() : fs::absolute(file).parent_path();
  Study study;
  study.workdir = resolved(base / study.workdir);
  assign_settings(declare(study, base), tree);
  const Json models = study.models.empty() ? tree["models"] : Json{{"dart", nullptr}};
  settle_observations(study.observations, tree);
  study.era5.variables = channels_of(study.era5.variables);
  study.models = read_models(models, {study.era5.variables, study.observes(), base});
  add_implied_inputs(study);
  settle(study, tree);
  return study;
}

Target stated_target(const QuantitySettings& stated, const std::string& file_units) {
  const std::string units = stated.units.empty() ? std::string(trim(file_units)) : stated.units;
  const std::optional<Target> preset = Target::from_units(units);
  if (stated.name.empty() && !preset) {
    throw InputError(
        "the units '{}' do not say what was observed; set observations.quantity to rain, to tbb, or to your "
        "own, like {{name: flashes, units: km-2, event: above}}",
        excerpt(units));
  }
  Target target = stated.name.empty() ? *preset : Target::named(stated.name, units);
  constexpr std::array kTaken{"time", "latitude", "longitude", "member", "lead", "crs"};
  if (target.name.size() > 32 || target.name[0] < 'a' || std::ranges::contains(kTaken, target.name) ||
      target.name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") != std::string::npos) {
    throw InputError(
        "observations.quantity.name: '{}' cannot name a variable; use up to 32 of a-z, 0-9 and '_', like "
        "wind_gust",
        excerpt(target.name));
  }
  const bool is_preset = target.is_tbb() || target.is_rain();
  if (!is_preset && stated.event.empty()) {
    throw InputError(
        "observations.quantity: '{0}' is neither rain nor tbb; state your own like {{name: {0}, event: "
        "above}}",
        target.name);
  }
  if (is_preset && !stated.event.empty() && (stated.event == "above") != target.above) {
    throw InputError(
        "observations.quantity.event: an event of {} is never {} its threshold; give yours another name",
        target.name, stated.event);
  }
  if (target.is_tbb() && !stated.units.empty() && plain_units(stated.units) != "K")
    throw InputError("observations.quantity.units: tbb is in K, not '{}'", excerpt(stated.units));
  if (!stated.event.empty()) target.above = stated.event == "above";
  if (!stated.transform.empty()) target.transform = stated.transform;
  target.least = stated.least.value_or(target.least);
  target.most = stated.most.value_or(target.most);
  if (target.least >= target.most)
    throw InputError("observations.quantity: least ({}) must be less than most ({})", target.least,
                     target.most);
  return target;
}

void check_level(const std::string& setting, double value, const Target& target) {
  if (value < target.least || value > target.most) {
    throw InputError("{}: {} is outside {} to {}, the range of {} in {}", setting, value, target.least,
                     target.most, target.long_name(), target.units);
  }
}

void check_levels(const Study& study, const Target& target) {
  for (const auto& [value, is_percentile] : study.verify.thresholds) {
    if (!is_percentile) check_level("verify.thresholds", value, target);
  }
  if (const auto& headline = study.verify.headline; headline && !headline->is_percentile)
    check_level("verify.headline", headline->value, target);
  for (const auto& [name, model] : study.models) {
    const std::string prefix = "models." + model.entry;
    for (const double tier : model.tiers_k) check_level(prefix + ".tiers_k", tier, target);
    if (model.background_k) check_level(prefix + ".background_k", *model.background_k, target);
    if (model.sampler_k) check_level(prefix + ".sampler_k", *model.sampler_k, target);
  }
}

Json study_schema() {
  Study defaults;
  Json schema = settings_schema(declare(defaults, {}));
  schema["properties"]["observations"]["properties"]["quantity"]["type"].push_back("string");
  schema["$schema"] = "http://json-schema.org/draft-04/schema#";
  schema["title"] = "pipeline.yaml";
  schema["format_version"] = kFormatVersion;
  schema["files"] = Json::array({"records/studies/*.json"});
  return schema;
}

}  // namespace dart

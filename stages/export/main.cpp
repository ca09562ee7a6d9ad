#include <gdal.h>

#include "common/core/parallel.h"
#include "common/dataset/stored_model.h"
#include "common/vector/shapes.h"
#include "common/vector/vector_region.h"
#include "stages/export/assessor.h"
#include "stages/export/districts.h"
#include "stages/export/forecast_netcdf.h"
#include "stages/export/forecast_page.h"
#include "stages/export/rasters.h"
#include "stages/export/warning_areas.h"

namespace dart {
namespace {

void write_products(Assessor& assessor, const ForecastSettings& settings, Outputs& out) {
  GDALAllRegister();
  const Bulletin& bulletin = assessor.bulletin();
  const fs::path folder = bulletin.run.products(bulletin.model);
  std::optional<Districts> districts;
  if (!settings.districts.empty()) districts.emplace(bulletin, settings.districts, settings.district_field);
  assessor.prepare(out.threads());
  ForecastNetcdf netcdf(bulletin, out.reserve(folder / "forecast.nc"));
  WarningAreas areas(bulletin, out.reserve(folder / "warnings.geojson"));
  ForecastPage page(bulletin);

  struct Drawn {
    Outlook outlook;
    std::map<std::string, std::string> geotiffs;
    std::vector<std::string> maps;
    std::string features;
  };
  bool assessed_any = false;
  // One step to a thread, so that memory does not grow with the steps.
  for (std::span steps(bulletin.run.steps); !steps.empty();) {
    std::vector<Drawn> wave(std::min<size_t>(steps.size(), out.threads()));
    parallel_for(wave.size(), out.threads(), [&](size_t index) {
      Drawn& drawn = wave[index] = {assessor.assess(steps[index])};
      drawn.geotiffs = geotiffs(bulletin, drawn.outlook);
      drawn.maps = page.draw(drawn.outlook);
      drawn.features = areas.draw(drawn.outlook);
    });
    for (auto& [outlook, files, maps, features] : wave) {
      if (!outlook.flags.empty()) warn("+{} h: {}", outlook.lead_hours, outlook.flags);
      for (const auto& [name, bytes] : files) out.write(folder / "geotiff" / name, bytes);
      assessed_any |= outlook.is_assessed();
      netcdf.add(outlook);
      areas.add(features);
      page.add(outlook, std::move(maps), districts ? districts->add(outlook) : Standing());
    }
    steps = steps.subspan(wave.size());
  }
  if (!assessed_any && std::ranges::any_of(bulletin.run.steps, &ForecastStep::assessed))
    assessor.refuse_empty_forecast();
  netcdf.finish();
  areas.finish();
  if (districts) out.write(folder / "districts.csv", districts->csv());
  out.write(folder / "index.html", page.html());
}

/// The model's own padding stands, whatever the settings would give today.
void refuse_other_region(const RegionSettings& region, const Grid& trained) {
  if (region.path.empty()) return;
  const Box box = bounds_of_vector_file(region.path);
  const Box reach = trained.bounds().widened(trained.step() / 2);
  if (!lies_within(box, reach) || std::abs(trained.step() - region.step) > kSamePlace) {
    throw InputError(
        "the model was trained on {} at {:g} degrees, and region.path gives {} at {:g}; use its study's "
        "region",
        trained.bounds().describe(), trained.step(), box.describe(), region.step);
  }
}

void export_run(Stage& stage, const std::string& wanted_run) {
  const ForecastSettings& settings = stage.study().forecast;
  const ForecastRun run = ForecastRun::open(stage.study(), wanted_run);
  refuse_other_region(stage.study().region, run.grids.target);
  stage.write_in(run.folder);
  for (const std::string& name : stage.models()) {
    Assessor assessor(stage, as_gated_for(stage, run, name), name);
    Job job{.name = name,
            .inputs = assessor.inputs(),
            .settings = {{"thresholds", assessor.bulletin().thresholds},
                         {"headline", assessor.bulletin().headline},
                         {"notes", assessor.bulletin().notes},
                         {"credits", assessor.bulletin().credits},
                         {"warning_margin", settings.warning_margin_k},
                         {"steps", assessor.bulletin().run.json()["steps"]},
                         {"district_field", settings.district_field},
                         {"satellite_longitude",
                          assessor.bulletin().satellite ? Json(*assessor.bulletin().satellite) : Json()}},
            .make = [&](Outputs& out) { write_products(assessor, settings, out); }};
    job.settings = with_target(job.settings, assessor.bulletin().target);
    if (!settings.districts.empty())
      job.inputs.append_range(files_of_shapes(settings.districts, "forecast.districts"));
    stage.run(name, std::move(job));
  }
}

}  // namespace
}  // namespace dart

int main(int argc, char** argv) {
  std::string run;
  return dart::run_stage({.name = "export",
                          .summary = "Calibrates a forecast run, and writes it as NetCDF, GeoTIFF, warning "
                                     "areas, a table of districts and a page.",
                          .example = "dart-export --model dart --set forecast.districts=districts.geojson",
                          .sections = {"forecast", "verify"},
                          .algorithm_version = 3,
                          .per_model = true,
                          .options = {{"--run", &run, "The run's start, or latest (the default)"}}},
                         argc, argv, [&](dart::Stage& stage) { dart::export_run(stage, run); });
}

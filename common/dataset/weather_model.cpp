#include "common/dataset/weather_model.h"

#include <regex>
#include <set>

#include "common/core/sha256.h"

namespace dart {
namespace {

const std::string& plain_name(const ForecastSettings& settings) {
  return settings.label.empty() ? settings.source : settings.label;
}

/// So that each day's files of one weather model are the same, like gfs.20270104/06/gfs.t06z.f012.
/// The 12 of 20270104_12km is no hour.
std::string without_dates(const std::string& path) {
  static const std::regex kDate(
      R"((19|20)\d\d[-_./]?[01]\d[-_./]?[0-3]\d([-_./T]?(?!\d+km)[0-2]\d(:?[0-5]\d){0,2})?|[0-2]\d[zZ])");
  return std::regex_replace(path, kDate, "*");
}

}  // namespace

std::string source_identity(const Study& study) {
  const ForecastSettings& settings = study.forecast;
  if (settings.source != "files" || !settings.label.empty()) return settings.source;
  std::set<std::string> paths;
  for (const fs::path& path : settings.path) {
    // Those beside the work folder move with it.
    const fs::path beside = path.lexically_relative(study.workdir.parent_path());
    paths.insert(without_dates(stays_inside(beside) ? beside : path));
  }
  return fmt::format("files in {}", fmt::join(paths, ", "));
}

std::string centre_of(const std::string& producer) { return producer.substr(0, producer.find(", process ")); }

std::string source_name(const Study& study) {
  const std::string& name = plain_name(study.forecast);
  const fs::path claim = Layout{study.workdir}.name_claim(name);
  const std::string identity = source_identity(study);
  return !fs::exists(claim) || read_file(claim) == identity + "\n"
             ? name
             : name + "-" + sha256(identity).substr(0, 6);
}

std::string claim_source_name(Stage& stage) {
  const Study& study = stage.study();
  const fs::path claim = stage.layout().name_claim(plain_name(study.forecast));
  if (!fs::exists(claim) && !stage.arguments().dry_run) {
    const NamedLock held = Workspace(study.workdir).lock("forecast-names");
    if (!fs::exists(claim)) write_atomically(claim, source_identity(study) + "\n");
  }
  std::string name = source_name(study);
  if (name != plain_name(study.forecast)) {
    inform("the name '{}' is another weather model's, so this one is '{}'; forecast.label gives it a name",
           plain_name(study.forecast), name);
  }
  return name;
}

}  // namespace dart

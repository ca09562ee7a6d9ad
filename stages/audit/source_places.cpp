#include "stages/audit/source_places.h"

#include <algorithm>
#include <ranges>
#include <span>

#include "common/stage/ownership.h"

namespace dart {
namespace {

bool is_path(const Json& value) { return value.is_string() && value.get<std::string>().starts_with('/'); }

fs::path without_pattern(const fs::path& path) {
  fs::path plain;
  for (const fs::path& part : path) {
    if (!fs::exists(plain / part) && part.native().find_first_of("*?[") != std::string::npos) break;
    plain /= part;
  }
  return plain;
}

std::map<std::string, fs::path> places_in(const Json& settings) {
  std::map<std::string, fs::path> places;
  const Json flat = settings.flatten();
  for (const auto& [key, value] : flat.items()) {
    if (is_path(value)) places[key] = without_pattern(value.get<std::string>());
  }
  return places;
}

fs::path joined(fs::path folder, std::span<const fs::path> parts) {
  for (const fs::path& part : parts) folder /= part;
  return folder;
}

/// A file's pieces and sidecars share its name up to an extension.
bool is_companion(const fs::path& name, const fs::path& file) {
  return !fs::is_directory(file) && name.native().starts_with(file.stem().native() + ".");
}

}  // namespace

SourcePlaces::SourcePlaces(const Study& study, const fs::path& config)
    : base_(resolved(fs::absolute(config).parent_path())), places_(places_in(frozen(study))) {}

SourcePlaces SourcePlaces::around(const fs::path& workdir) {
  for (fs::path folder = workdir; folder.has_relative_path(); folder = folder.parent_path()) {
    std::vector<fs::path> files;
    std::error_code unreadable;
    for (const auto& entry : fs::directory_iterator(folder, unreadable)) {
      if ((entry.path().extension() == ".yaml" || entry.path().extension() == ".yml") &&
          entry.is_regular_file(unreadable))
        files.push_back(entry);
    }
    std::ranges::sort(files, {},
                      [](const fs::path& file) { return std::pair(file.stem() != "pipeline", file); });
    for (const fs::path& file : files) {
      try {
        if (const Study study = load_study(file, {}); is_within(workdir, study.workdir)) return {study, file};
      } catch (const std::exception&) {
        continue;  // other YAML, such as a site profile
      }
    }
  }
  return {};
}

void SourcePlaces::follow_renamed_folders(const Json& stored, const std::set<fs::path>& recorded) {
  for (const auto& [key, former] : places_in(stored)) {
    const auto present = places_.find(key);
    if (present == places_.end() || present->second == former) continue;
    const auto has_moved = [&](const fs::path& file) {
      return is_within(file.parent_path(), former) &&
             fs::is_regular_file(present->second / file.lexically_relative(former));
    };
    if (std::ranges::any_of(recorded, has_moved)) renamed_[former] = present->second;
  }
}

fs::path SourcePlaces::locate(const fs::path& recorded) const {
  if (std::ranges::any_of(places_, [&](const auto& place) { return is_within(recorded, place.second); }))
    return recorded;
  for (const auto& [former, present] : std::views::reverse(renamed_)) {  // the innermost first
    if (recorded == former) return present;
    if (is_within(recorded, former)) return present / recorded.lexically_relative(former);
  }
  // A place that ends in the same names as some part of the recorded path stands for that part. One that has
  // the file wins, and then the one that shares the most names.
  const std::vector<fs::path> parts(recorded.begin(), recorded.end());
  fs::path best = recorded;
  std::pair<bool, size_t> best_rank{};
  for (const auto& [key, place] : places_) {
    const std::vector<fs::path> names(place.begin(), place.end());
    for (size_t end = parts.size(); end > 0; --end) {
      const bool is_beside = end == parts.size() && is_companion(parts.back(), place);
      size_t shared = is_beside ? 1 : 0;
      while (shared < std::min(end, names.size()) &&
             parts[end - 1 - shared] == names[names.size() - 1 - shared])
        ++shared;
      // The study's own folder has another name in a copy.
      if (shared == 0 && !is_within(base_, place)) continue;
      const fs::path file =
          is_beside ? place.parent_path() / parts.back() : joined(place, std::span(parts).subspan(end));
      if (const std::pair rank(fs::is_regular_file(file), shared); rank > best_rank) {
        best_rank = rank;
        best = file;
      }
    }
  }
  return best;
}

Json SourcePlaces::relocated(Json settings) const {
  if (is_path(settings)) return locate(settings.get<std::string>());
  if (!settings.is_structured()) return settings;
  for (Json& part : settings) part = relocated(part);
  return settings;
}

}  // namespace dart

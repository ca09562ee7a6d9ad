#include <mutex>
#include <set>

#include "common/core/log.h"
#include "common/core/parallel.h"
#include "common/core/sha256.h"
#include "common/core/text.h"
#include "common/fields/quantities.h"
#include "common/stage/job.h"
#include "stages/audit/commands.h"
#include "stages/audit/contents.h"
#include "stages/audit/leakage.h"
#include "stages/audit/schemas.h"

namespace dart {
namespace {

/// A predictor's range depends on its name, which a schema cannot say.
std::string unphysical(const std::string& predictor, const Json& range) {
  const Quantity* quantity = find_quantity(term_of_predictor(predictor).quantity);
  if (quantity == nullptr || !range.at("min").is_number() ||
      (range["min"] >= quantity->least && range["max"] <= quantity->most))
    return "";
  return fmt::format("{} runs from {} to {}, outside its physical range of {:g} to {:g} {}", predictor,
                     range["min"].dump(), range["max"].dump(), quantity->least, quantity->most,
                     quantity->units);
}

/// So does the observed quantity's.
std::string out_of_range(Target target, const std::string& kind, const Json& description) {
  if (target.is_tbb()) {
    // An imager's noise goes beyond any cloud's temperature, and so may a raw forecast of an earlier release.
    if (kind == "prediction") return "";
    std::tie(target.least, target.most) = std::pair(50, 500);
  }
  std::vector<Json> ranges;
  if (kind == "target" || kind == "prediction") ranges.push_back(description);
  if (kind == "forecast" || kind == "observations") {
    for (const auto& [name, variable] : description.at("variables").items()) {
      if (variable.at("dimensions").size() > 1 && !name.starts_with("probability"))
        ranges.push_back(variable);
    }
  }
  for (const Json& range : ranges) {
    for (const char* end : {"min", "max"}) {
      const Json& value = range.at(end);
      if (value.is_number() && (value.get<float>() < static_cast<float>(target.least) ||
                                value.get<float>() > static_cast<float>(target.most)))
        return fmt::format("/{} = {:g} is outside {:g} to {}, the range of {}", end, value.get<double>(),
                           target.least, target.amount(target.most), target.long_name());
    }
  }
  return "";
}

class Check {
 public:
  Check(const Archive& archive, int threads) : archive_(archive), threads_(threads) {}

  Findings run() {
    for (const auto& [label, problem] : archive_.damaged()) fault(label, problem);
    check_outputs();
    check_inputs();
    check_links_and_strays();
    check_unrecorded_kinds();
    for (const auto& [label, problem] : find_leaks(archive_)) fault(label, problem);
    return findings();
  }

 private:
  void fault(const std::string& label, const std::string& problem) {
    const std::scoped_lock lock(mutex_);
    faults_.emplace(label, problem);
  }

  [[nodiscard]] std::string content_fault(const std::string& label, const Record& record) const {
    const std::string kind = schemas_.kind_of(label);
    if (kind.empty())
      return label.starts_with("downloads/") ? "" : "it is of no kind that data-schema/ knows";
    const Json description = describe(archive_.path_of(label));
    std::string problem = schemas_.violation(kind, description);
    if (problem.empty() && quantity_) problem = out_of_range(*quantity_, kind, description);
    const Json names = record.rest["settings"].value("variables", Json::array());
    if (!problem.empty() || (kind != "era5" && !label.ends_with("_coarse.npy"))) return problem;
    const Json ranges =
        kind == "era5" ? description["variables"] : ranges_by_channel(archive_.path_of(label));
    for (size_t channel = 0; channel < names.size() && problem.empty(); ++channel) {
      const std::string name = names[channel];
      problem = unphysical(name, kind == "era5" ? ranges.at(name) : ranges.at(channel));
    }
    return problem;
  }

  void check_output(const RecordedFile& output, const Record& record) {
    const fs::path path = archive_.path_of(output.label);
    if (!fs::exists(path)) {
      if (!output.pruned) fault(output.label, "it is missing");
      return;
    }
    ++files_;
    bytes_ += fs::file_size(path);
    try {
      const std::string problem = sha256_of_file(path) == output.sha256
                                      ? content_fault(output.label, record)
                                      : "its SHA-256 is not the one in its record";
      if (!problem.empty()) fault(output.label, problem);
    } catch (const std::exception& error) {
      fault(output.label, error.what());
    }
  }

  void check_outputs() {
    const std::vector<Record>& records = archive_.records();
    Progress progress("records", records.size());
    parallel_for(records.size(), threads_, [&](size_t index) {
      const Record& record = records[index];
      for (const RecordedFile& output : record.outputs) check_output(output, record);
      if (record.rest.contains("failure"))
        fault(record.label, "its job failed: " + record.rest["failure"].get<std::string>());
      progress.advance();
    });
  }

  /// An input with a record is held against that record, so that one damaged file is one fault.
  void check_inputs() {
    std::map<std::string, std::string> hashes;
    for (const Record& record : archive_.records()) {
      for (const RecordedFile& input : record.inputs) {
        const RecordedFile* made = archive_.maker_of(input.label).second;
        hashes.try_emplace(input.label, made != nullptr ? made->sha256 : "");
      }
    }
    std::vector<std::pair<const std::string, std::string>*> unknown;
    for (auto& entry : hashes) {
      if (entry.second.empty() && fs::exists(archive_.path_of(entry.first))) unknown.push_back(&entry);
    }
    parallel_for(unknown.size(), threads_, [&](size_t index) {
      unknown[index]->second = sha256_of_file(archive_.path_of(unknown[index]->first));
    });
    sources_ = unknown.size();

    for (const Record& record : archive_.records()) {
      for (const RecordedFile& input : record.inputs) {
        const std::string& now = hashes[input.label];
        if (now.empty() && fs::path(input.label).is_absolute()) {
          unchecked_.insert(input.label);
        } else if (now != input.sha256) {
          fault(
              record.outputs.empty() ? record.label : record.outputs.front().label,
              fmt::format("its input {} {}", input.label, now.empty() ? "is missing" : "has changed since"));
          break;
        }
      }
    }
  }

  void check_links_and_strays() {
    std::set<std::string> links;
    for (const Record& record : archive_.records()) {
      for (const Json& link : record.rest["links"]) {
        const std::string label = *links.insert(link["path"].get<std::string>()).first;
        const fs::path target = link["target"].get<std::string>();
        const RecordedFile* file =
            archive_.maker_of((fs::path(label).parent_path() / target).lexically_normal()).second;
        std::error_code not_a_link;
        const fs::path found = fs::read_symlink(archive_.path_of(label), not_a_link);
        const bool pruned = found.empty() && file != nullptr && file->pruned;
        if (found != target && !pruned) fault(label, "it is not the link to " + target.string());
      }
    }
    for (const StageFolder& stage : stage_folders()) {
      for (const std::string& label : archive_.labels_under(stage.folder)) {
        if (links.contains(label) || archive_.maker_of(label).first != nullptr) continue;
        if (schemas_.kind_of(label).empty() && !label.starts_with("dataset/")) {
          strays_.push_back(label);
        } else if (!label.ends_with(".partial")) {
          fault(label, "it has no record");
        }
      }
    }
  }

  void check_unrecorded_kinds() {
    for (const char* folder : {"checkpoints", "records/studies"}) {
      for (const std::string& label : archive_.labels_under(folder)) {
        if (const std::string problem = own_hash_fault(archive_.layout(), archive_.path_of(label));
            !problem.empty())
          fault(label, problem);
      }
    }
  }

  [[nodiscard]] Findings findings() const {
    Findings found{"",
                   {{"files", files_.load()},
                    {"bytes", bytes_.load()},
                    {"sources", sources_},
                    {"faults", Json::array()},
                    {"sources_not_found", unchecked_},
                    {"other_files", strays_}},
                   faults_.empty()};
    for (const auto& [label, problem] : faults_) {
      found.text += fmt::format("FAULT {}: {}\n", label, problem);
      found.json["faults"].push_back({{"path", label}, {"problem", problem}});
    }
    if (!unchecked_.empty()) {
      found.text += fmt::format("Not checked: {} source files are not on this machine, such as {}\n",
                                unchecked_.size(), *unchecked_.begin());
    }
    if (!strays_.empty())
      found.text += fmt::format("Not checked: {} files are not artifacts, such as {}\n", strays_.size(),
                                strays_.front());
    found.text += fmt::format(
        "Checked {} artifacts ({}), {} records and {} source files: {}\n", files_.load(),
        format_bytes(static_cast<double>(bytes_)), archive_.records().size(), sources_,
        faults_.empty() ? "no faults"
                        : fmt::format("{} at fault. dart-run --rehash repairs the folder", faults_.size()));
    return found;
  }

  const Archive& archive_;
  int threads_;
  Schemas schemas_;
  std::optional<Target> quantity_ = archive_.quantity();
  std::mutex mutex_;
  std::set<std::pair<std::string, std::string>> faults_;
  std::set<std::string> unchecked_;
  std::vector<std::string> strays_;
  std::atomic<size_t> files_{0};
  std::atomic<size_t> bytes_{0};
  size_t sources_ = 0;
};

}  // namespace

Findings check(const Archive& archive, int threads) { return Check(archive, threads).run(); }

}  // namespace dart

#include <cmath>
#include <set>

#include "common/core/log.h"
#include "common/core/process.h"
#include "common/core/random.h"
#include "common/core/sha256.h"
#include "common/core/text.h"
#include "stages/audit/commands.h"
#include "stages/audit/contents.h"

namespace dart {
namespace {

constexpr double kLossTolerance = 0.05;  // relative; training on other hardware parts ways step by step
constexpr double kGpuFactor = 10;        // on a forecast's tolerance; tensor cores multiply with 11 bits

using Records = std::vector<const Record*>;

/// The stages take turns, so that a small sample is not all scenes.
Records choose(const Archive& archive, const ReplayChoice& choice) {
  if (!choice.stage.empty() && find_stage(choice.stage) == nullptr)
    throw InputError("--stage: there is no stage '{}'", excerpt(choice.stage));
  if (choice.sample < 0) throw InputError("--sample {}: give a number of jobs", choice.sample);
  Records all;
  for (const Record& record : archive.records()) {
    if (choice.stage.empty() || record.stage == choice.stage) all.push_back(&record);
  }
  if (choice.sample == 0) return all;
  std::ranges::sort(all, {},
                    [&](const Record* record) { return hash_of(choice.seed, hash_text(record->label)); });
  std::map<std::string, int> taken;
  std::map<const Record*, int> turn;
  for (const Record* record : all) turn[record] = taken[record->stage]++;
  std::ranges::stable_sort(all, {}, [&](const Record* record) { return turn[record]; });
  all.resize(std::min<size_t>(all.size(), choice.sample));
  return all;
}

/// Why a job cannot be replayed; empty if it can.
std::string obstacle(const Archive& archive, const Record& record) {
  if (record.job.starts_with("cds/") || record.rest["settings"].value("source", "") == "noaa")
    return "it needs a download";
  if (record.stage == "calibrate" && fs::path(record.job).has_parent_path()) return "it needs its hindcast";
  if (!fs::exists(archive.layout().study(record.rest.value("study", ""))))
    return "its study's settings are not among the records";
  for (const RecordedFile& input : record.inputs) {
    if (!fs::exists(archive.path_of(input.label))) return fmt::format("its input {} is missing", input.label);
  }
  return "";
}

std::string device_of(const Record& record) { return record.rest.value("/notes/device"_json_pointer, ""); }

/// The command that makes a job again, given its study. Jobs that share both run together.
std::vector<std::string> command_for(const Record& record, int threads) {
  const bool trains = record.stage == "train";
  std::vector<std::string> words{bin_folder() / ("dart-" + record.stage),
                                 "--quiet",
                                 "--threads",
                                 trains ? record.rest["run"]["threads"].dump() : std::to_string(threads),
                                 "--set",
                                 device_of(record) == "cuda" ? "device=auto" : "device=cpu"};
  if (find_stage(record.stage)->per_model)
    words.insert(words.end(), {"--model", *fs::path(record.job).begin()});
  if (record.stage == "verify" && !record.rest["settings"].at("metrics").empty()) {
    words.insert(
        words.end(),
        {"--metrics",
         fmt::format("{}",
                     fmt::join(record.rest["settings"].at("metrics").get<std::vector<std::string>>(), ","))});
  }
  return words;
}

/// A stage writes only in its own folder and records, so links to the others' leave the original untouched.
void link_other_stages(const Archive& archive, const std::string& stage, const fs::path& scratch) {
  std::set<fs::path> shared{"downloads", "records/era5/cds"};
  for (const StageFolder& other : kStages) {
    if (other.folder != find_stage(stage)->folder) shared.insert(other.folder);
  }
  if (stage == "calibrate") shared.insert("records/predict");
  if (stage == "report") shared.insert("records/verify");
  for (const fs::path& folder : shared) {
    if (!fs::exists(archive.path_of(folder))) continue;
    fs::create_directories((scratch / folder).parent_path());
    fs::create_directory_symlink(archive.path_of(folder), scratch / folder);
  }
}

/// dart-normalize takes its thresholds from what its own earlier jobs wrote, so it gets copies of those that
/// it will not make again.
void copy_thresholds(const Archive& archive, const Records& replayed, const Layout& scratch) {
  for (const fs::path& copy : {scratch.stats(), scratch.percentiles()}) {
    const std::string label = copy.lexically_relative(scratch.root);
    if (!fs::exists(archive.path_of(label)) || std::ranges::contains(replayed, archive.maker_of(label).first))
      continue;
    fs::create_directories(copy.parent_path());
    fs::copy_file(archive.path_of(label), copy);
  }
}

struct Verdict {
  std::string name;
  std::string detail;
};

/// Whether the job was given what it had the first time.
std::optional<Verdict> changed_premise(const Record& record, const Json& again) {
  if (again["settings"] != record.rest["settings"])
    return Verdict{"not replayable", "the study's events or models have changed since"};
  for (size_t index = 0; index < record.inputs.size(); ++index) {
    if (index >= again["inputs"].size() || again["inputs"][index]["sha256"] != record.inputs[index].sha256) {
      return Verdict{"not replayable",
                     fmt::format("its input {} has changed since", record.inputs[index].label)};
    }
  }
  return std::nullopt;
}

/// How far other hardware's rounding may move a forecast. The climatology gives a size to a dry day.
double forecast_tolerance(const Archive& archive, const fs::path& forecast) {
  constexpr double kKelvin = 0.01;
  constexpr double kShareOfLargest = 1e-4;
  if (archive.quantity().value_or(Target()).is_tbb()) return kKelvin;
  double largest = 0;
  for (const fs::path& file : {forecast, archive.layout().climatology()}) {
    const Json range = fs::exists(file) ? describe(file) : Json::object();
    for (const Json& end : {range.value("min", Json()), range.value("max", Json())}) {
      if (end.is_number()) largest = std::max(largest, std::abs(end.get<double>()));
    }
  }
  return kShareOfLargest * largest;
}

Verdict judge(const Archive& archive, const Record& record, const RecordedFile& output,
              const Layout& scratch) {
  const fs::path stored = archive.path_of(output.label);
  const fs::path again = scratch.root / output.label;
  if (!fs::exists(again)) return {"different", "the replay did not write it"};
  const std::string stored_hash = fs::exists(stored) ? sha256_of_file(stored) : output.sha256;
  if (sha256_of_file(again) == stored_hash) return {"identical", ""};
  const Difference difference = compare_files(stored, again);
  if (stored_hash != output.sha256)
    return {"different", "it has changed since it was made: " + difference.text};
  if (record.stage == "predict" && difference.largest &&
      *difference.largest <=
          (device_of(record) == "cuda" ? kGpuFactor : 1) * forecast_tolerance(archive, stored))
    return {"within tolerance", difference.text};
  if (record.stage == "train") {
    const double before = read_json(archive.layout().model(record.job)).at("val_loss");
    const double now = read_json(scratch.model(record.job)).at("val_loss");
    return {std::abs(now - before) <= kLossTolerance * std::abs(before) ? "within tolerance" : "different",
            fmt::format("the validation loss is {:.5g} against {:.5g}; {}", now, before, difference.text)};
  }
  return {"different", difference.text};
}

using Verdicts = std::map<std::string, Verdict>;

void replay_together(const Archive& archive, std::vector<std::string> words, const Records& records,
                     Verdicts& verdicts) {
  const TemporaryFolder folder;
  const Layout scratch{resolved(folder.path()) / "work"};
  link_other_stages(archive, records.front()->stage, scratch.root);
  if (records.front()->stage == "normalize") copy_thresholds(archive, records, scratch);
  Json jobs;
  for (const Record* record : records) jobs.push_back(record->job);
  write_atomically(folder.path() / "jobs.json", jobs.dump());
  const Json study = read_json(archive.layout().study(records.front()->rest["study"]));
  write_atomically(folder.path() / "study.json", json_text(archive.sources().relocated(study)));
  words.insert(words.end(), {"--config", folder.path() / "study.json"});
  const Mailbox log;
  const int status =
      Child({std::move(words),
             {{"DART_REPLAY", folder.path() / "jobs.json"}, {"DART_SET", "workdir=" + scratch.root.string()}},
             &log})
          .wait();

  if (status != 0 && status != kExitBadInput) {
    throw Error("dart-{} ended with status {}, so nothing is proved: {}", records.front()->stage, status,
                status == kCannotStart ? "it is not beside dart-audit" : excerpt(trim(log.read()), 300));
  }
  for (const Record* record : records) {
    const fs::path again = scratch.root / record->label;
    const std::string words_of_stage =
        status == 0 ? "the study no longer has this job" : excerpt(trim(log.read()), 300);
    const auto common = fs::exists(again) ? changed_premise(*record, read_json(again))
                                          : Verdict{"not replayable", words_of_stage};
    for (const RecordedFile& output : record->outputs)
      verdicts[output.label] = common ? *common : judge(archive, *record, output, scratch);
  }
}

Findings findings_of(const Verdicts& verdicts) {
  Findings found{"", {{"artifacts", Json::array()}}, true};
  std::map<std::string, size_t> counts{
      {"identical", 0}, {"within tolerance", 0}, {"different", 0}, {"not replayable", 0}};
  size_t downloads = 0;
  for (const auto& [label, verdict] : verdicts) {
    ++counts[verdict.name];
    found.json["artifacts"].push_back(
        {{"path", label}, {"verdict", verdict.name}, {"detail", verdict.detail}});
    found.text +=
        fmt::format("{:16} {}{}\n", verdict.name, label, verdict.detail.empty() ? "" : ": " + verdict.detail);
    downloads += verdict.detail == "it needs a download" ? 1 : 0;
  }
  found.text += fmt::format(
      "{} identical, {} within tolerance, {} different, {} not replayable ({} without a download)\n",
      counts["identical"], counts["within tolerance"], counts["different"], counts["not replayable"],
      downloads);
  found.json["counts"] = counts;
  found.sound = counts["different"] == 0;
  return found;
}

}  // namespace

Findings replay(const Archive& archive, const ReplayChoice& choice, int threads, bool dry_run) {
  Verdicts verdicts;
  std::map<std::pair<std::string, std::vector<std::string>>, Records> groups;
  size_t jobs = 0;
  double seconds = 0;
  for (const Record* record : choose(archive, choice)) {
    if (const std::string why = obstacle(archive, *record); !why.empty()) {
      for (const RecordedFile& output : record->outputs) verdicts[output.label] = {"not replayable", why};
      continue;
    }
    groups[{record->rest["study"].get<std::string>(), command_for(*record, threads)}].push_back(record);
    ++jobs;
    seconds += record->rest["run"]["seconds"].get<double>();
  }
  inform("{} {} jobs, which first took {}", dry_run ? "would replay" : "replaying", jobs,
         format_duration(seconds));
  if (dry_run) return {"", Json::object(), true};
  for (const auto& [group, records] : groups) replay_together(archive, group.second, records, verdicts);
  return findings_of(verdicts);
}

}  // namespace dart

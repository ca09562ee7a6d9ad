#include "stages/audit/leakage.h"

#include "common/core/csv.h"

namespace dart {
namespace {

using Faults = std::map<std::string, std::string>;
using SplitOf = std::map<std::string, std::string>;  // by stamp

constexpr const char* kSplitFile = "dataset/split.csv";

std::string stamp_in(const std::string& label) {
  return fs::path(label).filename().string().substr(0, stamp(Time{}).size());
}

SplitOf read_splits(const Archive& archive, Faults& faults) {
  SplitOf split_of;
  for (const CsvRow& row : read_csv(archive.path_of(kSplitFile), {"timestamp", "split"})) {
    if (!split_of.emplace(stamp(parse_time(row.at("timestamp"))), row.at("split")).second) {
      faults[kSplitFile] = row.at("timestamp") + " is in it twice";
    }
  }
  const std::map<std::string, int> order{{"train", 0}, {"val", 1}, {"test", 2}};
  int reached = 0;
  for (const auto& [time, split] : split_of) {
    if (!order.contains(split)) continue;
    if (order.at(split) < reached)
      faults.try_emplace(kSplitFile, fmt::format("{} is in {}, after a later split has begun", time, split));
    reached = std::max(reached, order.at(split));
  }
  return split_of;
}

/// The splits that a job may read; empty if it fits nothing that is scored on the test split, as with a
/// hindcast's calibration.
std::vector<std::string> allowed_splits(const Record& record) {
  if (record.stage == "normalize" && (record.job == "statistics" || record.job == "percentiles"))
    return {"train"};
  if (record.stage == "baseline") return {"train"};
  if (record.stage == "train" || record.stage == "tune") return {"train", "val"};
  if (record.stage == "calibrate" && !fs::path(record.job).has_parent_path()) return {"val"};
  return {};
}

}  // namespace

Faults find_leaks(const Archive& archive) {
  Faults faults;
  if (!fs::exists(archive.path_of(kSplitFile))) return faults;
  SplitOf split_of;
  try {
    split_of = read_splits(archive, faults);
  } catch (const InputError& error) {
    return {{kSplitFile, error.what()}};
  }
  for (const std::string split : {"train", "val", "test"}) {
    for (const std::string& label : archive.labels_under("dataset/" + split)) {
      const auto found = split_of.find(stamp_in(label));
      if (found != split_of.end() && found->second != split)
        faults[label] = fmt::format("split.csv puts this time in {}", found->second);
    }
  }
  for (const Record& record : archive.records()) {
    const std::vector<std::string> allowed = allowed_splits(record);
    for (const RecordedFile& input :
         allowed.empty() ? std::span<const RecordedFile>() : std::span(record.inputs)) {
      const auto found = split_of.find(stamp_in(input.label));
      if (found == split_of.end() || std::ranges::count(allowed, found->second) > 0) continue;
      for (const RecordedFile& output : record.outputs) {
        if (found->second == "test" || !faults.contains(output.label)) {
          faults[output.label] =
              fmt::format("it was fitted to {}, which split.csv puts in {}", input.label, found->second);
        }
      }
    }
  }
  return faults;
}

}  // namespace dart

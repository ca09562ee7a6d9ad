#include "common/dataset/dataset.h"

#include <map>

#include "common/arrays/npy.h"
#include "common/core/csv.h"
#include "common/core/text.h"

namespace dart {

void to_json(Json& json, const SampleGrids& grids) {
  json = with_target({{"channels", grids.channels}, {"coarse", grids.coarse}, {"target", grids.target}},
                     grids.quantity);
  if (!grids.static_channels.empty()) json["static_channels"] = grids.static_channels;
}

void from_json(const Json& json, SampleGrids& grids) {
  grids = {json.at("channels"), json.at("coarse"), json.at("target"), target_in(json),
           json.value("static_channels", std::vector<std::string>())};
}

void to_json(Json& json, const Statistics& statistics) {
  const auto& [channels, mean, std, target_mean, target_std, quantity, transformed_mean, transformed_std,
               with_gaps] = statistics;
  json = with_target({{"channels", channels},
                      {"mean", mean},
                      {"std", std},
                      {"target_mean", target_mean},
                      {"target_std", target_std}},
                     quantity);
  if (json.contains("quantity"))
    json.update({{"transformed_mean", transformed_mean}, {"transformed_std", transformed_std}});
  if (!with_gaps.empty()) json["with_gaps"] = with_gaps;
}

void from_json(const Json& json, Statistics& statistics) {
  statistics = {json.at("channels"),    json.at("mean"),       json.at("std"),
                json.at("target_mean"), json.at("target_std"), target_in(json)};
  statistics.transformed_mean = json.value("transformed_mean", statistics.target_mean);
  statistics.transformed_std = json.value("transformed_std", statistics.target_std);
  statistics.with_gaps = json.value("with_gaps", std::vector<std::string>());
}

std::string split_csv(const Split& split) {
  std::map<Time, std::string> names;
  for (const auto& [name, times] : split.parts()) {
    for (const Time time : times) names[time] = name;
  }
  for (const Time time : split.gap) names[time] = "gap";
  CsvWriter table({"timestamp", "split"});
  for (const auto& [time, name] : names) table.add({iso(time), name});
  return table.text();
}

Split read_split(Stage& stage) {
  const fs::path path = stage.input(stage.layout().split());
  Split split;
  const std::map<std::string, std::vector<Time>*> lists{
      {"train", &split.train}, {"val", &split.val}, {"test", &split.test}, {"gap", &split.gap}};
  for (const CsvRow& row : read_csv(path, {"timestamp", "split"})) {
    const auto list = lists.find(row.at("split"));
    if (list == lists.end()) {
      throw InputError("{}: '{}' is not train, val, test or gap; rerun dart-normalize", path,
                       excerpt(row.at("split")));
    }
    list->second->push_back(parse_time(row.at("timestamp")));
  }
  for (const auto& [name, times] : split.parts()) {
    if (times.empty()) throw InputError("{} has no {} samples; rerun dart-normalize", path, name);
  }
  return split;
}

SampleGrids read_sample_grids(Stage& stage) {
  return read_json(stage.input(stage.layout().samples().grids()));
}

Array read_inputs(const fs::path& coarse, const Shape& shape, const std::vector<size_t>& channels) {
  const NpyFile file(coarse, shape);
  Array inputs({channels.size(), shape[1], shape[2]});
  for (size_t input = 0; input < channels.size(); ++input)
    file.read(channels[input] * inputs.plane_size(), inputs.plane(input));
  return inputs;
}

size_t count_members(const fs::path& prediction) {
  const Shape shape = NpyFile(prediction).shape();
  return shape.size() == 3 ? shape[0] : 1;
}

Array read_members(const fs::path& prediction, size_t members, const Shape& shape) {
  Array stack({members, shape[0], shape[1]});
  NpyFile(prediction, members == 1 ? shape : stack.shape).read(0, stack.values);
  return stack;
}

std::vector<std::string> read_data_notes(Stage& stage) {
  const std::string text = stage.study().note + "\n" + read_file(stage.input(stage.layout().notes()));
  std::vector<std::string> notes;
  for (const std::string_view line : split(text, "\n")) {
    if (!line.empty()) notes.emplace_back(line);
  }
  return notes;
}

}  // namespace dart

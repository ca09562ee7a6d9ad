#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "common/stage/stage.h"

// The small files that describe a data set, each written and read here.
namespace dart {

/// samples/grids.json: what a folder's samples have in common.
struct SampleGrids {
  std::vector<std::string> channels;
  Grid coarse;
  Grid target;
  Target quantity;
  std::vector<std::string> static_channels;  ///< those that samples/static.npy holds on the target grid

  [[nodiscard]] Shape coarse_shape() const { return {channels.size(), coarse.shape()[0], coarse.shape()[1]}; }
  [[nodiscard]] Shape predictor_shape() const {
    return {channels.size(), target.shape()[0], target.shape()[1]};
  }
};

/// dataset/stats.json, from the training samples only. Deviations divide by n.
struct Statistics {
  std::vector<std::string> channels;
  std::vector<double> mean;
  std::vector<double> std;
  double target_mean = 0;
  double target_std = 1;
  Target quantity;  ///< with its transform settled
  double transformed_mean = 0;
  double transformed_std = 1;
  std::vector<std::string> with_gaps;  ///< the weather fields that had missing values
};

// NOLINTBEGIN: the library's macros
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Grid, latitudes, longitudes)
// NOLINTEND

void to_json(Json& json, const SampleGrids& grids);
void from_json(const Json& json, SampleGrids& grids);
void to_json(Json& json, const Statistics& statistics);
void from_json(const Json& json, Statistics& statistics);

/// dataset/split.csv. Each list is in order of time.
struct Split {
  std::vector<Time> train;
  std::vector<Time> val;
  std::vector<Time> test;
  std::vector<Time> gap;

  /// The three splits that hold samples, with their names.
  [[nodiscard]] std::array<std::pair<std::string, const std::vector<Time>&>, 3> parts() const {
    return {{{"train", train}, {"val", val}, {"test", test}}};
  }
};

std::string split_csv(const Split& split);
Split read_split(Stage& stage);
SampleGrids read_sample_grids(Stage& stage);

/// These channels of a sample's coarse fields, which must have the given shape: (C, h, w).
Array read_inputs(const fs::path& coarse, const Shape& shape, const std::vector<size_t>& channels);

/// Of a stored prediction: 1 for a single forecast.
size_t count_members(const fs::path& prediction);

/// A stored prediction of that many members on a grid of this shape, as (M, H, W).
Array read_members(const fs::path& prediction, size_t members, const Shape& shape);

/// The remarks that must stand beside any score: the study's note, and those of its source files.
std::vector<std::string> read_data_notes(Stage& stage);

}  // namespace dart

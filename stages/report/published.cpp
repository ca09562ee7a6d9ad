#include "common/core/text.h"
#include "stages/report/sections.h"

// Figures from the DART paper, arXiv:2509.09195. Each is a mean over scenes of an uncalibrated forecast.
namespace dart {
namespace {

struct Published {
  int table;
  std::string_view arch;
  std::string_view loss;  ///< empty for a classical method
  double beta;            ///< 0 but for DART
  std::string_view inputs;
  double csi;  ///< at 220 K
  double bias = kUndefined;
  double rmse = kUndefined;
};

constexpr std::string_view kFour = "t500 t850 rh700 w500";
constexpr std::string_view kFive = "ivt t500 t850 rh700 w500";

constexpr auto kPublished = std::to_array<Published>({
    {9, "dart", "mse", 1.0, kFour, 0.243, 1.469},
    {9, "dart", "mse", 1.2, kFour, 0.216, 1.292},
    {9, "dart", "mse", 1.5, kFour, 0.236, 1.476},
    {9, "dart", "mse", 2.0, kFour, 0.217, 1.206},
    {9, "dart", "tiered", 1.0, kFour, 0.264, 2.164},
    {9, "dart", "tiered", 1.2, kFour, 0.273, 2.520},
    {9, "dart", "tiered", 1.5, kFour, 0.277, 3.330},
    {9, "dart", "tiered", 2.0, kFour, 0.273, 2.478},
    {9, "attention-unet", "tiered", 0, kFour, 0.270, 6.723},
    {5, "attention-unet", "structural", 0, kFive, 0.198, kUndefined, 15.03},
    {5, "resnet-unet", "structural", 0, kFive, 0.154, kUndefined, 11.15},
    {5, "light-cnn", "structural", 0, kFive, 0.135, kUndefined, 8.56},
    {5, "unet", "structural", 0, kFive, 0.122, kUndefined, 8.76},
    {6, "attention-unet", "structural", 0, "t500 w500", 0.176, kUndefined, 9.33},
    {6, "attention-unet", "structural", 0, "t500", 0.170, kUndefined, 10.60},
    {6, "attention-unet", "structural", 0, kFour, 0.161, kUndefined, 9.08},
    {6, "attention-unet", "structural", 0, "ivt t850 rh700 w500", 0.151, kUndefined, 12.78},
    {6, "attention-unet", "structural", 0, kFive, 0.043, kUndefined, 8.65},
    {7, "attention-unet", "structural", 0, "ivt", 0.009},
    {7, "attention-unet", "structural", 0, "t850", 0},
    {7, "attention-unet", "structural", 0, "w500", 0.058},
    {7, "attention-unet", "structural", 0, "rh700", 0},
    {8, "mos", "", 0, kFive, 0, kUndefined, 94.04},
    {8, "svr", "", 0, kFive, 0, kUndefined, 128.37},
    {8, "forest", "", 0, kFive, 0, kUndefined, 365.64},
});

bool is_model_of(const Published& row, const ModelSettings& settings) {
  return settings.borrow.empty() && settings.arch == row.arch &&
         (row.loss.empty() || settings.loss == row.loss) && (row.beta == 0 || settings.beta == row.beta) &&
         std::ranges::is_permutation(settings.inputs, split(row.inputs, " "));
}

bool is_papers_study(const Results& results, int band) {
  using namespace std::chrono;
  const Study paper;
  const auto near = [](Time time, sys_days day) { return abs(time - day) < days{31}; };
  return band == paper.himawari.band && results.grid == paper.region.grid() &&
         near(results.split.test.front(), year{2023} / 3 / 19) &&
         near(results.split.test.back(), year{2023} / 12 / 17);
}

}  // namespace

void add_published(const Results& results, int band, Document& document) {
  if (!is_papers_study(results, band)) return;
  Table table{"published",
              "Raw means over scenes, at or below 220 K",
              "Table 9 is by the paper's protocol; the others are over all scenes, where we leave out an "
              "undefined score. The authors' code de-normalises the "
              "classical baselines twice, so table 8 is no measure of those methods.",
              {{"Model", "model"},
               {"Grid", "grid"},
               {"Paper's table", "table", 0},
               {"Published CSI", "published_csi"},
               {"Our CSI", "csi", 3, true, true},
               {"Published bias", "published_bias", 2},
               {"Our bias", "bias", 2},
               {"Published RMSE (K)", "published_rmse", 2},
               {"Our RMSE (K)", "rmse", 2}}};
  for (const Published& row : kPublished) {
    for (const Contender& one : results.contenders) {
      if (one.members > 1 || !is_model_of(row, one.settings)) continue;
      const auto ours = [&](const char* metric, double threshold_k) {
        return one.score({metric, threshold_k, "raw", "", row.table == 9 ? "paper" : "all", "scene_mean"});
      };
      table.rows.push_back({one.label, one.settings.grid, Value{static_cast<double>(row.table)},
                            Value{row.csi}, ours("csi", 220), Value{row.bias}, ours("bias", 220),
                            Value{row.rmse}, ours("rmse", kUndefined)});
    }
  }
  if (table.rows.empty()) return;
  document.section("Beside the paper",
                   "This study has the region, band and test period of the DART paper (arXiv:2509.09195). "
                   "Its figures are from one seed each, and uncalibrated.");
  document.add(table);
}

}  // namespace dart

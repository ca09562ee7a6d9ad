#include "stages/calibrate/fitting.h"

int main(int argc, char** argv) {
  bool hindcast = false;
  return dart::run_stage({.name = "calibrate",
                          .summary = "Fits each model's quantile map, and an ensemble's spread and "
                                     "probabilities, on the validation split only.",
                          .example = "dart-calibrate --model dart",
                          .algorithm_version = 3,
                          .per_model = true,
                          .options = {{"--hindcast", &hindcast,
                                       "Fit it to the last hindcast instead, for each day of lead time"}}},
                         argc, argv, [&](dart::Stage& stage) {
                           (hindcast ? dart::calibrate_leads : dart::calibrate_models)(stage);
                         });
}

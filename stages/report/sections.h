#pragma once

#include "common/figures/map_frame.h"
#include "stages/report/document.h"
#include "stages/report/results.h"

// The parts of the report, each in the source file of its name.
namespace dart {

/// Which model is best, by how much, and whether that is more than noise and more than no skill.
std::vector<std::string> verdict(const Results& results);

void add_rankings(const Results& results, Document& document);
void add_diagnostics(const Results& results, const MapFrame& frame, Document& document);
void add_studies(const Results& results, Document& document);

/// With maps of one time, which are read from `ensemble_inputs`.
void add_ensembles(const Results& results, Time time, const MapFrame& frame, Document& document);
std::vector<fs::path> ensemble_inputs(const Results& results, Time time);

/// Empty if there is no ensemble.
std::string ensemble_verdict(const Results& results);

/// Only on the paper's region, band and test period. `band` is 0 for observations of another kind.
void add_published(const Results& results, int band, Document& document);

void add_training(const Results& results, Document& document);
void add_data(const Results& results, Document& document);

/// A table with a row for each of these, which starts with its label and has a column for each query.
struct ScoreColumn {
  Column column;
  Query query;
};
Table score_table(Table table, const std::vector<const Contender*>& contenders,
                  const std::vector<ScoreColumn>& columns);

}  // namespace dart

#pragma once

#include "common/fields/gridded_artifacts.h"
#include "common/sources/field_index.h"

namespace dart {

/// Makes predictors on one grid from the fields of two sources, time by time. Training and forecasts both go
/// through it.
class PredictorBuilder {
 public:
  PredictorBuilder(const Wanted& wanted, const FieldIndex& local, const FieldIndex& fetched,
                   const Grid& grid);

  /// The first term that is lacking, if the time cannot be added.
  std::optional<Term> add(Time time);

  /// The times that were added.
  [[nodiscard]] Era5Month finish();

  /// How each predictor that is not the source's own was derived.
  [[nodiscard]] const std::map<std::string, std::string>& estimates() const { return estimates_; }

 private:
  [[nodiscard]] std::optional<Reading> read(Time time, const Term& term) const;
  void refuse_fraction(const Term& term, const std::vector<float>& values) const;

  const Wanted& wanted_;
  const FieldIndex& local_;
  const FieldIndex& fetched_;
  Era5Month month_;
  std::set<std::string> comments_;
  std::map<std::string, std::string> estimates_;
};

/// One time from one source. A field that is lacking is an error that names it.
Era5Month predictors_at(const Wanted& wanted, const FieldIndex& index, const Grid& grid, Time time);

}  // namespace dart

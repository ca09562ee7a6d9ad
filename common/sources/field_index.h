#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/fields/gridded_artifacts.h"
#include "common/settings/study.h"
#include "common/sources/roles.h"

namespace dart {

/// What the study wants of its sources.
struct Wanted {
  Box region;
  Box with_margin;
  std::vector<std::string> names;  ///< of the predictors that come from weather fields
  std::vector<Term> predictors;    ///< one for each name
  std::optional<int> member;
  std::optional<Time> run;
  fs::path scratch;
  std::vector<std::string> clocks;     ///< those that come from the time
  std::vector<Predictor> statics;      ///< those that never change, each with its map on the coarse grid
  std::chrono::hours longest_mean{1};  ///< that may stand for an instant
  bool fills_start = false;  ///< a run has no rain yet at its start, so that of its first step serves
  bool is_era5 = false;      ///< the files are known to be the CDS's, so their totals are of one hour
  std::map<Term, std::string> units;  ///< of the predictors that the table of quantities lacks

  /// Takes a predictor off `names`.
  void drop(const std::string& name);
};

Wanted wanted_by(const std::vector<std::string>& names, const Box& region, double margin);
Wanted wanted_by(const Study& study, const Box& region);

/// Observations may be a day's, and then so may the predictors.
inline std::chrono::hours longest_mean_in(const Study& study) {
  return std::chrono::hours{study.observes() ? 24 : 1};
}

/// One term at one time, in its proper units.
struct Reading {
  Array map;
  const Candidate* field;
};

/// The fields that a set of files holds for some times.
class FieldIndex {
 public:
  FieldIndex() = default;

  /// With no `times`, for all.
  FieldIndex(const Wanted& wanted, const std::vector<fs::path>& files, const std::set<Time>& times = {});

  /// Of every field, in order of time.
  [[nodiscard]] std::vector<FieldKey> keys() const;

  /// The fields of one time and, where they say so, of one run and member.
  [[nodiscard]] FieldIndex only(Time time, std::optional<Time> run, std::optional<int> member) const;

  /// Says why `files` gave no field.
  [[noreturn]] void refuse_empty(std::string_view files) const;

  /// At any time, whether it was asked for or not.
  [[nodiscard]] const std::set<Term>& terms() const { return anywhere_; }
  [[nodiscard]] std::set<Term> terms_at(Time time) const;
  [[nodiscard]] const std::vector<Candidate>& fields(Time time, const Term& term) const;

  /// The term on `grid`: final ERA5 before preliminary. Nothing if its maps are absent or empty. With
  /// `strict`, copies that disagree are refused.
  [[nodiscard]] std::optional<Reading> read(Time time, const Term& term, const Grid& grid, bool strict) const;

  /// For files that are the only source. Throws where a predictor that is lacking at a time points to a fault
  /// in the files or the settings, and not to a time that they simply do not cover.
  void refuse_faulty_gap(Time time, const std::string& name, const Term& predictor) const;

  /// Throws if an estimate would rest on fewer levels at this time than at others, and so jump.
  void refuse_thinner_estimate(Time time, const std::string& name, const Term& predictor) const;

  /// Reads every map, and forgets those that hold no value, so that another source can supply them.
  void drop_empty_maps();

  /// The span of times in the files, for a message.
  [[nodiscard]] std::string describe_times() const;

  /// Why a variable of the predictor's name cannot serve, as the end of a message. Empty if there is none.
  [[nodiscard]] std::string describe_unfit(const Term& predictor) const;

 private:
  /// What can be judged only when all files are in.
  struct Pending {
    std::map<Term, std::vector<Candidate>> totals;
    std::map<Term, std::set<Time>> unbounded_means;
    std::set<Time> starts;  ///< of the runs whose first step is there
  };

  void note_variable(const FieldSource& source);
  void add_file(const Wanted& wanted, const fs::path& file, const std::set<Time>& times, Pending& pending);
  void add_hourly_amounts(const Wanted& wanted, const std::set<Time>& times, Pending& pending);
  void refuse_long_means(const Wanted& wanted, const Pending& pending) const;

  std::map<Time, std::map<Term, std::vector<Candidate>>> fields_;
  std::map<fs::path, std::set<Term>> held_;  ///< at any time
  std::set<Term> anywhere_;
  std::set<std::string> variables_;
  std::map<Term, std::string> unfit_;
  std::map<Time, std::string> outside_;
  std::optional<std::pair<Time, Time>> span_;
};

}  // namespace dart

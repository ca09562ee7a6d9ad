#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "common/stage/stage.h"
#include "stages/era5/cds_request.h"

namespace dart {

/// The terms to fetch for each time of one month.
using Needs = std::map<Time, std::set<Term>>;

/// What the CDS has answered so far. Replies lie in downloads/cds/ and are never replaced.
class KeptReplies {
 public:
  /// Replies for areas that do not cover `area` are ignored.
  KeptReplies(Stage& stage, const Box& area);

  /// The needs that no answered request included.
  [[nodiscard]] Needs never_asked(const Needs& needs) const;

  /// The files that may hold any of the needs.
  [[nodiscard]] std::vector<fs::path> files_for(const Needs& needs) const;

  /// What the CDS said when it had none of a selection with this time; empty if it never did.
  [[nodiscard]] std::string no_data_at(Time time, const Term& term) const;

  /// Asks for each month's needs, in one request a dataset, and takes in the replies.
  void fetch(const std::vector<Needs>& months);

 private:
  struct Answered {
    CdsRequest request;
    std::vector<fs::path> files;
    std::string no_data;
  };

  void load();
  [[nodiscard]] const std::vector<Answered>& of_month(Time time) const;

  Stage& stage_;
  Box area_;
  std::map<Time, std::vector<Answered>> answered_;  ///< by month
  std::set<std::string> taken_names_;
};

}  // namespace dart

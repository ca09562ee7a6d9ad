#pragma once

#include <vector>

#include "common/dataset/events.h"
#include "common/sources/field_index.h"
#include "stages/era5/kept_replies.h"

namespace dart {

/// Where one month's predictors will come from.
struct MonthPlan {
  std::vector<Time> times;
  std::set<fs::path> files;                   ///< the user's
  std::set<std::shared_ptr<const Cut>> cuts;  ///< of their fields
  Needs from_cds;                             ///< what the files lack
  Needs preliminary;                          ///< what they hold only as ERA5T
  size_t servable = 0;                        ///< times that the files alone can serve
  bool is_verbatim = true;  ///< all fields are as the CDS sends them, with nothing to convert or estimate

  /// What kept replies may supply.
  [[nodiscard]] Needs reply_uses() const;
};

MonthPlan plan_month(std::vector<Time> times, const Wanted& wanted, const FieldIndex& local, bool uses_cds);

/// The finest of the sources' grids, as far as all of them reach.
Grid common_grid(const std::vector<Grid>& grids, const Box& region);

/// Those of the month's needs that the kept replies lack, or hold only as ERA5T.
Needs worth_asking_again(const MonthPlan& plan, const Wanted& wanted, const KeptReplies& replies,
                         const Grid& grid);

/// Writes the month's file, and the list of the times that it lacks.
void write_month(const MonthPlan& plan, const Wanted& wanted, const FieldIndex& local,
                 const KeptReplies& replies, const Grid& grid, const fs::path& path, Outputs& out);

}  // namespace dart

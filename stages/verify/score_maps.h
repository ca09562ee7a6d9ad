#pragma once

#include <map>
#include <mutex>

#include "stages/verify/family.h"

namespace dart {

/// Each pixel's scores over all scenes, at the headline threshold. The sums are integers, so the order of the
/// scenes does not matter.
class ScoreMaps {
 public:
  explicit ScoreMaps(const Scope& scope);

  /// Safe from any thread.
  void add(const Comparison& scene);

  /// csi, bias and rmse, each (H, W).
  [[nodiscard]] std::map<std::string, Array> maps() const;

 private:
  const Scope& scope_;
  float steps_per_square_;  ///< in which squared errors are counted
  std::mutex mutex_;
  std::vector<int> scenes_;
  std::vector<int> hits_;
  std::vector<int> forecast_;
  std::vector<int> observed_;
  std::vector<int64_t> squared_errors_;
};

}  // namespace dart

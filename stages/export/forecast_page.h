#pragma once

#include "common/figures/map_frame.h"
#include "stages/export/districts.h"

namespace dart {

/// index.html, with a slider over the steps.
class ForecastPage {
 public:
  explicit ForecastPage(const Bulletin& bulletin)
      : bulletin_(bulletin), frame_(bulletin.grid(), bulletin.target) {}

  /// One step's maps. Safe from any thread.
  [[nodiscard]] std::vector<std::string> draw(const Outlook& outlook) const;

  /// In order.
  void add(const Outlook& outlook, std::vector<std::string> maps, const Standing& districts);

  [[nodiscard]] std::string html() const;

 private:
  const Bulletin& bulletin_;
  MapFrame frame_;
  Json steps_;
  std::map<std::string, std::string> figures_;
};

}  // namespace dart

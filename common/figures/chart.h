#pragma once

#include <string>
#include <vector>

#include "common/arrays/array.h"

namespace dart {

struct Point {
  double x = 0;
  double y = 0;
  double low = kUndefined;  ///< of an interval in y; drawn for bars and dotted lines of colour 0, to keep
                            ///< charts legible
  double high = kUndefined;
  std::string label;  ///< shown on hovering
};

struct Trace {
  enum class Style : char { kLine, kDashed, kDots, kRings, kLineAndDots, kBars, kGuide };

  std::string name;  ///< in the legend, or beside a guide's end; may be empty
  Style style = Style::kLine;
  int colour = -1;  ///< an index among colours that colour-blind readers can tell apart; -1 is grey
  std::vector<Point> points;
};

struct Axis {
  std::string label;
  double low = kUndefined;  ///< by default from the data
  double high = kUndefined;
  bool logarithmic = false;
  std::vector<std::string> categories;  ///< labels of 0, 1, 2, ... in place of numbers
};

struct Chart {
  std::string title;
  Axis x;
  Axis y;
  std::vector<Trace> traces;

  /// Whether it has a point to show, apart from its guides.
  [[nodiscard]] bool has_data() const;

  /// An undefined point is left out.
  [[nodiscard]] std::string svg() const;
};

}  // namespace dart

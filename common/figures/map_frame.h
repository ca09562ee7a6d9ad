#pragma once

#include "common/arrays/grid.h"
#include "common/figures/palette.h"
#include "common/figures/svg.h"

namespace dart {

/// Draws maps of one grid, with coastlines, coordinates and a colour bar.
class MapFrame {
 public:
  /// Reads the coastlines that are installed with the executables.
  MapFrame(const Grid& grid, const Target& target);

  /// `overlay` is markup of ours, drawn over the coastlines. Safe from any thread.
  [[nodiscard]] std::string svg(std::string_view title, std::span<const float> values, const Palette& palette,
                                std::string_view overlay = "") const;

  /// Where a place lies in the drawing.
  [[nodiscard]] double x_of(double longitude) const;
  [[nodiscard]] double y_of(double latitude) const;

 private:
  void draw_coordinates(Svg& svg) const;
  void draw_colour_bar(Svg& svg, const Palette& palette, double top) const;

  Shape shape_;
  Colour no_value_;
  Box edges_;  ///< of the outer pixels
  double width_;
  double height_;
  std::string coast_;
};

}  // namespace dart

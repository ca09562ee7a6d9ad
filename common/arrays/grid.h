#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/arrays/array.h"

namespace dart {

/// Coordinates this close, in degrees, are one place. Float32 longitudes are good to 3e-5.
constexpr double kSamePlace = 1e-4;

constexpr double kEra5Step = 0.25;

/// In degrees. `east` exceeds `west`, so it passes 180 for a box across the date line.
struct Box {
  double north = 0;
  double south = 0;
  double west = 0;
  double east = 0;

  [[nodiscard]] Box widened(double margin) const;
  [[nodiscard]] std::string describe() const;
};

/// Latitudes descend and longitudes ascend, without a jump at the date line.
struct Grid {
  std::vector<double> latitudes;
  std::vector<double> longitudes;

  /// Nodes every `step` degrees from the box's north-west corner, as far as they lie in it.
  static Grid regular(const Box& box, double step);

  /// The fewest nodes at whole multiples of `step` that span the box.
  static Grid on_lattice(const Box& box, double step);

  [[nodiscard]] Shape shape() const { return {latitudes.size(), longitudes.size()}; }
  [[nodiscard]] Box bounds() const;

  /// Of a regular grid, in degrees.
  [[nodiscard]] double step() const;
  [[nodiscard]] bool covers(const Box& box) const;
  bool operator==(const Grid&) const = default;
};

/// Rounds to a millionth of a degree, so that coordinates print and compare as they were typed.
double tidy_degrees(double degrees);

/// The fewest nodes of an ordered axis that span `low` to `high`, or as many of them as it has:
/// first index and one past the last.
std::pair<size_t, size_t> spanning_range(const std::vector<double>& axis, double low, double high);

/// The node of an ordered axis nearest to `position`; nothing beyond half a step past its ends.
std::optional<size_t> nearest_node(const std::vector<double>& axis, double position);

/// Bilinear interpolation by coordinate from one grid to another that it covers.
class Interpolator {
 public:
  Interpolator(const Grid& from, const Grid& to);

  /// (h, w) to (H, W). A point on a node takes its value whatever the neighbours hold.
  void apply(std::span<const float> from, std::span<float> to) const;

  /// The same map as matrices: to = rows (H, h) * from * transpose(columns (W, w)).
  [[nodiscard]] Array row_matrix() const;
  [[nodiscard]] Array column_matrix() const;

 private:
  struct Blend {
    size_t first;
    size_t second;
    float second_weight;
  };

  static std::vector<Blend> blends(const std::vector<double>& from, const std::vector<double>& to);
  static Array matrix(const std::vector<Blend>& blends, size_t nodes);

  Shape from_shape_;
  std::vector<Blend> rows_;
  std::vector<Blend> columns_;
};

}  // namespace dart

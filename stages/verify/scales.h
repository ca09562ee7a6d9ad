#pragma once

#include <span>
#include <vector>

#include "common/arrays/range.h"

// Scores that bin or sum values need to know where those lie, and how far apart. Brightness temperature has
// fixed figures for that, and any other quantity takes them from its observations. All values are oriented.
namespace dart {

/// The observations of all scenes.
struct Survey {
  Range range;
  double count = 0;
  double sum = 0;
  double squares = 0;
  std::vector<char> seen;  ///< whether each pixel ever has a value

  void add(std::span<const float> map);
  void merge(const Survey& other);

  [[nodiscard]] double width() const { return count == 0 ? 0 : range.most - range.least; }

  /// The pixels to draw from: all of them, unless most are a mask on which the draws would be wasted.
  [[nodiscard]] std::vector<size_t> candidates(size_t pixels) const;
};

/// Rising levels by which values are binned.
class Levels {
 public:
  /// From `first` to `last`, a `step` apart.
  static Levels even(float first, float last, float step);
  /// On both sides of `origin`, and 32 to each doubling of the distance from it. They tell drizzle from no
  /// rain, and reach the heaviest.
  static Levels doubling(float origin, float unit);

  [[nodiscard]] size_t size() const { return values_.size(); }
  [[nodiscard]] double operator[](size_t level) const { return values_[level]; }

  /// For each value, the number of the level below it plus its share of the way to the next. One beyond the
  /// ends has their place, and a missing one has some place too.
  [[nodiscard]] std::vector<float> places(std::span<const float> values) const;

 private:
  bool doubling_ = false;
  float origin_ = 0;
  float step_ = 1;  ///< at the origin
  std::vector<double> values_;
};

/// By default those of brightness temperature.
struct Scales {
  Scales() = default;
  /// The headline threshold gives a size to observations that are all the same.
  Scales(const Survey& survey, double headline);

  float origin = 240;  ///< near the values, so that variances do not cancel
  float unit = 1;      ///< a power of two near a sixteenth of their deviation

  Levels ranking = Levels::even(150, 330, 0.25);
  std::vector<size_t> shown = every_kelvin();  ///< those levels that are points of the ROC curve
  Levels distribution = Levels::even(100, 400, 0.25);

  /// Of all scenes together, so that no scene's own truth shapes how it is scored.
  float mean = 250;
  float deviation = 25;

 private:
  /// From 180 to 280 K.
  static std::vector<size_t> every_kelvin();
};

}  // namespace dart

#include "stages/himawari/hsd_sampler.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace dart {
namespace {

constexpr ImagePoint kHidden{-1e6, -1e6};

/// Rounds half up, and gives 0 for all that lies before the first pixel.
int nearest_pixel(double position) { return static_cast<int>(std::max(position + 0.5, 0.0)); }

/// The segments of one image, opened as they are needed and checked against each other.
class Segments {
 public:
  Segments(const HsdName& name, const OpenSegment& open)
      : name_(name), open_(open), files_(name.segment_count + 1), layout_(at(name.segment).header()) {}

  [[nodiscard]] const HsdHeader& layout() const { return layout_; }

  /// 0 for a line outside the image.
  [[nodiscard]] int holding(int line) const {
    const int top = layout_.first_line - (layout_.segment - 1) * layout_.lines;
    const int number = line < top ? 0 : (line - top) / layout_.lines + 1;
    return line < 1 || number > name_.segment_count ? 0 : number;
  }

  HsdFile& at(int number) {
    std::unique_ptr<HsdFile>& file = files_.at(number);
    if (file) return *file;
    file = open_(number);
    HsdName expected = name_;
    expected.segment = number;
    file->check_against(expected);
    const HsdHeader& own = file->header();
    const HsdHeader& first = files_[name_.segment]->header();
    if (own.projection != first.projection || own.columns != first.columns || own.lines != first.lines ||
        (own.segment_count > 1 && own.first_line != (number - 1) * own.lines + 1)) {
      throw BadImage("{} does not fit the other segments of its image", file->origin());
    }
    return *file;
  }

 private:
  const HsdName& name_;
  const OpenSegment& open_;
  std::vector<std::unique_ptr<HsdFile>> files_;
  const HsdHeader& layout_;
};

struct Pixel {
  int column = 0;
  int line = 0;  ///< 0 outside the image
};

std::vector<Pixel> nearest_pixels(const std::vector<ImagePoint>& points, Segments& segments) {
  std::vector<Pixel> pixels(points.size());
  int current = 0;
  const NavigationCorrection* correction = nullptr;
  for (size_t node = 0; node < points.size(); ++node) {
    ImagePoint point = points[node];
    const int number = segments.holding(nearest_pixel(point.line));
    if (number == 0) continue;
    if (number != std::exchange(current, number)) {
      const NavigationCorrection& own = segments.at(number).header().correction;
      correction = own.is_zero() ? nullptr : &own;
    }
    if (correction != nullptr) point = correction->apply(point);
    const Pixel pixel{nearest_pixel(point.column), nearest_pixel(point.line)};
    const bool inside = pixel.column >= 1 && pixel.column <= segments.layout().columns &&
                        (correction == nullptr || segments.holding(pixel.line) != 0);
    if (inside) pixels[node] = pixel;
  }
  return pixels;
}

/// Missing outside the range that gridded imagery must keep to.
float valid_kelvin(const Calibration& calibration, uint16_t count) {
  static const Target kValid;
  const double kelvin = calibration.kelvin(count);
  return kelvin >= kValid.least && kelvin <= kValid.most ? static_cast<float>(kelvin) : kMissing;
}

void fill_from(HsdFile& file, int first, int last, const std::vector<Pixel>& pixels, int threads,
               Array& kelvin) {
  const HsdHeader& header = file.header();
  const std::vector<uint16_t> counts = file.read_lines(first, last, threads);
  // A count of 0 is the hot end of the scale, but whole lines of nothing else were never observed.
  if (std::ranges::all_of(counts, [](uint16_t count) { return count == 0; })) return;
  std::vector<float> known(size_t{1} << 16U, 0);  // kelvin by count; 0 until first met
  for (size_t node = 0; node < pixels.size(); ++node) {
    const auto [column, line] = pixels[node];
    if (line < first || line > last) continue;
    const uint16_t count = counts[static_cast<size_t>(line - first) * header.columns + column - 1];
    if (known[count] == 0) known[count] = valid_kelvin(header.calibration, count);
    kelvin.values[node] = known[count];
  }
}

}  // namespace

std::shared_ptr<const HsdSampler::Lookup> HsdSampler::lookup(const Projection& projection) {
  const std::scoped_lock lock(mutex_);
  for (const auto& known : recent_) {
    if (known->projection == projection) return known;
  }
  auto made = std::make_shared<Lookup>();
  made->projection = projection;
  double hidden = 0;
  for (const double latitude : grid_.latitudes) {
    for (const double longitude : grid_.longitudes) {
      const auto point = projection.to_image({latitude, longitude});
      made->points.push_back(point.value_or(kHidden));
      hidden += point ? 0 : 1;
      if (!point) continue;
      made->first_line = std::min(made->first_line, point->line);
      made->last_line = std::max(made->last_line, point->line);
    }
  }
  hidden /= static_cast<double>(made->points.size());
  if (hidden > most_hidden_ || hidden == 1) {
    throw AccessError(
        "{:.0f}% of the region ({}) is off the disk that a satellite at {:g}E sees; move the region",
        100 * hidden, grid_.bounds().describe(), projection.sub_longitude);
  }
  // A target area moves from scan to scan, so old look-ups must go.
  if (recent_.size() == 3) recent_.pop_back();
  return recent_.emplace_front(made);
}

std::vector<int> HsdSampler::segments(int count, int slack) {
  if (count == 1) return {1};
  const auto disk = lookup({});
  const auto holding = [&](double line) {
    return std::clamp((nearest_pixel(line) - 1) * count / kDiskPixels + 1, 1, count);
  };
  std::vector<int> numbers;
  for (int number = holding(disk->first_line - slack); number <= holding(disk->last_line + slack); ++number) {
    numbers.push_back(number);
  }
  return numbers;
}

std::optional<Scene> HsdSampler::sample(HsdName name, const OpenSegment& open, int threads) {
  name.segment = segments(name.segment_count).front();
  Segments image(name, open);
  const HsdHeader& layout = image.layout();
  const std::vector<Pixel> pixels = nearest_pixels(lookup(layout.projection)->points, image);
  int first = std::numeric_limits<int>::max();
  int last = 0;
  for (const Pixel& pixel : pixels) {
    if (pixel.line != 0) first = std::min(first, pixel.line);
    last = std::max(last, pixel.line);
  }
  if (last == 0) return std::nullopt;

  Scene scene{grid_,
              name.slot,
              layout.band,
              layout.satellite,
              std::string(layout.centre == kSyntheticCentre ? kSyntheticNote : ""),
              Array(grid_.shape())};
  scene.satellite_longitude = layout.projection.sub_longitude;
  for (int number = image.holding(first); number <= image.holding(last); ++number) {
    HsdFile& file = image.at(number);
    const int top = file.header().first_line;
    fill_from(file, std::max(first, top), std::min(last, top + layout.lines - 1), pixels, threads, scene.map);
  }
  return scene;
}

}  // namespace dart

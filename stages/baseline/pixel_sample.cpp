#include "stages/baseline/pixel_sample.h"

#include <algorithm>
#include <cmath>

#include "common/classical/features.h"
#include "common/core/parallel.h"
#include "common/core/random.h"

namespace dart {

std::vector<Pixel> draw_pixels(const TrainingSet& set, size_t count, size_t stride) {
  const size_t candidates = (element_count(set.grids.target.shape()) + stride - 1) / stride;
  const size_t each = std::min((count + set.times.size() - 1) / set.times.size(), candidates);
  std::vector<Pixel> pixels(each * set.times.size());
  parallel_for(set.times.size(), set.threads, [&](size_t scene) {
    const Array observed = set.target(scene);
    for (size_t draw = 0; draw < each; ++draw) {
      // One from each of equal stretches, so that none comes twice.
      const size_t first = draw * candidates / each;
      const size_t index = stride * (first + hash_of(set.settings.seed, scene, draw) %
                                                 ((draw + 1) * candidates / each - first));
      pixels[scene * each + draw] = {
          static_cast<uint32_t>(scene), static_cast<uint32_t>(index),
          static_cast<float>((observed.values[index] - set.card.target_mean) / set.card.target_std)};
    }
  });
  std::erase_if(pixels, [](const Pixel& pixel) { return std::isnan(pixel.target); });
  constexpr size_t kFewest = 10;
  if (pixels.size() < kFewest)
    throw InputError("only {} of the training pixels that were drawn have a value; draw more", pixels.size());
  return pixels;
}

std::vector<Pixel> thinned(std::vector<Pixel> pixels, size_t count, size_t bins, int seed) {
  if (pixels.size() <= count) return pixels;
  std::ranges::stable_sort(pixels, {}, &Pixel::target);
  std::vector<Pixel> kept;
  for (size_t bin = 0; bin < bins; ++bin) {
    const std::span members(pixels.begin() + bin * pixels.size() / bins,
                            pixels.begin() + (bin + 1) * pixels.size() / bins);
    const auto end = members.begin() + std::min(count / bins, members.size());
    std::ranges::nth_element(members, end, {},
                             [&](const Pixel& pixel) { return hash_of(seed, pixel.index, pixel.scene); });
    kept.insert(kept.end(), members.begin(), end);
  }
  std::ranges::sort(kept, {}, [](const Pixel& pixel) { return std::pair(pixel.scene, pixel.index); });
  return kept;
}

Array features_of(const TrainingSet& set, const std::vector<Pixel>& pixels) {
  Array table({pixels.size(), PixelFeatures::count(set.card)});
  parallel_for(set.times.size(), set.threads, [&](size_t scene) {
    const auto members = std::ranges::equal_range(pixels, scene, {}, &Pixel::scene);
    if (members.empty()) return;
    const PixelFeatures features(set.inputs(scene), set.card);
    for (const Pixel& pixel : members) features.read(pixel.index, table.plane(&pixel - pixels.data()));
  });
  return table;
}

}  // namespace dart

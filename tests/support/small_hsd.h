#pragma once

#include <cstring>
#include <functional>
#include <string>

#include "common/arrays/grid.h"
#include "stages/synth/hsd_format.h"

// HSD files with chosen counts, changed at the offsets that JMA's guide gives.
namespace dart::test {

template <class T>
void put(std::string& bytes, size_t offset, T value) {
  std::memcpy(&bytes.at(offset), &value, sizeof value);
}

using CountAt = std::function<uint16_t(int line, int column)>;

std::string disk_segment(const DiskSegment& segment, const CountAt& count_at);

constexpr int kSmallSide = 40;

/// An image of 40 x 40 pixels, centred under the satellite.
std::string small_hsd(Time slot, const CountAt& count_at);

/// Nodes well inside that image.
Grid small_hsd_grid();

/// bzip2 streams of these many bytes, the last length repeating.
std::string in_streams(std::string_view bytes, const std::vector<size_t>& lengths);

}  // namespace dart::test

#include "common/arrays/patches.h"

#include <algorithm>
#include <string_view>

namespace dart {
namespace {

size_t root_of(std::vector<Run>& runs, size_t run) {
  while (runs[run].patch != run) run = runs[run].patch = runs[runs[run].patch].patch;
  return run;
}

}  // namespace

std::vector<Run> find_patches(std::span<const char> mask, size_t width) {
  std::vector<Run> runs;
  for (size_t row = 0, above = 0; row * width < mask.size(); ++row) {
    const std::string_view line(&mask[row * width], width);
    const size_t first_of_row = runs.size();
    for (size_t begin = line.find('\1'); begin != std::string_view::npos;
         begin = line.find('\1', runs.back().end)) {
      runs.push_back({row, begin, std::min(line.find('\0', begin), width), runs.size()});
      while (above < first_of_row && runs[above].end < begin) ++above;
      for (size_t other = above; other < first_of_row && runs[other].begin <= runs.back().end; ++other)
        runs[root_of(runs, runs.size() - 1)].patch = root_of(runs, other);
    }
    above = first_of_row;
  }
  for (size_t run = 0; run < runs.size(); ++run) runs[run].patch = root_of(runs, run);
  return runs;
}

}  // namespace dart

#pragma once

#include <span>
#include <vector>

namespace dart {

/// Unbroken cells of one row.
struct Run {
  size_t row;
  size_t begin;
  size_t end;
  size_t patch;  ///< the same for all runs that touch by a side or a corner, and below their number
};

/// Of the cells of a (rows, width) mask that hold 1. The others hold 0.
std::vector<Run> find_patches(std::span<const char> mask, size_t width);

}  // namespace dart

#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>

namespace dart {

/// One of safetensors' floating-point types.
struct NumberFormat {
  size_t bytes;       ///< of a real number; a complex one is two
  double resolution;  ///< the relative step between neighbours, at most

  /// Takes each number times 1 + sigma x its noise, rounded to the nearest finite one.
  std::function<void(std::span<char> numbers, std::span<const float> noise, double sigma)> perturb;
};

/// Nothing for any other type.
std::optional<NumberFormat> number_format(const std::string& dtype);

}  // namespace dart

#pragma once

#include <string>
#include <vector>

#include "common/settings/setting.h"

namespace dart {

constexpr size_t kMostModels = 1000;  // Slurm's default limit on an array
constexpr std::string_view kNameLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-";

struct SweptModel {
  std::string name;
  Json settings;
};

/// For the schema and the reference. `expand_sweep` is what reads it.
Setting declare_sweep();

/// One model for each combination of the values under `sweep`, named like ENTRY-beta1.2-tiered-seed0.
/// Without a sweep, the entry itself.
std::vector<SweptModel> expand_sweep(const std::string& entry, const Json& settings);

}  // namespace dart

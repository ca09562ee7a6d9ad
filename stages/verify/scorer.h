#pragma once

#include <set>
#include <string>

#include "stages/verify/family.h"

namespace dart {

/// What --metrics asks for: metrics and whole families, or everything.
class MetricChoice {
 public:
  /// From names between commas. Refuses an unknown one.
  MetricChoice(const std::string& list, const VerifySettings& settings);

  [[nodiscard]] bool wants(std::string_view metric) const {
    return names_.empty() || names_.contains(metric);
  }
  [[nodiscard]] bool wants(const Family& family) const;
  [[nodiscard]] const auto& names() const { return names_; }

 private:
  std::set<std::string, std::less<>> names_;
};

/// Some families, with their sums end to end.
class Scorer {
 public:
  /// Of these families, those that are wanted. The events are always counted, and come first.
  Scorer(const std::vector<Family>& families, const MetricChoice& choice);

  [[nodiscard]] size_t size() const { return size_; }
  [[nodiscard]] std::vector<double> sums_of(const Comparison& scene) const;

  /// Every score of those families, always in the same order.
  void evaluate(Totals sums, Scores& scores) const;

  /// Empty unless a family scores paths in time.
  [[nodiscard]] Array probe(const Comparison& scene) const;
  void add_path(std::span<const Array> probes, Sums sums) const;

 private:
  std::vector<Family> families_;
  size_t size_ = 0;
};

/// Every family that applies to a forecast of this many members.
std::vector<Family> all_families(const Scope& scope);

}  // namespace dart

#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/fields/quantities.h"

// How a predictor is made from the fields that a source has.
namespace dart {

struct Recipe {
  std::vector<Term> terms;
  std::function<float(std::span<const float>)>
      formula;           ///< of the terms' values at a point; none for one term
  std::string estimate;  ///< how it is derived; empty if it is the source's own
};

/// What ERA5 itself serves for a predictor: itself, or the two fluxes for ivt.
std::vector<Term> exact_terms(const Term& predictor);

/// Whether any recipe for the predictor could use the term.
bool may_use(const Term& predictor, const Term& term);

/// The best recipe from the terms at hand.
std::optional<Recipe> choose_recipe(const Term& predictor, const std::set<Term>& at_hand);

/// ECMWF's, in percent: over water above 273.16 K, over ice below 250.16 K, and blended between.
double relative_humidity(double kelvin, double specific_humidity, double hpa);

}  // namespace dart

#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/core/json.h"
#include "common/fields/quantities.h"

namespace dart {

/// The CDS's 0.25 degree grid over a box, widened to its nodes.
inline Grid cds_grid(const Box& box) { return Grid::on_lattice(box, kEra5Step); }

/// A selection from one month of one dataset: the cross product of its lists.
struct CdsRequest {
  Time month;
  std::set<int> days;
  std::set<int> hours;
  std::set<std::string> quantities;
  std::set<double> levels_hpa;  ///< none for the single-level dataset
  Box area;

  /// Throws for a term that the CDS does not serve.
  void add(Time time, const Term& term);
  [[nodiscard]] bool includes(Time time, const Term& term) const;
  [[nodiscard]] size_t field_count() const;

  /// Two requests that together equal this; none if it asks for one field.
  [[nodiscard]] std::vector<CdsRequest> halves() const;

  [[nodiscard]] std::string dataset() const;
  [[nodiscard]] Json inputs() const;  ///< as the CDS takes them
  [[nodiscard]] std::string digest() const;
};

// As records hold it.
void to_json(Json& json, const CdsRequest& request);
void from_json(const Json& json, CdsRequest& request);

}  // namespace dart

#pragma once

#include <map>
#include <string>
#include <vector>

#include "common/sources/field_index.h"

// How ECMWF's open data are named and indexed.
namespace dart {

/// The files of one step under a mirror's root, without .grib2 or .index. An ensemble's control may have its
/// own.
std::vector<std::string> step_files(const std::string& source, Time start, int lead_hours);

/// The lead of the run's last step, in hours.
int last_lead_hours(const std::string& source, Time start);

/// What today's runs hold. A run's own index has the last word.
std::set<Term> published_terms(const std::string& source);

struct Message {
  std::string file;
  size_t offset = 0;
  size_t length = 0;
  int rank = 0;  ///< of its role
};

/// By member, with the control or single run as 0.
using Messages = std::map<int, std::map<Term, Message>>;

/// Adds the lines of a file's index. False if it is not one.
bool add_index(std::string_view text, const std::string& file, Messages& messages);

/// The fewest of the messages at hand that give these predictors. `lacking` takes the first that they cannot
/// give.
std::set<Term> terms_to_fetch(const std::vector<Term>& predictors, const std::map<Term, Message>& at_hand,
                              std::optional<Term>& lacking);

}  // namespace dart

#include "common/fields/cf_candidates.h"

#include <netcdf.h>

#include <algorithm>
#include <ranges>

#include "common/core/error.h"
#include "common/core/text.h"
#include "common/fields/cf_coordinates.h"

namespace dart {
namespace {

/// Nothing if it varies along a dimension that the data lack.
std::optional<size_t> count_shared_dimensions(const NetcdfVariable& variable, const NetcdfVariable& data) {
  size_t count = 0;
  for (size_t axis = 0; axis < variable.shape.size(); ++axis) {
    const size_t shared =
        std::ranges::find(data.dimensions, variable.dimensions[axis]) - data.dimensions.begin();
    const bool is_letters = variable.type == NC_CHAR && axis + 1 == variable.shape.size();
    if (shared < data.shape.size() && data.shape[shared] == variable.shape[axis]) {
      ++count;
    } else if (variable.shape[axis] != 1 && !is_letters) {
      return std::nullopt;
    }
  }
  return count;
}

}  // namespace

bool is_among(std::string_view word, std::string_view words) {
  for (size_t at = words.find(word); !word.empty() && at != std::string_view::npos;
       at = words.find(word, at + 1)) {
    const size_t end = at + word.size();
    if ((at == 0 || words[at - 1] == ' ') && (end == words.size() || words[end] == ' '))
      return !word.contains(' ');
  }
  return false;
}

bool mentions(std::string_view text, std::string_view words) {
  return std::ranges::any_of(std::views::split(words, ' '),
                             [&](auto word) { return text.contains(std::string_view(word)); });
}

Candidates::Candidates(const NetcdfFile& file, const NetcdfVariable& data) : file(file), data(data) {
  std::vector<const NetcdfVariable*> listed;
  const std::string list = data.attributes.text("coordinates");
  for (const std::string_view reference : split(list, " ,")) {
    if (reference.empty()) continue;
    listed.push_back(file.resolve(reference, data));
    // xarray carries the list along unchanged when coordinates are renamed.
    list_is_stale_ |= listed.back() == nullptr;
  }
  for (const NetcdfVariable& variable : file.variables()) {
    const bool is_listed = std::ranges::contains(listed, &variable);
    if (&variable == &data || (!is_listed && !data.group.starts_with(variable.group))) continue;
    const std::optional<size_t> shared = count_shared_dimensions(variable, data);
    if (!shared) continue;
    const bool is_dimension = shared == 1U && variable.dimensions[0] == variable.name;
    all_.push_back({&variable, lower(variable.name), lower(variable.attributes.text("units")),
                    lower(variable.attributes.text("standard_name")),
                    lower(variable.attributes.text("long_name")),
                    is_dimension ? Binding::kDimension
                    : is_listed  ? Binding::kListed
                                 : Binding::kUnlisted,
                    *shared});
  }
}

bool Candidates::is_anothers(const CfCandidate& candidate) const {
  if (candidate.binding != Binding::kUnlisted || candidate.shared_dimensions > 0) return false;
  const NetcdfVariable& variable = *candidate.variable;
  return std::ranges::any_of(file.variables(), [&](const NetcdfVariable& other) {
    if (other.shape.size() < 2 || &other == &variable) return false;
    const bool has_it =
        (!variable.dimensions.empty() && std::ranges::contains(other.dimensions, variable.dimensions[0])) ||
        (!list_is_stale_ && is_among(variable.name, other.attributes.text("coordinates")));
    return has_it && !is_auxiliary(file, other);
  });
}

const CfCandidate* Candidates::best(const Test& matches, const Values& values) const {
  const auto rank = [](const CfCandidate& candidate) {
    return std::pair(candidate.binding, candidate.variable->group.size());
  };
  std::vector<const CfCandidate*> equals;
  for (const CfCandidate& candidate : all_) {
    if (!matches(candidate) || is_anothers(candidate)) continue;
    if (!equals.empty() && rank(candidate) > rank(*equals[0])) equals.clear();
    if (equals.empty() || rank(candidate) == rank(*equals[0])) equals.push_back(&candidate);
  }
  for (const CfCandidate* rival : equals | std::views::drop(1)) {
    if (!values || values(*rival->variable) == values(*equals[0]->variable)) continue;
    throw InputError(
        "{}: '{}' has the coordinates '{}' and '{}', which disagree; list only its own in its `coordinates` "
        "attribute",
        file.origin(), data.name, equals[0]->variable->name, rival->variable->name);
  }
  return equals.empty() ? nullptr : equals[0];
}

const CfCandidate* Candidates::any(const Test& matches) const {
  const auto found = std::ranges::find_if(all_, matches);
  return found == all_.end() ? nullptr : &*found;
}

}  // namespace dart

#pragma once

#include <map>
#include <string>
#include <vector>

namespace dart {

/// Runs Makefile.pipeline with these arguments and further variables in its environment. Returns the worst
/// exit status of its stages. Bad input in one stage stops the others.
int run_make(const std::vector<std::string>& arguments, std::map<std::string, std::string> variables);

}  // namespace dart

#pragma once

#include <map>
#include <string>

#include "common/core/json.h"

namespace dart {

/// Fills in an inja template, escaping every text in `content`. Then each <!--figure NAME--> becomes that
/// drawing.
std::string render_page(std::string_view layout, const Json& content,
                        const std::map<std::string, std::string>& figures);

}  // namespace dart

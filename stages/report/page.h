#pragma once

#include <string>

#include "common/core/json.h"

namespace dart {

/// page.html, filled in. Every text in `content` is escaped.
std::string render_page(const Json& content);

}  // namespace dart

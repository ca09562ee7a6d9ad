#include "stages/report/page.h"

#include <inja/inja.hpp>

namespace dart {

std::string render_page(const Json& content) {
  static constexpr std::string_view kPage =
#include "stages/report/page.html.inc"
      ;
  inja::Environment environment;
  environment.set_html_autoescape(true);
  environment.set_trim_blocks(true);
  return environment.render(kPage, content);
}

}  // namespace dart

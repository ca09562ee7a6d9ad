#include "common/figures/page.h"

#include <inja/inja.hpp>

namespace dart {

std::string render_page(std::string_view layout, const Json& content,
                        const std::map<std::string, std::string>& figures) {
  inja::Environment environment;
  environment.set_html_autoescape(true);
  environment.set_trim_blocks(true);
  const std::string text = environment.render(layout, content);

  // Escaped text holds no '<', so it cannot pass for this mark.
  constexpr std::string_view kOpen = "<!--figure ";
  constexpr std::string_view kClose = "-->";
  std::string page;
  size_t copied = 0;
  for (size_t mark = text.find(kOpen); mark != std::string::npos; mark = text.find(kOpen, copied)) {
    const size_t end = text.find(kClose, mark);
    page += text.substr(copied, mark - copied) +
            figures.at(text.substr(mark + kOpen.size(), end - mark - kOpen.size()));
    copied = end + kClose.size();
  }
  return page + text.substr(copied);
}

}  // namespace dart

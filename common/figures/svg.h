#pragma once

#include <fmt/format.h>

#include <string>
#include <vector>

namespace dart {

/// A drawing in pixels from its top left corner, which stands alone as a file or inside a page.
class Svg {
 public:
  /// `description` is for readers who cannot see it.
  Svg(double width, double height, std::string_view description);

  /// Markup of ours. Outside text goes through `text` or `escaped`.
  template <class... Args>
  void add(fmt::format_string<Args...> markup, Args&&... args) {
    fmt::format_to(std::back_inserter(body_), markup, std::forward<Args>(args)...);
  }

  /// `anchor` is start, middle or end.
  void text(double x, double y, std::string_view words, std::string_view anchor = "start",
            std::string_view attributes = "");
  void line(double x1, double y1, double x2, double y2, std::string_view colour);

  [[nodiscard]] std::string finish() const { return body_ + "</svg>\n"; }

  static std::string escaped(std::string_view words);

 private:
  std::string body_;
};

/// Round values from `low` to `high`, about `count` of them at most.
std::vector<double> round_ticks(double low, double high, int count);

/// With digits enough to tell close ticks apart, and too few to show their rounding.
std::string tick_label(double value);

}  // namespace dart

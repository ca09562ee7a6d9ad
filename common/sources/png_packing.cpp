#include "common/sources/png_packing.h"

#include <png.h>

#include <algorithm>
#include <cstring>
#include <numeric>

#include "common/core/error.h"

namespace dart {
namespace {

class PngReader {
 public:
  PngReader(std::string_view data, const std::string& origin) : rest_(data), origin_(origin) {
    png_set_read_fn(png_, this, take);
    png_set_user_limits(png_, kLongestSide, kLongestSide);
  }
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;
  ~PngReader() { png_destroy_read_struct(&png_, &info_, nullptr); }

  std::vector<double> values_at(const std::vector<size_t>& points) {
    png_read_info(png_, info_);
    const size_t width = png_get_image_width(png_, info_);
    std::vector<png_byte> row(png_get_rowbytes(png_, info_));
    const size_t depth = row.size() / width;
    if (depth == 0 || png_get_interlace_type(png_, info_) != PNG_INTERLACE_NONE ||
        std::ranges::max(points) / width >= png_get_image_height(png_, info_))
      fail(png_, "the image does not fit the grid");
    std::vector<size_t> order(points.size());
    std::ranges::iota(order, 0);
    if (!std::ranges::is_sorted(points))
      std::ranges::sort(order, {}, [&](size_t index) { return points[index]; });
    std::vector<double> values(points.size());
    for (size_t read_to = 0; const size_t index : order) {
      for (; read_to <= points[index]; read_to += width) png_read_row(png_, row.data(), nullptr);
      const size_t first = (points[index] + width - read_to) * depth;
      for (size_t byte = first; byte < first + depth; ++byte) values[index] = 256 * values[index] + row[byte];
    }
    return values;
  }

 private:
  static constexpr png_uint_32 kLongestSide = 30'000'000;  // some writers put a whole field in one row

  [[noreturn]] static void fail(png_structp png, png_const_charp cause) {
    throw InputError("{} is corrupt: a message cannot be unpacked ({}); download it again",
                     static_cast<PngReader*>(png_get_error_ptr(png))->origin_, cause);
  }

  static void take(png_structp png, png_bytep into, size_t bytes) {
    std::string_view& rest = static_cast<PngReader*>(png_get_io_ptr(png))->rest_;
    if (bytes > rest.size()) fail(png, "it ends early");
    std::memcpy(into, rest.data(), bytes);
    rest.remove_prefix(bytes);
  }

  std::string_view rest_;
  const std::string& origin_;
  png_structp png_ =
      png_create_read_struct(PNG_LIBPNG_VER_STRING, this, fail, [](png_structp, png_const_charp) {});
  png_infop info_ = png_create_info_struct(png_);
};

}  // namespace

std::vector<double> unpack_png(std::string_view data, const std::vector<size_t>& points,
                               const std::string& origin) {
  return PngReader(data, origin).values_at(points);
}

}  // namespace dart

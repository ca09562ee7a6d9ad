#include "common/sources/grib_messages.h"

#include "common/core/error.h"

namespace dart {
namespace {

constexpr std::string_view kStart = "GRIB";
constexpr std::string_view kEnd = "7777";
constexpr size_t kLongestPadding = 8192;
constexpr size_t kIndicatorBytes = 16;  // section 0 of edition 2

/// Walks the sections of the message that `bytes` starts with.
class Walker {
 public:
  Walker(std::string_view bytes, size_t offset, const std::string& origin)
      : bytes_(bytes), offset_(offset), origin_(origin) {}

  GribMessage edition_1() {
    constexpr size_t kLarge = 0x800000;  // ECMWF's mark for a length in units of 120 bytes
    constexpr size_t kLargeUnit = 120;
    size_t length = number_at(4, 3);
    at_ = 8;
    const auto flags = static_cast<unsigned char>(take(1, number_at(at_, 3), 28)[7]);
    if ((flags & 0x80U) != 0) take(2, number_at(at_, 3), 32);
    if ((flags & 0x40U) != 0) take(3, number_at(at_, 3), 6);
    size_t data_length = number_at(at_, 3);
    if (length >= kLarge && data_length < kLargeUnit) {
      length = (length - kLarge) * kLargeUnit - data_length + kEnd.size();
      data_length = length - at_ - kEnd.size();
    }
    limit_to(length);
    take(4, data_length, 11);
    if (bytes_.substr(at_) != kEnd) fail("its sections do not add up to its length");
    return {offset_, offset_ + length, {{bytes_}}};
  }

  GribMessage edition_2() {
    constexpr std::array<size_t, 8> kShortest{kIndicatorBytes, 21, 5, 14, 9, 11, 6, 5};
    limit_to(number_at(8, 8));
    GribMessage message{offset_, offset_ + bytes_.size(), {}};
    GribSections sections{take(0, kIndicatorBytes, kIndicatorBytes)};
    std::string_view bitmap;
    for (size_t last = 0; last != 7 || bytes_.substr(at_) != kEnd;) {
      const size_t section = number_at(at_ + 4, 1);
      const bool repeats = last == 7 && section >= 2 && section <= 4;
      if (!repeats && (section > 7 || (section != last + 1 && (last != 1 || section != 3))))
        fail(fmt::format("the length of its section {} is wrong", last));
      sections.at(section) = take(section, number_at(at_, 4), kShortest.at(section));
      if (section == 6) sections[6] = checked_bitmap(sections, bitmap);
      if (section == 7) message.fields.push_back(sections);
      last = section;
    }
    return message;
  }

 private:
  [[noreturn]] void fail(std::string_view cause) const {
    throw InputError("{} is cut short or corrupt, in the message at byte {}: {}; download it again", origin_,
                     offset_, cause);
  }

  static size_t big_endian(std::string_view bytes) {
    size_t number = 0;
    for (const unsigned char byte : bytes) number = number << 8U | byte;
    return number;
  }

  [[nodiscard]] size_t number_at(size_t at, size_t width) const {
    if (at + width > bytes_.size()) fail("a length points past its end");
    return big_endian(bytes_.substr(at, width));
  }

  void limit_to(size_t length) {
    if (length > bytes_.size()) fail("its length runs past the end of the file");
    if (length < at_) fail("its sections do not add up to its length");
    bytes_ = bytes_.substr(0, length);
  }

  std::string_view take(size_t section, size_t length, size_t shortest) {
    if (length < shortest || length > bytes_.size() - at_)
      fail(fmt::format("the length of its section {} is wrong", section));
    at_ += length;
    return bytes_.substr(at_ - length, length);
  }

  /// Section 6 may refer to the `earlier` bitmap of the same message.
  std::string_view checked_bitmap(const GribSections& sections, std::string_view& earlier) const {
    constexpr size_t kEarlier = 254;
    constexpr size_t kNone = 255;
    const size_t kind = big_endian(sections[6].substr(5, 1));
    if (kind == kNone) return sections[6];
    if (kind == 0) earlier = sections[6];
    if ((kind != 0 && kind != kEarlier) || earlier.empty())
      fail("it refers to a bitmap that it does not hold");
    if (8 * (earlier.size() - 6) < big_endian(sections[3].substr(6, 4))) fail("its bitmap is too short");
    return earlier;
  }

  std::string_view bytes_;
  size_t offset_;
  const std::string& origin_;
  size_t at_ = 0;
};

}  // namespace

GribMessage next_message(std::string_view file, size_t offset, const std::string& origin) {
  // A bulletin's heading may hold the word too. In a message the eighth byte is the edition.
  size_t start = file.find(kStart, offset);
  while (start != std::string_view::npos && start + 7 < file.size() && file[start + 7] != 1 &&
         file[start + 7] != 2)
    start = file.find(kStart, start + 1);
  // Padding and headings are short, and have no end mark.
  if (const std::string_view gap = file.substr(offset, start - offset);
      gap.size() > kLongestPadding || gap.contains(kEnd)) {
    throw InputError("{} is corrupt: {} bytes at {} belong to no message; download it again", origin,
                     gap.size(), offset);
  }
  if (start == std::string_view::npos) return {};
  Walker walker(file.substr(start), start, origin);
  return start + 7 < file.size() && file[start + 7] == 1 ? walker.edition_1() : walker.edition_2();
}

std::string joined(const GribSections& sections) {
  if (sections[1].empty()) return std::string(sections[0]);
  size_t length = kEnd.size();
  for (const std::string_view section : sections) length += section.size();
  std::string message;
  message.reserve(length);
  for (const std::string_view section : sections) message += section;
  message += kEnd;
  for (size_t byte = 0; byte < 8; ++byte)
    message[kIndicatorBytes - 1 - byte] = static_cast<char>(length >> (8 * byte));
  return message;
}

}  // namespace dart

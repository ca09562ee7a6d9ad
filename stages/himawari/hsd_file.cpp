#include "stages/himawari/hsd_file.h"

#include <cstring>
#include <regex>

#include "common/core/text.h"

namespace dart {
namespace {

constexpr size_t kLargestFile = 500'000'000;

template <class Read>
auto naming_faults(const std::string& origin, Read read) {
  try {
    return read();
  } catch (const InputError& error) {
    throw BadImage("{} cannot be used: {}", origin, error.what());
  }
}

}  // namespace

std::optional<HsdName> parse_hsd_name(const std::string& name) {
  static const std::regex kName(
      R"(HS_H(\d\d)_(\d{8}_\d{4})_B(\d\d)_(\w{4})_R\d\d_S(\d\d)(\d\d)\.DAT(\.bz2)?$)", std::regex::icase);
  std::smatch match;
  if (!std::regex_search(name, match, kName)) return std::nullopt;
  const auto slot = try_parse_time(match.str(2));
  const auto number = [&](int group) { return std::stoi(match[group]); };
  if (!slot || number(5) < 1 || number(5) > number(6)) return std::nullopt;
  return HsdName{number(1), slot->time, number(3), lower(match.str(4)), number(5), number(6)};
}

bool starts_like_bzip2(std::string_view bytes) { return bytes.starts_with("BZh"); }

HsdFile::HsdFile(std::string_view bytes, std::string origin) : bytes_(bytes), origin_(std::move(origin)) {
  header_ = naming_faults(origin_, [&] {
    if (bytes.empty()) throw InputError("it is empty");
    if (bytes.size() > kLargestFile)
      throw InputError("it is over the limit of {}", format_bytes(kLargestFile));
    if (starts_like_bzip2(bytes)) {
      packed_ = std::make_unique<Bzip2File>(bytes);
      const std::string start = packed_->read_on(kFirstBlockBytes);
      return parse_hsd_header(start + packed_->read_on(hsd_header_length(start) - start.size()));
    }
    HsdHeader header = parse_hsd_header(bytes.substr(0, hsd_header_length(bytes)));
    if (bytes.size() != header.file_bytes()) {
      throw InputError("it is cut short or padded: it holds {} of {} bytes", bytes.size(),
                       header.file_bytes());
    }
    return header;
  });
}

void HsdFile::check_against(const HsdName& name) const {
  const auto refuse = [&](const std::string& content) {
    throw BadImage("{} is misnamed: it holds {}; restore its name, {}", origin_, content, header_.file_name);
  };
  if (header_.band != name.band) refuse(fmt::format("band {}", header_.band));
  if (header_.segment != name.segment || header_.segment_count != name.segment_count) {
    refuse(fmt::format("segment {} of {}", header_.segment, header_.segment_count));
  }
  // Loosely: a scan may start just before its slot, and the timeline field may hold a fill value.
  if (std::chrono::abs(header_.scan_start - name.slot) > std::chrono::minutes{30}) {
    refuse("a scan from " + iso(header_.scan_start));
  }
}

std::vector<uint16_t> HsdFile::read_lines(int first, int last, int threads) {
  const size_t begin = header_.header_bytes + (first - header_.first_line) * header_.line_bytes();
  const size_t size = (last - first + 1) * header_.line_bytes();
  std::string unpacked;
  if (packed_) {
    unpacked = naming_faults(
        origin_, [&] { return packed_->read_part(begin, begin + size, header_.file_bytes(), threads); });
  }
  std::vector<uint16_t> counts(size / 2);
  std::memcpy(counts.data(), packed_ ? unpacked.data() : bytes_.substr(begin).data(), size);
  if (header_.big_endian) {
    for (uint16_t& count : counts) count = __builtin_bswap16(count);
  }
  return counts;
}

}  // namespace dart

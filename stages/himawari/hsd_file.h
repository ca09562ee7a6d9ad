#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/core/error.h"
#include "common/core/file.h"
#include "stages/himawari/bzip2_file.h"
#include "stages/himawari/hsd_header.h"

namespace dart {

/// An image that cannot be used because of its files, and not because of the settings.
class BadImage : public InputError {
 public:
  using InputError::InputError;
};

/// What a name such as HS_H08_20230807_1200_B08_FLDK_R20_S0310.DAT.bz2 says.
struct HsdName {
  int satellite = 0;
  Time slot;
  int band = 0;
  std::string area;
  int segment = 0;
  int segment_count = 0;
};

std::optional<HsdName> parse_hsd_name(const std::string& name);

/// One file, plain or bzip2. Borrows the bytes. Every fault in it is a BadImage that names `origin`.
class HsdFile {
 public:
  HsdFile(std::string_view bytes, std::string origin);

  [[nodiscard]] const HsdHeader& header() const { return header_; }
  [[nodiscard]] const std::string& origin() const { return origin_; }

  /// Refuses a file that holds something else than its name says.
  void check_against(const HsdName& name) const;

  /// The counts of lines `first` to `last`, numbered over the whole image. Call it once.
  std::vector<uint16_t> read_lines(int first, int last, int threads);

 private:
  std::string_view bytes_;
  std::string origin_;
  std::unique_ptr<Bzip2File> packed_;
  HsdHeader header_;
};

bool starts_like_bzip2(std::string_view bytes);

}  // namespace dart

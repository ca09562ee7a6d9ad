#pragma once

#include <bzlib.h>

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// Reading parts of a .bz2 file. Faults are InputErrors that the caller prefixes with the file's name.
namespace dart {

/// Decodes bzip2 streams that lie end to end, in order. Borrows the bytes.
class Unpacker {
 public:
  explicit Unpacker(std::string_view packed) : rest_(packed) {}
  Unpacker(const Unpacker&) = delete;
  Unpacker& operator=(const Unpacker&) = delete;
  ~Unpacker();

  /// Fills `into`, or less of it at the end of the last stream.
  size_t read(std::span<char> into);
  void skip(size_t count);

  /// Reads on until the checksum of the current block has been checked.
  void finish_block();

  [[nodiscard]] size_t position() const { return position_; }
  [[nodiscard]] bool at_stream_end() const { return !in_stream_; }

 private:
  std::string_view rest_;
  bz_stream stream_{};
  bool in_stream_ = false;
  size_t position_ = 0;
};

class Bzip2File {
 public:
  /// Refuses a file that has no end mark.
  explicit Bzip2File(std::string_view packed);

  /// The next bytes from the start, or as many as there are.
  std::string read_on(size_t count);

  /// Bytes `begin` to `end` of a content that must be `total` long. Call it once, after any `read_on`.
  std::string read_part(size_t begin, size_t end, size_t total, int threads);

 private:
  std::optional<std::string> read_by_skipping(size_t begin, size_t end, size_t total, int threads);
  std::string read_in_order(size_t begin, size_t end, size_t total);

  std::string_view packed_;
  std::vector<std::string_view> streams_;
  std::optional<Unpacker> from_start_;
};

}  // namespace dart

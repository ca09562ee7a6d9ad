#include "stages/himawari/bzip2_file.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <cstring>

#include "common/core/error.h"
#include "common/core/parallel.h"

namespace dart {
namespace {

/// Parallel compressors, JMA's among them, start a new stream after this many bytes.
constexpr size_t kStreamBytes = 900'000;

/// A stream ends with a 48-bit mark, a 32-bit checksum and up to 7 bits of padding.
bool has_end_mark(std::string_view packed) {
  constexpr uint64_t kMark = 0x177245385090;
  if (packed.size() < 11) return false;
  uint64_t bits = 0;
  for (const char byte : packed.substr(packed.size() - 11, 7))
    bits = (bits << 8U) | static_cast<uint8_t>(byte);
  for (unsigned padding = 0; padding < 8; ++padding) {
    if (((bits >> padding) & 0xFFFFFFFFFFFFULL) == kMark) return true;
  }
  return false;
}

/// Cuts before each "BZh", level digit and block mark. Chance puts those 10 bytes nowhere else.
std::vector<std::string_view> split_streams(std::string_view packed) {
  constexpr std::string_view kBlockMark = "1AY&SY";
  std::vector<std::string_view> streams;
  size_t start = 0;
  for (size_t from = 8; from < packed.size();) {
    const void* found = ::memmem(&packed[from], packed.size() - from, kBlockMark.data(), kBlockMark.size());
    if (found == nullptr) break;
    const size_t mark = static_cast<const char*>(found) - packed.data();
    if (packed.substr(mark - 4).starts_with("BZh")) {
      streams.push_back(packed.substr(start, mark - 4 - start));
      start = mark - 4;
    }
    from = mark + 1;
  }
  streams.push_back(packed.substr(start));
  return streams;
}

}  // namespace

Unpacker::~Unpacker() { BZ2_bzDecompressEnd(&stream_); }

size_t Unpacker::read(std::span<char> into) {
  const size_t before = position_;
  while (!into.empty() && (in_stream_ || !rest_.empty())) {
    if (!in_stream_ && BZ2_bzDecompressInit(&stream_, 0, 0) != BZ_OK) throw Error("out of memory");
    stream_.next_in = const_cast<char*>(rest_.data());  // the library does not write to it
    stream_.avail_in = rest_.size();
    stream_.next_out = into.data();
    stream_.avail_out = into.size();
    const int status = BZ2_bzDecompress(&stream_);
    if (status < 0) throw InputError("its bzip2 data are corrupt");
    in_stream_ = status != BZ_STREAM_END;
    if (in_stream_ && stream_.avail_out > 0) throw InputError("it is cut short");
    position_ += into.size() - stream_.avail_out;
    rest_ = rest_.substr(rest_.size() - stream_.avail_in);
    into = into.last(stream_.avail_out);
    if (!in_stream_) BZ2_bzDecompressEnd(&stream_);
  }
  return position_ - before;
}

void Unpacker::skip(size_t count) {
  std::array<char, 1 << 16> unwanted;
  while (const size_t got = read(std::span(unwanted).first(std::min(count, unwanted.size())))) count -= got;
}

void Unpacker::finish_block() {
  // The library takes more input only after it has checked the block in hand.
  for (const size_t left = rest_.size(); in_stream_ && rest_.size() == left;) skip(4096);
}

Bzip2File::Bzip2File(std::string_view packed) : packed_(packed), from_start_(packed) {
  if (!has_end_mark(packed)) throw InputError("it is cut short: its bzip2 data have no end");
  streams_ = split_streams(packed);
}

std::string Bzip2File::read_on(size_t count) {
  std::string bytes(count, '\0');
  bytes.resize(from_start_.value().read(bytes));
  return bytes;
}

std::string Bzip2File::read_part(size_t begin, size_t end, size_t total, int threads) {
  if (streams_.size() > 1 && streams_.size() == (total + kStreamBytes - 1) / kStreamBytes) {
    if (auto part = read_by_skipping(begin, end, total, threads)) return std::move(*part);
    from_start_.emplace(packed_);
  }
  return read_in_order(begin, end, total);
}

std::optional<std::string> Bzip2File::read_by_skipping(size_t begin, size_t end, size_t total, int threads) {
  const size_t first = begin / kStreamBytes;
  std::vector<size_t> wanted;
  for (size_t stream = first; stream * kStreamBytes < end; ++stream) wanted.push_back(stream);
  // A wrong guess at the skipped streams' lengths would shift the image, so the last must bear it out.
  if (first > 0 && wanted.back() + 1 < streams_.size()) wanted.push_back(streams_.size() - 1);

  std::string content(wanted.size() * kStreamBytes, '\0');
  std::atomic<bool> regular{true};
  parallel_for(wanted.size(), threads, [&](size_t index) {
    const size_t stream = wanted[index];
    const size_t length = std::min(kStreamBytes, total - stream * kStreamBytes);
    Unpacker own(streams_[stream]);
    Unpacker& unpacker = stream == 0 ? from_start_.value() : own;
    unpacker.read(std::span(content).subspan(index * kStreamBytes, length).subspan(unpacker.position()));
    if (unpacker.position() != length || !unpacker.at_stream_end()) regular = false;
  });
  if (!regular) return std::nullopt;
  return content.substr(begin - first * kStreamBytes, end - begin);
}

std::string Bzip2File::read_in_order(size_t begin, size_t end, size_t total) {
  Unpacker& unpacker = from_start_.value();
  unpacker.skip(begin - unpacker.position());
  std::string part = read_on(end - begin);
  // One stream with an end mark is whole. Several may have broken off between two, which only their length
  // shows.
  if (streams_.size() == 1 && unpacker.position() == end && total - end > 2 * kStreamBytes) {
    unpacker.finish_block();
    if (!unpacker.at_stream_end()) return part;
  }
  unpacker.skip(total + 1 - std::min(total, unpacker.position()));
  if (unpacker.position() > total)
    throw InputError("it holds more than the {} bytes that its header gives", total);
  if (unpacker.position() < total) {
    throw InputError("it is cut short: it holds {} of {} bytes", unpacker.position(), total);
  }
  return part;
}

}  // namespace dart

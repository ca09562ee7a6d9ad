#include "common/netcdf/deflated_chunks.h"

#include <hdf5.h>
#include <libdeflate.h>

#include <algorithm>
#include <array>
#include <bit>
#include <future>
#include <list>

#include "common/core/error.h"
#include "common/core/text.h"
#include "common/netcdf/library.h"

namespace dart {
namespace {

constexpr double kLargestChunk = 2e9;
constexpr size_t kCacheBytes = 192'000'000;
constexpr size_t kCacheEntries = 1024;

/// The chunks that were last inflated, of all files.
struct ChunkCache {
  struct Entry {
    uint64_t serial;
    Shape corner;
    size_t bytes;
    std::shared_future<std::shared_ptr<const char[]>> chunk;
  };

  std::mutex mutex;
  std::list<Entry> recent;
  size_t bytes = 0;
};

ChunkCache& chunk_cache() {
  static ChunkCache cache;
  return cache;
}

/// A shuffled chunk holds every value's first byte, then every second byte, and so on.
template <class T>
void copy_run(const char* chunk, size_t chunk_values, bool shuffled, size_t first, std::span<double> into) {
  using Bits = std::conditional_t<
      sizeof(T) == 1, uint8_t,
      std::conditional_t<sizeof(T) == 2, uint16_t, std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>>>;
  const auto copy = [&](size_t value_step, size_t byte_step) {
    for (size_t index = 0; index < into.size(); ++index) {
      Bits bits = 0;
#pragma GCC unroll 8
      for (size_t byte = 0; byte < sizeof(T); ++byte) {
        bits |= Bits{static_cast<uint8_t>(chunk[(first + index) * value_step + byte * byte_step])}
                << (8 * byte);
      }
      into[index] = static_cast<double>(std::bit_cast<T>(bits));
    }
  };
  // Two calls, so that each loop is compiled for its own steps.
  if (shuffled) {
    copy(1, chunk_values);
  } else {
    copy(sizeof(T), 1);
  }
}

/// Steps `index` through [first, end) like an odometer, over the first `axes` axes. False after the last.
bool advance(Shape& index, const Shape& first, const Shape& end, const Shape& step, size_t axes) {
  for (size_t axis = axes; axis-- > 0;) {
    index[axis] += step[axis];
    if (index[axis] < end[axis]) return true;
    index[axis] = first[axis];
  }
  return false;
}

}  // namespace

std::unique_ptr<DeflatedChunks> DeflatedChunks::open(const fs::path& path, const NetcdfVariable& variable,
                                                     const std::string& origin) {
  static uint64_t opened = 0;
  const auto lock = lock_netcdf();
  auto chunks = std::make_unique<DeflatedChunks>();
  chunks->origin_ = origin;
  chunks->serial_ = ++opened;
  chunks->file_ = H5Fopen(path.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT);
  chunks->dataset_ = H5Dopen2(chunks->file_, variable.path().c_str(), H5P_DEFAULT);
  if (chunks->dataset_ < 0) return nullptr;

  const hid_t type = H5Dget_type(chunks->dataset_);
  const std::initializer_list<std::pair<hid_t, CopyRun>> readers{
      {H5T_NATIVE_INT8, copy_run<int8_t>},   {H5T_NATIVE_UINT8, copy_run<uint8_t>},
      {H5T_NATIVE_INT16, copy_run<int16_t>}, {H5T_NATIVE_UINT16, copy_run<uint16_t>},
      {H5T_NATIVE_INT32, copy_run<int32_t>}, {H5T_NATIVE_INT64, copy_run<int64_t>},
      {H5T_NATIVE_FLOAT, copy_run<float>},   {H5T_NATIVE_DOUBLE, copy_run<double>}};
  for (const auto& [native, reader] : readers) {
    if (H5Tequal(type, native) > 0) chunks->copy_run_ = reader;
  }
  auto bytes = static_cast<double>(H5Tget_size(type));
  H5Tclose(type);

  const hid_t layout = H5Dget_create_plist(chunks->dataset_);
  std::vector<hsize_t> extents(variable.shape.size());
  const int rank = H5Pget_chunk(layout, static_cast<int>(extents.size()), extents.data());
  std::vector<H5Z_filter_t> filters(std::max(H5Pget_nfilters(layout), 0));
  for (unsigned index = 0; index < filters.size(); ++index) {
    filters[index] = H5Pget_filter2(layout, index, nullptr, nullptr, nullptr, 0, nullptr, nullptr);
  }
  H5Pclose(layout);

  chunks->shuffled_ = filters == std::vector{H5Z_FILTER_SHUFFLE, H5Z_FILTER_DEFLATE};
  if (chunks->copy_run_ == nullptr || std::cmp_not_equal(rank, extents.size()) ||
      (!chunks->shuffled_ && filters != std::vector{H5Z_FILTER_DEFLATE})) {
    return nullptr;
  }
  for (const hsize_t extent : extents) bytes *= static_cast<double>(extent);
  if (bytes == 0 || bytes > kLargestChunk) {
    throw InputError("{}: chunks of {} are outside the limit of {}; rechunk it with nccopy", origin,
                     format_bytes(bytes), format_bytes(kLargestChunk));
  }
  chunks->extents_.assign(extents.begin(), extents.end());
  chunks->chunk_bytes_ = static_cast<size_t>(bytes);
  return chunks;
}

DeflatedChunks::~DeflatedChunks() {
  const auto lock = lock_netcdf();
  if (dataset_ >= 0) H5Dclose(dataset_);
  if (file_ >= 0) H5Fclose(file_);
  ChunkCache& cache = chunk_cache();
  const std::scoped_lock cache_lock(cache.mutex);
  cache.bytes -=
      chunk_bytes_ * std::erase_if(cache.recent, [&](const auto& entry) { return entry.serial == serial_; });
}

DeflatedChunks::Chunk DeflatedChunks::inflate(const Shape& corner) const {
  const std::vector<hsize_t> offset(corner.begin(), corner.end());
  std::vector<char> packed;
  {
    const auto lock = lock_netcdf();
    hsize_t stored = 0;
    if (H5Dget_chunk_storage_size(dataset_, offset.data(), &stored) < 0 || stored == 0 ||
        stored > 2 * chunk_bytes_ + 1024) {
      return nullptr;
    }
    packed.resize(stored);
    size_t size = stored;
    uint32_t skipped_filters = 0;
    if (H5Dread_chunk2(dataset_, H5P_DEFAULT, offset.data(), &skipped_filters, packed.data(), &size) < 0 ||
        skipped_filters != 0) {
      return nullptr;
    }
  }
  thread_local const std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)>
      kInflater{libdeflate_alloc_decompressor(), libdeflate_free_decompressor};
  auto chunk = std::make_shared_for_overwrite<char[]>(chunk_bytes_);
  if (libdeflate_zlib_decompress(kInflater.get(), packed.data(), packed.size(), chunk.get(), chunk_bytes_,
                                 nullptr) != LIBDEFLATE_SUCCESS) {
    throw InputError("{} is corrupt: the chunk at {} does not inflate; get the file again", origin_, corner);
  }
  return chunk;
}

DeflatedChunks::Chunk DeflatedChunks::inflate_once(const Shape& corner) const {
  auto& [mutex, recent, cached_bytes] = chunk_cache();
  std::unique_lock lock(mutex);
  const auto found = std::ranges::find_if(
      recent, [&](const auto& entry) { return entry.serial == serial_ && entry.corner == corner; });
  if (found != recent.end()) {
    recent.splice(recent.begin(), recent, found);
  } else {
    // Deferred: the first thread to want the chunk inflates it, outside the lock, and the others wait.
    recent.push_front({serial_, corner, chunk_bytes_,
                       std::async(std::launch::deferred, [this, corner] { return inflate(corner); })});
    cached_bytes += chunk_bytes_;
    // A region can lie on the corner of four chunks, which must then all stay.
    while (recent.size() > kCacheEntries || (recent.size() > 4 && cached_bytes > kCacheBytes)) {
      cached_bytes -= recent.back().bytes;
      recent.pop_back();
    }
  }
  const std::shared_future<Chunk> chunk = recent.front().chunk;
  lock.unlock();
  return chunk.get();
}

void DeflatedChunks::copy_overlap(const char* chunk, const Shape& corner, const Shape& start,
                                  const Shape& count, std::span<double> into) const {
  const size_t rank = start.size();
  Shape first(rank);
  Shape end(rank);
  for (size_t axis = 0; axis < rank; ++axis) {
    first[axis] = std::max(start[axis], corner[axis]);
    end[axis] = std::min(start[axis] + count[axis], corner[axis] + extents_[axis]);
  }
  const Shape ones(rank, 1);
  const size_t chunk_values = element_count(extents_);
  Shape index = first;
  do {
    size_t from = 0;
    size_t to = 0;
    for (size_t axis = 0; axis < rank; ++axis) {
      from = from * extents_[axis] + index[axis] - corner[axis];
      to = to * count[axis] + index[axis] - start[axis];
    }
    copy_run_(chunk, chunk_values, shuffled_, from, into.subspan(to, end.back() - first.back()));
  } while (advance(index, first, end, ones, rank - 1));
}

bool DeflatedChunks::read(const Shape& start, const Shape& count, std::span<double> into) const {
  const size_t rank = start.size();
  Shape first(rank);
  Shape end(rank);
  bool holds_other_fields = false;
  for (size_t axis = 0; axis < rank; ++axis) {
    first[axis] = start[axis] - start[axis] % extents_[axis];
    end[axis] = start[axis] + count[axis];
    holds_other_fields |= count[axis] == 1 && extents_[axis] > 1;
  }
  Shape corner = first;
  do {
    const Chunk chunk = holds_other_fields ? inflate_once(corner) : inflate(corner);
    if (!chunk) return false;
    copy_overlap(chunk.get(), corner, start, count, into);
  } while (advance(corner, first, end, extents_, rank));
  return true;
}

}  // namespace dart

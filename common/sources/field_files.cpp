#include "common/sources/field_files.h"

#include <libdeflate.h>
#include <zip.h>

#include <array>
#include <cstring>

#include "common/core/error.h"
#include "common/core/text.h"
#include "common/netcdf/netcdf_file.h"
#include "common/sources/grib_fields.h"

namespace dart {
namespace {

constexpr zip_int64_t kMostMembers = 10'000;
constexpr double kMostUnpackedBytes = 100e9;
constexpr size_t kMostGunzippedBytes = 2'000'000'000;  // held in memory
constexpr double kMostExpansion = 500;                 // real fields shrink a few times

using Zip = std::unique_ptr<zip_t, decltype(&zip_discard)>;

bool has_data_name(const fs::path& file) {
  constexpr std::array kEndings{".grib", ".grib1", ".grib2", ".grb", ".grb2",
                                ".zip",  ".hdf5",  ".HDF5",  ".h5"};
  return has_netcdf_name(file) || std::ranges::count(kEndings, file.extension().string()) > 0;
}

void unpack_member(const Zip& zip, const zip_stat_t& member, const FieldFile& into) {
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> packed{zip_fopen_index(zip.get(), member.index, 0),
                                                                  zip_fclose};
  if (!packed) throw InputError("cannot unpack {}: {}", into.origin, zip_strerror(zip.get()));
  FileWriter out(into.path);
  std::array<char, 1 << 16> buffer;
  zip_uint64_t total = 0;
  while (const zip_int64_t got = zip_fread(packed.get(), buffer.data(), buffer.size())) {
    total += got;
    if (got < 0 || total > member.size) throw InputError("{} is corrupt; download it again", into.origin);
    out.write({buffer.data(), static_cast<size_t>(got)});
  }
  out.finish();
}

std::vector<FieldFile> unzip(const fs::path& file, const fs::path& scratch) {
  const Zip zip{zip_open(file.c_str(), ZIP_RDONLY, nullptr), zip_discard};
  if (!zip) throw InputError("{} is a zip that is cut short or corrupt; download it again", file);
  const zip_int64_t count = zip_get_num_entries(zip.get(), 0);
  if (count > kMostMembers)
    throw InputError("{} has {} members, over the limit of {}", file, count, kMostMembers);
  std::vector<zip_stat_t> members(count);
  double bytes = 0;
  for (zip_int64_t index = 0; index < count; ++index) {
    if (zip_stat_index(zip.get(), index, 0, &members[index]) != 0) throw InputError("{} is corrupt", file);
    bytes += static_cast<double>(members[index].size);
  }
  const double limit =
      std::clamp(kMostExpansion * static_cast<double>(fs::file_size(file)), 1e8, kMostUnpackedBytes);
  if (bytes > limit) {
    throw InputError("{} unpacks to {}, over the limit of {}; unpack it yourself", file, format_bytes(bytes),
                     format_bytes(limit));
  }
  const auto folder = std::make_shared<const TemporaryFolder>(scratch);
  std::vector<FieldFile> files;
  for (const zip_stat_t& member : members) {
    if (fs::path(member.name).filename().string().starts_with('.')) continue;
    // Members' own names never become paths.
    files.push_back(
        {file,
         folder->path() /
             fmt::format("{}{}", member.index,
                         has_data_name(member.name) ? fs::path(member.name).extension().string() : ""),
         fmt::format("{} in {}", excerpt(member.name), file), folder});
    unpack_member(zip, member, files.back());
  }
  return files;
}

}  // namespace

std::string_view format_of(std::string_view start) {
  if (start.starts_with("PK\3\4")) return "zip";
  if (is_netcdf(start)) return "nc";
  // A bulletin's heading may come first. After the mark, the eighth byte is the edition.
  const size_t mark = start.substr(0, 256).find("GRIB");
  const bool is_grib = mark != std::string_view::npos && mark + 7 < start.size() &&
                       (start[mark + 7] == 1 || start[mark + 7] == 2);
  return is_grib ? "grib" : "";
}

bool is_gzipped(const fs::path& file) {
  const std::string start = file_start(file);
  const bool is_tar = file.extension() == ".tgz" || file.stem().extension() == ".tar";
  return start.starts_with("\x1f\x8b\x08") && start.size() > 4 && !is_tar;
}

std::string gunzip(const fs::path& file) {
  const MappedFile mapped(file);
  const std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)> inflater{
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor};
  // The last four bytes give the size, unless the file has several members or is cut short.
  uint32_t stated = 0;
  std::memcpy(&stated, mapped.bytes().end() - sizeof stated, sizeof stated);
  std::string plain;
  size_t room = std::clamp<size_t>(stated, 1 << 16, kMostGunzippedBytes);
  for (std::string_view rest = mapped.bytes(); rest.find_first_not_of('\0') != std::string_view::npos;) {
    libdeflate_result result{};
    size_t used = 0;
    plain.resize_and_overwrite(room, [&, done = plain.size()](char* bytes, size_t /*size*/) {
      size_t made = 0;
      result = libdeflate_gzip_decompress_ex(inflater.get(), rest.data(), rest.size(), bytes + done,
                                             room - done, &used, &made);
      return result == LIBDEFLATE_SUCCESS ? done + made : done;
    });
    if (result == LIBDEFLATE_SUCCESS) {
      rest.remove_prefix(used);
    } else if (result != LIBDEFLATE_INSUFFICIENT_SPACE) {
      throw InputError("{} is cut short or corrupt; download it again", file);
    } else if (std::exchange(room, std::min(4 * room, kMostGunzippedBytes)) == kMostGunzippedBytes) {
      throw InputError("{} unpacks to over the limit of {}; unpack it yourself", file,
                       format_bytes(kMostGunzippedBytes));
    }
  }
  return plain;
}

std::vector<FieldFile> unpacked(const fs::path& file, const fs::path& scratch) {
  if (format_of(file_start(file)) == "zip") return unzip(file, scratch);
  if (!is_gzipped(file)) return {FieldFile::at(file)};
  const auto folder = std::make_shared<const TemporaryFolder>(scratch);
  const fs::path plain = folder->path() / (file.extension() == ".gz" ? file.stem() : file.filename());
  write_atomically(plain, gunzip(file));
  return {{file, plain, file, folder}};
}

std::vector<Field> scan_unpacked(const FieldFile& file, const FieldFilter& filter) {
  const std::string_view format = format_of(file_start(file.path));
  if (format == "nc") return scan_netcdf(file, filter);
  if (format == "grib") return scan_grib(file, filter);
  if (has_data_name(file.path)) {
    throw InputError("{} is empty, or is not NetCDF, GRIB or zip; download it again", file.origin);
  }
  return {};
}

std::vector<Field> scan_fields(const fs::path& file, const FieldFilter& filter, const fs::path& scratch) {
  std::vector<Field> fields;
  for (const FieldFile& member : unpacked(file, scratch))
    std::ranges::move(scan_unpacked(member, filter), std::back_inserter(fields));
  return fields;
}

}  // namespace dart

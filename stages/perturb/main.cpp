#include <fcntl.h>
#include <fnmatch.h>

#include <cmath>
#include <set>

#include "common/arrays/noise.h"
#include "common/arrays/safetensors.h"
#include "common/core/parallel.h"
#include "common/core/text.h"
#include "common/stage/stage.h"
#include "stages/perturb/number_formats.h"

namespace dart {
namespace {

struct PerturbOptions {
  std::string checkpoint;
  std::string out;
  double sigma = 0.01;
  std::vector<std::string> patterns;
  std::vector<std::string> exclusions;
  int members = 10;
  int first = 0;
  int seed = 0;
  bool rescale = false;
};

bool matches(const std::string& name, const std::vector<std::string>& patterns) {
  return std::ranges::any_of(patterns, [&](const std::string& pattern) {
    return name == pattern || ::fnmatch(pattern.c_str(), name.c_str(), 0) == 0 ||
           ::fnmatch((pattern + "[./]*").c_str(), name.c_str(), 0) == 0;
  });
}

/// A file does not say which tensors were learnt, so these go by the names that PyTorch, Keras, Flax and
/// weather models give.
bool is_statistic(const std::string& name) {
  const std::string last = lower(split(name.substr(0, name.find(':')), "./_").back());
  return std::set<std::string>{"mean", "means", "var", "variance", "std", "stds", "stdev", "stddev"}.contains(
             last) ||
         name.contains("batch_stats") || name.starts_with("static.");
}

struct Selection {
  std::map<std::string, NumberFormat> tensors;
  double sigma = 0;
};

Selection select_tensors(const SafetensorsIndex& index, const PerturbOptions& options) {
  Selection selection{{}, options.sigma};
  double eligible = 0;
  std::vector<std::string> patterns = options.patterns;
  if (patterns.empty()) patterns = {"*"};
  for (const auto& entry : index.entries) {
    const bool is_integer =
        entry.dtype == "BOOL" || entry.dtype.starts_with('I') || entry.dtype.starts_with('U');
    if (is_integer || entry.shape.empty() || is_statistic(entry.name) ||
        matches(entry.name, options.exclusions))
      continue;
    ++eligible;
    if (!matches(entry.name, patterns)) continue;
    const auto format = number_format(entry.dtype);
    if (!format)
      throw InputError("'{}' is of the type {}, which cannot take noise; leave it out with --exclude",
                       excerpt(entry.name), excerpt(entry.dtype));
    if (entry.end - entry.begin !=
        element_count(entry.shape) * format->bytes * (entry.dtype == "C64" ? 2 : 1))
      throw InputError("{} is corrupt: the size of '{}' does not fit its shape", options.checkpoint,
                       excerpt(entry.name));
    selection.tensors.emplace(entry.name, *format);
  }
  for (const std::string& pattern : patterns) {
    if (std::ranges::any_of(selection.tensors,
                            [&](const auto& tensor) { return matches(tensor.first, {pattern}); }))
      continue;
    throw InputError(
        "--pattern {}: it matches no floating-point weights in {}{}", excerpt(pattern), options.checkpoint,
        index.entries.empty() ? ""
                              : ", whose tensors have names like " + excerpt(index.entries.front().name));
  }
  if (options.rescale) selection.sigma *= std::sqrt(eligible / static_cast<double>(selection.tensors.size()));
  inform("{} of {} tensors take noise, at sigma {:g}", selection.tensors.size(), index.entries.size(),
         selection.sigma);
  const auto is_too_coarse = [&](const auto& tensor) {
    return selection.sigma > 0 && selection.sigma < tensor.second.resolution / 2;
  };
  if (const auto count = std::ranges::count_if(selection.tensors, is_too_coarse); count > 0)
    warn("the type of {} tensors is too coarse for so small a sigma: rounding takes most of their noise away",
         count);
  return selection;
}

/// Piece by piece, so that memory does not grow with the checkpoint.
void write_member(const fs::path& checkpoint, const SafetensorsIndex& index, const Selection& selection,
                  uint64_t stream, const fs::path& partial) {
  constexpr size_t kPieceBytes = size_t{1} << 18U;
  const Descriptor source(checkpoint, O_RDONLY);
  FileWriter file(partial);
  std::vector<char> piece;
  std::vector<float> noise;
  const auto copy = [&](size_t begin, size_t end, const std::string& name) {
    const auto format = selection.tensors.find(name);
    for (size_t at = begin; at < end; at += piece.size()) {
      piece.resize(std::min(kPieceBytes, end - at));
      source.read(at, piece);
      if (format != selection.tensors.end() && begin > 0) {
        noise.resize(piece.size() / format->second.bytes);
        draw_normal(tensor_stream(stream, name), (at - begin) / format->second.bytes, noise);
        format->second.perturb(piece, noise, selection.sigma);
      }
      file.write(bytes_of(piece));
    }
  };
  copy(0, index.header_end, "");
  for (const auto& entry : index.entries) copy(entry.begin, entry.end, entry.name);
  file.finish();
}

void perturb(Stage& stage, const PerturbOptions& options) {
  constexpr int kMostMembers = 1000;
  if (options.checkpoint.empty() || options.out.empty())
    throw InputError("name a checkpoint, and a folder with --out; see dart-perturb --help");
  if (std::isnan(options.sigma) || options.sigma < 0 || options.sigma > 100)
    throw InputError("--sigma {}: give 0 to 100", options.sigma);
  if (options.members < 1 || options.members > kMostMembers || options.first < 0 ||
      options.first > kMostMembers * kMostMembers)
    throw InputError("--members {} --first {}: give 1 to {} members, from a number of 0 or more",
                     options.members, options.first, kMostMembers);
  stage.stand_alone();
  const fs::path checkpoint = resolved(options.checkpoint);
  const fs::path folder = resolved(options.out);
  const SafetensorsIndex index = SafetensorsIndex::parse(MappedFile(checkpoint).bytes(), checkpoint);
  const Selection selection = select_tensors(index, options);
  stage.write_in(folder);
  stage.workspace().hash(checkpoint);

  std::vector<Job> jobs;
  for (int member = options.first; member < options.first + options.members; ++member) {
    const std::string name = fmt::format("member-{:03}", member);
    const fs::path file = folder / (name + ".safetensors");
    if (file == checkpoint)
      throw InputError("--out {}: member {} would replace the checkpoint; name another folder", folder,
                       member);
    jobs.push_back({.name = name,
                    .inputs = {checkpoint},
                    .settings = {{"sigma", selection.sigma},
                                 {"seed", options.seed},
                                 {"patterns", options.patterns},
                                 {"exclusions", options.exclusions}},
                    .make = [&, member, file](Outputs& out) {
                      write_member(checkpoint, index, selection, member_stream(options.seed, member, 0),
                                   out.reserve(file));
                    }});
  }
  stage.run("members", std::move(jobs));
}

}  // namespace
}  // namespace dart

int main(int argc, char** argv) {
  dart::PerturbOptions options;
  return dart::run_stage(
      {.name = "perturb",
       .summary = "Writes members of any safetensors checkpoint, with each chosen weight w replaced by w (1 "
                  "+ sigma x Gaussian noise).",
       .example =
           "dart-perturb model.safetensors --out members --pattern 'encoder.*' --sigma 0.03 --members 10",
       .options = {{"checkpoint", &options.checkpoint, "The safetensors file, which is never changed"},
                   {"--out", &options.out, "The folder for member-000.safetensors and the rest"},
                   {"--sigma", &options.sigma, "The relative size of the noise"},
                   {"--pattern", &options.patterns,
                    "Tensors that take noise, by name, prefix or shell pattern (default: all)"},
                   {"--exclude", &options.exclusions,
                    "Tensors that take none. Integers, scalars and running statistics never do"},
                   {"--rescale", &options.rescale,
                    "Multiply sigma by the root of all tensors over the chosen ones"},
                   {"--members", &options.members, "How many"},
                   {"--first", &options.first, "The number of the first"},
                   {"--seed", &options.seed, "Decides the noise, with each member's number"}}},
      argc, argv, [&](dart::Stage& stage) { dart::perturb(stage, options); });
}

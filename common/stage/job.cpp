#include "common/stage/job.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <set>

#include "common/arrays/npy.h"
#include "common/core/log.h"
#include "common/core/seal.h"
#include "common/core/sha256.h"
#include "common/core/text.h"
#include "common/stage/ownership.h"

namespace dart {
namespace {

bool lists_files(const Json& list, const char* text_field) {
  return list.is_array() && std::ranges::all_of(list, [&](const Json& entry) {
           const auto is_text = [&](const char* key) {
             return entry.contains(key) && entry[key].is_string();
           };
           return is_text("path") && is_text(text_field);
         });
}

const Json& build_description() {
  static const Json kBuild{{"version", DART_VERSION},
                           {"compiler", __VERSION__},
                           {"executable_sha256", sha256_of_file("/proc/self/exe")}};
  return kBuild;
}

std::string host_name() {
  std::array<char, 256> name{};
  ::gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::string record_text(Json record) {
  record[kSealKey] = blank_seal();
  return sealed(json_text(record));
}

fs::path end_of_link(const fs::path& link, const fs::path& target) {
  return (link.parent_path() / target).lexically_normal();
}

/// No link is made to a file that has been pruned.
bool lacks_link(const fs::path& link, const fs::path& target) {
  std::error_code not_a_link;
  return fs::read_symlink(link, not_a_link) != target && fs::exists(end_of_link(link, target));
}

/// A hard link to a record, which outlives records/. It makes no job current, but tells which files are ours.
fs::path spare_of(Workspace& workspace, const fs::path& record) {
  return workspace.root() / "cache" / workspace.label(record);
}

void drop_spare(const fs::path& spare) {
  if (!read_record(spare).is_null()) fs::remove(spare);
}

void keep_spare(const fs::path& record, const fs::path& spare) {
  drop_spare(spare);
  std::error_code no_hard_links;
  fs::create_directories(spare.parent_path(), no_hard_links);
  fs::create_hard_link(record, spare, no_hard_links);
}

/// With only the files that are still as it says, since the others may be anyone's by now.
Json read_spare(Workspace& workspace, const fs::path& spare) {
  Json record = read_record(spare);
  if (record.is_null()) return record;
  const std::set<fs::path> ours(std::from_range, own_files(workspace, record));
  for (const char* kind : {"outputs", "links"}) {
    std::erase_if(record[kind].get_ref<Json::array_t&>(), [&](const Json& entry) {
      return !ours.contains(workspace.root() / entry["path"].get<std::string>());
    });
  }
  return record;
}

}  // namespace

Outputs::~Outputs() {
  std::error_code ignored;
  for (const auto& [path, hash] : hashes_) fs::remove(partial_path(path), ignored);
}

void Outputs::write_pieces(const fs::path& path, std::span<const std::string_view> pieces) {
  write_file(partial_path(path), pieces);
  hashes_[path] = sha256(pieces);
}

void Outputs::write(const fs::path& path, std::string_view bytes) { write_pieces(path, {&bytes, 1}); }

void Outputs::write_npy(const fs::path& path, const Array& array) {
  const std::string header = npy_header(array.shape);
  write_pieces(path, std::array<std::string_view, 2>{header, bytes_of(array.values)});
}

void Outputs::write_json(const fs::path& path, Json object) {
  object.emplace("format_version", kFormatVersion);
  write(path, json_text(object));
}

fs::path Outputs::reserve(const fs::path& path) {
  fs::create_directories(path.parent_path());
  hashes_[path] = "";
  return partial_path(path);
}

void Outputs::link(const fs::path& path, const fs::path& target) {
  links_[path] = target.lexically_relative(path.parent_path());
}

void Outputs::downloaded(const std::string& url, const std::string& etag, size_t bytes) {
  facts_["downloads"].push_back({{"url", url}, {"etag", etag}, {"bytes", bytes}});
}

bool is_record(const Json& record) {
  if (!record.is_object()) return false;
  for (const char* key : {"settings", "inputs", "outputs", "links", "algorithm_version"}) {
    if (!record.contains(key)) return false;
  }
  return record["settings"].is_object() && lists_files(record["inputs"], "sha256") &&
         lists_files(record["outputs"], "sha256") && lists_files(record["links"], "target") &&
         record["algorithm_version"].is_number();
}

Json read_record(const fs::path& file) {
  if (!fs::is_regular_file(file)) return nullptr;
  Json record = Json::parse(read_file(file), nullptr, false);
  return is_record(record) ? std::move(record) : Json();
}

std::string own_hash_fault(const Layout& layout, const fs::path& file) {
  if ((file.extension() != ".json" && file.extension() != ".safetensors") || !fs::is_regular_file(file))
    return "";
  const std::string name = file.stem();
  if (file == layout.study(name)) {
    const bool is_hash =
        name.size() == blank_seal().size() && name.find_first_not_of("0123456789abcdef") == std::string::npos;
    return !is_hash || sha256_of_file(file) == name ? "" : "its SHA-256 is not its name";
  }
  const MappedFile mapped(file);
  // A record that is cut short has lost its seal, which comes late in it.
  const bool is_ours = has_seal(mapped.bytes()) || mapped.bytes().starts_with("{\n \"algorithm_version\"");
  return !is_ours || is_sealed(mapped.bytes()) ? "" : "it does not match its own SHA-256";
}

void Ledger::store(const std::string& name, Json record) const {
  write_atomically(record_path(name), record_text(std::move(record)));
}

Json Ledger::record(const std::string& name) const { return read_record(record_path(name)); }

std::vector<std::string> Ledger::names(const std::string& subfolder) const {
  std::vector<std::string> found;
  std::error_code absent;
  for (const auto& entry : fs::directory_iterator(folder() / subfolder, absent)) {
    if (entry.path().extension() == ".json") found.push_back(subfolder / entry.path().stem());
  }
  std::ranges::sort(found);
  return found;
}

std::string Ledger::first_changed(const Json& files) const {
  for (const Json& file : files) {
    const auto path = file["path"].get<std::string>();
    const std::string hash = workspace_.hash(workspace_.root() / path);
    if (file["sha256"] != hash && !(hash.empty() && file.contains("pruned"))) return path;
  }
  return "";
}

std::string Ledger::damaged_output(const Json& record) const {
  if (std::string path = first_changed(record["outputs"]); !path.empty()) return path;
  for (const Json& link : record["links"]) {
    const auto path = link["path"].get<std::string>();
    std::error_code not_a_link;
    const fs::path place = workspace_.root() / path;
    const fs::path found = fs::read_symlink(place, not_a_link);
    const auto target = link["target"].get<std::string>();
    // A link goes when its file is pruned.
    if (found != target && (!found.empty() || fs::exists((place.parent_path() / target).lexically_normal())))
      return path;
  }
  return "";
}

std::string Ledger::input_hash(const fs::path& input) const {
  std::string hash = workspace_.hash(input);
  return hash.empty() ? workspace_.hash(require_artifact(workspace_.root(), input)) : hash;
}

std::string Ledger::why_stale(const Job& job) const {
  std::vector<std::string> hashes;
  hashes.reserve(job.inputs.size());
  for (const fs::path& input : job.inputs) hashes.push_back(input_hash(input));

  if (job.redo) return "asked for again";
  const Json old = record(job.name);
  if (old.is_null()) return "not made yet";
  if (old.contains("failure")) return "it failed last time";
  if (old["algorithm_version"] != version_) return "the stage's algorithm changed";
  if (old["settings"] != job.settings) {
    const auto pointer = Json::diff(old["settings"], job.settings).at(0).at("path").get<std::string>();
    const auto shown = [at = Json::json_pointer(pointer)](const Json& all) {
      return all.contains(at) ? excerpt(trim(json_text(all[at]))) : "nothing";
    };
    std::string key = pointer.substr(1);
    std::ranges::replace(key, '/', '.');
    if (key.ends_with(".-")) return fmt::format("the setting {} grew", key.substr(0, key.size() - 2));
    return fmt::format("the setting {} changed from {} to {}", key, shown(old["settings"]),
                       shown(job.settings));
  }
  // By content alone, so that moving the sources redoes nothing.
  if (old["inputs"].size() != hashes.size()) return "its list of inputs changed";
  for (size_t input = 0; input < hashes.size(); ++input) {
    if (old["inputs"][input]["sha256"] != hashes[input]) {
      return fmt::format("its input {} changed", workspace_.label(job.inputs[input]));
    }
  }
  const std::string damaged = damaged_output(old);
  return damaged.empty() ? "" : damaged + " is missing or changed";
}

void Ledger::clear_way(const Job& job, const Outputs& outputs) const {
  const fs::path file = record_path(job.name);
  const Json recorded = read_record(file);
  const Json pending = read_record(partial_path(file));
  const bool is_unreadable = recorded.is_null() && is_present(file);
  const bool is_lost =
      is_unreadable || (recorded.is_null() && pending.is_null() && is_present(partial_path(file)));
  const Json spare = is_present(file) ? Json() : read_spare(workspace_, spare_of(workspace_, file));
  Replacement replacement(workspace_, job.inputs, spare.is_null() ? recorded : spare, pending, is_lost);
  for (const auto& [path, hash] : outputs.hashes_) replacement.admit(path, hash);
  for (const auto& [path, target] : outputs.links_) {
    if (lacks_link(path, target)) {
      replacement.admit(path, is_present(path) ? workspace_.hash(end_of_link(path, target)) : "");
    } else {
      replacement.keep(path);
    }
  }
  // It goes last, since after a kill it is what shows that the job has run here.
  if (is_unreadable) replacement.admit_changed(file);
  replacement.clear();
}

/// The record is written first, under its hidden name, and takes its own last. After a kill between the two,
/// the job is not current, and the hidden record says which files are its own.
void Ledger::publish(const Job& job, const Outputs& outputs, Json made) const {
  for (const auto& [path, hash] : outputs.hashes_)
    made["outputs"].push_back({{"path", workspace_.label(path)}, {"sha256", hash}});
  for (const auto& [path, target] : outputs.links_)
    made["links"].push_back({{"path", workspace_.label(path)}, {"target", target}});
  const fs::path file = record_path(job.name);
  const std::string text = record_text(std::move(made));
  write_file(partial_path(file), std::array<std::string_view, 1>{text});
  for (const auto& [path, hash] : outputs.hashes_) {
    fs::rename(partial_path(path), path);
    workspace_.remember(path, hash);
  }
  for (const auto& [path, target] : outputs.links_) {
    if (!lacks_link(path, target)) continue;
    fs::create_directories(path.parent_path());
    fs::remove(path);
    fs::create_symlink(target, path);
  }
  fs::rename(partial_path(file), file);
  keep_spare(file, spare_of(workspace_, file));
}

void Ledger::make(const Job& job, int threads, const std::string& study) const {
  const NamedLock held = workspace_.lock(stage_ + "/" + job.name);
  if (why_stale(job).empty()) return;

  Json inputs = Json::array();
  for (const fs::path& input : job.inputs) {
    inputs.push_back({{"path", workspace_.label(input)}, {"sha256", input_hash(input)}});
  }
  const Stopwatch clock;
  Outputs outputs(threads);
  job.make(outputs);
  for (auto& [path, hash] : outputs.hashes_) {
    if (hash.empty()) hash = sha256_of_file(partial_path(path));
  }

  Json made = outputs.facts_;
  made.update({{"format_version", kFormatVersion},
               {"stage", stage_},
               {"job", job.name},
               {"algorithm_version", version_},
               {"settings", job.settings},
               {"outputs", Json::array()},
               {"links", Json::array()},
               {"build", build_description()},
               {"run",
                {{"host", host_name()},
                 {"finished", iso(now())},
                 {"seconds", clock.seconds()},
                 {"threads", threads}}}});
  made["inputs"] = std::move(inputs);
  if (!study.empty()) made["study"] = study;

  clear_way(job, outputs);
  publish(job, outputs, std::move(made));
  outputs.hashes_.clear();
  if (outputs.facts_.contains("failure")) throw Error("{}", outputs.facts_["failure"].get<std::string>());
}

void Ledger::follow_moved_sources(const Job& job, const std::function<std::string()>& study) const {
  if (std::ranges::none_of(job.inputs,
                           [&](const fs::path& input) { return workspace_.label(input).starts_with('/'); }))
    return;
  const auto is_at = [&](const fs::path& input, const Json& entry) {
    return entry["path"] == workspace_.label(input);
  };
  if (const Json old = record(job.name);
      old.is_null() || std::ranges::equal(job.inputs, old["inputs"], is_at))
    return;
  const std::string hash = study();
  const NamedLock held = workspace_.lock(stage_ + "/" + job.name);
  if (!why_stale(job).empty()) return;
  Json kept = record(job.name);
  for (size_t input = 0; input < job.inputs.size(); ++input)
    kept["inputs"][input]["path"] = workspace_.label(job.inputs[input]);
  if (!hash.empty()) kept["study"] = hash;
  store(job.name, kept);
}

void Ledger::mark_unfinished(const std::string& name) const {
  Json kept = record(name);
  if (kept.is_null()) return;
  kept["failure"] = "it was being redone, and has not finished";
  store(name, kept);
}

void Ledger::prune(const std::string& name, const fs::path& output) const {
  const NamedLock held = workspace_.lock(stage_ + "/" + name);
  Json kept = record(name);
  if (!std::ranges::contains(own_files(workspace_, kept), output)) return;
  for (Json& entry : kept["outputs"]) {
    if (entry["path"] == workspace_.label(output)) entry["pruned"] = true;
  }
  store(name, kept);
  fs::remove(output);
}

void Ledger::retire(const std::string& name) const {
  const NamedLock held = workspace_.lock(stage_ + "/" + name);
  for (const fs::path& file : {partial_path(record_path(name)), record_path(name)}) {
    const Json listed = read_record(file);
    if (listed.is_null()) continue;
    for (const fs::path& output : own_files(workspace_, listed)) fs::remove(output);
    fs::remove(file);
  }
  drop_spare(spare_of(workspace_, record_path(name)));
}

}  // namespace dart

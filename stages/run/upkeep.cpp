#include "stages/run/upkeep.h"

#include <set>

#include "common/core/text.h"
#include "common/stage/ownership.h"

namespace dart {
namespace {

/// Counts what is removed, or in a dry run what would be.
class Cleanup {
 public:
  explicit Cleanup(bool dry_run) : dry_run_(dry_run) {}

  /// `remove` removes the files.
  void add(const std::vector<fs::path>& files, const std::function<void()>& remove) {
    files_ += files.size();
    for (const fs::path& file : files) bytes_ += fs::is_symlink(file) ? 0 : fs::file_size(file);
    if (!dry_run_) remove();
  }

  void add(const fs::path& file) {
    add({file}, [&] { fs::remove(file); });
  }

  void report(std::string_view what) {
    if (files_ > 0)
      inform("{} {} in {} files: {}", dry_run_ ? "would free" : "freed",
             format_bytes(static_cast<double>(bytes_)), files_, what);
    any_ |= std::exchange(files_, 0) > 0;
    bytes_ = 0;
  }

  [[nodiscard]] bool any() const { return any_; }

 private:
  bool dry_run_;
  size_t files_ = 0;
  size_t bytes_ = 0;
  bool any_ = false;
};

/// Whether it is a link as dart-normalize makes them, from a split's folder to the sample of its name.
bool is_sample_link(const Layout& layout, const fs::path& file) {
  const fs::path folder = file.parent_path();
  return fs::is_symlink(file) && std::set<fs::path>{"train", "val", "test"}.contains(folder.filename()) &&
         fs::read_symlink(file) == (layout.samples().root / file.filename()).lexically_relative(folder);
}

void prune_checkpoints(Stage& stage, const Dag& dag, Cleanup& cleanup) {
  for (const MakeTarget& target : dag.plan()) {
    if (target.stage() != "train" || !target.why.empty()) continue;
    // Any other checkpoint is of a run, with other settings, that has not finished.
    const fs::path checkpoint = stage.layout().checkpoint(target.model());
    Json record = Ledger(stage.workspace(), "train", 0).record(target.model());
    if (fs::exists(checkpoint) && record["notes"]["checkpoint_sha256"] == stage.workspace().hash(checkpoint))
      cleanup.add(checkpoint);
  }
}

void prune_predictors(Stage& stage, Cleanup& cleanup) {
  const Layout layout = stage.layout();
  const Ledger samples(stage.workspace(), "regrid", 0);
  for (const std::string& name : samples.names("samples")) {
    for (const fs::path& file : own_files(stage.workspace(), samples.record(name))) {
      if (!file.native().ends_with("_predictor.npy")) continue;
      for (const char* split : {"train", "val", "test"}) {
        const fs::path link = layout.split().parent_path() / split / file.filename();
        if (is_sample_link(layout, link)) cleanup.add(link);
      }
      cleanup.add({file}, [&] { samples.prune(name, file); });
    }
  }
}

/// Their weights and calibrations stay, with the validation forecasts that those rest on: another
/// configuration may share the folder, and forecast with them.
void prune_dropped_models(Stage& stage, Cleanup& cleanup) {
  const auto retire = [&](const Ledger& ledger, const std::string& job) {
    const Json record = ledger.record(job);
    if (record.is_null()) return;
    std::vector<fs::path> files = own_files(stage.workspace(), record);
    files.push_back(ledger.record_path(job));
    cleanup.add(files, [&] { ledger.retire(job); });
  };
  const Ledger predictions(stage.workspace(), "predict", 0);
  std::error_code absent;
  for (const auto& entry : fs::directory_iterator(stage.layout().records() / "predict", absent)) {
    const std::string name = entry.path().filename();
    if (stage.study().models.contains(name)) continue;
    for (const std::string& job : predictions.names(name + "/test")) retire(predictions, job);
    retire(Ledger(stage.workspace(), "verify", 0), name);
  }
}

void prune_partial_files(const Layout& layout, Cleanup& cleanup) {
  // A young one may belong to a stage that was started by hand.
  const auto long_ago = fs::file_time_type::clock::now() - std::chrono::hours{1};
  for (const fs::path& file : files_under(layout.root)) {
    if (whole_path(file) == file || fs::is_symlink(file) || fs::last_write_time(file) >= long_ago) continue;
    // A killed job's hidden record is all that says which files are its own.
    if (!std::ranges::contains(file.lexically_relative(layout.root), "records")) cleanup.add(file);
  }
}

}  // namespace

void prune(Stage& stage, const Dag& dag) {
  Cleanup cleanup(stage.arguments().dry_run);
  prune_checkpoints(stage, dag, cleanup);
  cleanup.report("checkpoints of finished models");
  prune_predictors(stage, cleanup);
  cleanup.report(
      "predictors on the target grid, and their links; `dart-run regrid --force` writes them again");
  prune_dropped_models(stage, cleanup);
  cleanup.report("test results of models that have left the study");
  prune_partial_files(stage.layout(), cleanup);
  cleanup.report("what killed runs left");
  if (!cleanup.any()) inform("there is nothing to free");
}

void rehash(Stage& stage) {
  const Layout layout = stage.layout();
  Workspace& workspace = stage.workspace();
  workspace.forget_hashes();
  fs::remove(layout.root / "cache/current");
  for (const fs::path& file : files_under(layout.records())) {
    if (own_hash_fault(layout, file).empty()) continue;
    // An empty hidden record tells the job that it has run here, so that it may replace its outputs.
    if (file != layout.study(file.stem())) write_file(partial_path(file), {});
    set_aside(workspace, file);
  }
  for (const auto& [name, model] : stage.study().models) {
    if (!own_hash_fault(layout, layout.checkpoint(name)).empty())
      set_aside(workspace, layout.checkpoint(name));
  }

  Cleanup cleanup(false);
  std::set<std::string> links;
  Json record = Ledger(workspace, "normalize", 0).record("split");
  for (const Json& link : record["links"]) links.insert(link["path"].get<std::string>());
  for (const fs::path& file : files_under(layout.split().parent_path())) {
    if (is_sample_link(layout, file) && !links.contains(workspace.label(file))) cleanup.add(file);
  }
  cleanup.report("links that are not in the split");
}

}  // namespace dart

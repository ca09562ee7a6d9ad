#include "stages/run/upkeep.h"

#include <set>

#include "common/core/text.h"

namespace dart {
namespace {

/// Removes files, or only counts them in a dry run.
class Broom {
 public:
  explicit Broom(bool dry_run) : dry_run_(dry_run) {}

  void take(const fs::path& file, const std::function<void()>& remove = {}) {
    if (!fs::is_symlink(file) && !fs::exists(file)) return;
    ++files_;
    bytes_ += fs::is_symlink(file) ? 0 : fs::file_size(file);
    if (dry_run_) return;
    if (remove) remove();
    fs::remove(file);
  }

  void tell(std::string_view what) {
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

/// Their weights and calibrations stay, with the validation forecasts that those rest on: another
/// configuration may share the folder, and forecast with them.
void prune_dropped_models(Stage& stage, Broom& broom) {
  const Layout layout = stage.layout();
  std::error_code absent;
  for (const auto& entry : fs::directory_iterator(layout.records() / "predict", absent)) {
    const std::string name = entry.path().filename();
    if (stage.study().models.contains(name)) continue;
    for (const fs::path& folder :
         {layout.prediction(name, "test", {}).parent_path(), layout.extreme_part(name, {}).parent_path(),
          layout.scores(name), entry.path() / "test"}) {
      for (const fs::path& file : files_under(folder)) broom.take(file);
    }
    broom.take(layout.records() / "verify" / (name + ".json"));
  }
}

}  // namespace

void prune(Stage& stage, const Dag& dag) {
  const Layout layout = stage.layout();
  Broom broom(stage.arguments().dry_run);
  for (const MakeTarget& target : dag.plan()) {
    if (target.stage() != "train" || !target.why.empty()) continue;
    // Any other checkpoint is of a run, with other settings, that has not finished.
    const fs::path checkpoint = layout.checkpoint(target.model());
    Json record = Ledger(stage.workspace(), "train", 0).record(target.model());
    if (record["notes"]["checkpoint_sha256"] == stage.workspace().hash(checkpoint)) broom.take(checkpoint);
  }
  broom.tell("checkpoints of finished models");

  const Ledger samples(stage.workspace(), "regrid", 0);
  for (const std::string& name : samples.names("samples")) {
    const fs::path predictor = layout.samples().predictor(parse_time(fs::path(name).filename().string()));
    for (const char* split : {"train", "val", "test"})
      broom.take(layout.split().parent_path() / split / predictor.filename());
    broom.take(predictor, [&] { samples.prune(name, predictor); });
  }
  broom.tell("predictors on the target grid, and their links; `dart-run regrid --force` writes them again");

  prune_dropped_models(stage, broom);
  broom.tell("test results of models that have left the study");

  // A young one may belong to a stage that was started by hand.
  const auto long_ago = fs::file_time_type::clock::now() - std::chrono::hours{1};
  for (const fs::path& file : files_under(layout.root)) {
    if (file.filename().string().starts_with('.') && file.extension() == ".partial" &&
        fs::last_write_time(file) < long_ago)
      broom.take(file);
  }
  broom.tell("what killed runs left");
  if (!broom.any()) inform("there is nothing to free");
}

void rehash(Stage& stage) {
  const Layout layout = stage.layout();
  stage.workspace().forget_hashes();
  fs::remove(layout.root / "cache/current");
  Broom broom(false);
  for (const fs::path& folder : {layout.records(), layout.checkpoints()}) {
    for (const fs::path& file : files_under(folder)) {
      if (!own_hash_fault(layout, file).empty()) broom.take(file);
    }
  }
  broom.tell("damaged records and checkpoints");

  std::set<std::string> links;
  Json record = Ledger(stage.workspace(), "normalize", 0).record("split");
  for (const Json& link : record["links"]) links.insert(link["path"].get<std::string>());
  for (const fs::path& file : files_under(layout.split().parent_path())) {
    if (fs::is_symlink(file) && !links.contains(stage.workspace().label(file))) broom.take(file);
  }
  broom.tell("links that are not in the split");
}

}  // namespace dart

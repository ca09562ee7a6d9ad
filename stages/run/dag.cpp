#include "stages/run/dag.h"

#include "common/core/parallel.h"
#include "common/core/process.h"
#include "common/core/text.h"

namespace dart {
namespace {

using Variables = std::map<std::string, std::string>;

std::string spaced(const std::vector<std::string>& words) { return fmt::format("{}", fmt::join(words, " ")); }

std::vector<std::string> lines_of(const std::string& text) {
  const auto lines = split(text, "\n");
  return {lines.begin(), lines.end() - 1};  // what follows the last line end is not whole yet
}

std::vector<Outcome> outcomes_in(const Mailbox& mailbox) {
  std::vector<Outcome> outcomes;
  for (const std::string& line : lines_of(mailbox.read())) outcomes.push_back(Json::parse(line));
  return outcomes;
}

int worst_status(const Mailbox& mailbox) {
  int worst = 0;
  for (const Outcome& outcome : outcomes_in(mailbox)) worst = worse_status(worst, outcome.status);
  return worst;
}

Child start_make(const std::vector<std::string>& arguments, Variables variables,
                 const Mailbox* complaints = nullptr) {
  std::vector<std::string> words{"make", "--file", share_folder() / "Makefile.pipeline"};
  words.insert(words.end(), arguments.begin(), arguments.end());
  // An outer make's options, such as -n or its job server, are not meant for this one.
  variables.insert({{"DART_BIN", bin_folder()}, {"MAKEFLAGS", ""}, {"MAKELEVEL", "0"}, {"MAKEFILES", ""}});
  return Child({words, variables, complaints, true});
}

int run_make(const std::string& goal, int jobs, Variables variables) {
  const Mailbox outcomes;
  variables["DART_OUTCOMES"] = outcomes.path();
  const Mailbox complaints;
  Child make = start_make({"--keep-going", fmt::format("--jobs={}", jobs), goal}, variables, &complaints);
  std::optional<int> ending;
  size_t heard = 0;
  for (bool told_to_stop = false; !(ending = make.poll()); pause(0.01)) {
    // Or a wrong key would show only after hours of other downloads. Make passes the signal on.
    if (const size_t size = fs::file_size(outcomes.path()); std::exchange(heard, size) == size) continue;
    if (told_to_stop || worst_status(outcomes) != kExitBadInput) continue;
    make.terminate();
    told_to_stop = true;
  }
  const int worst = worst_status(outcomes);
  // A stage that fails says why. Make's words are needed only for one that crashed, or was killed.
  const std::vector<Outcome> told = outcomes_in(outcomes);
  for (const std::string& line : lines_of(complaints.read())) {
    const auto is_about = [&](const Outcome& outcome) { return line.contains(" " + outcome.target + "]"); };
    if ((worst == 0 && ending != 0) ||
        (worst != kExitBadInput && line.contains("***") && std::ranges::none_of(told, is_about)))
      log_line(Severity::kError, line);
  }
  return worst == 0 && ending != 0 ? kExitFailure : worst;
}

void check_goal(const std::string& goal, const std::vector<std::string>& models, const Study& study) {
  std::vector<std::string> stages = stages_with(&StageFolder::in_study);
  const std::string unused = study.observes() ? "himawari" : "observe";
  if (goal == unused) {
    throw InputError("the study has {} `observations`, so its scenes come from `dart-run {}`",
                     study.observes() ? "the section" : "no section", scene_maker_of(study));
  }
  std::erase(stages, unused);
  std::vector<std::string> goals{"forecast", "hindcast", "nwp.predict", "fetch", "status", "prune", "init"};
  for (const std::string& stage : stages) {
    goals.push_back(stage);
    for (const std::string& model : models) {
      if (find_stage(stage)->serves(study.models.at(model).maker()))
        goals.push_back(fmt::format("{}-{}", stage, model));
    }
  }
  if (std::ranges::count(goals, goal) > 0) return;
  const std::string nearest = nearest_name(goal, goals);
  std::string hint =
      edit_distance(goal, nearest) <= 2 ? "did you mean '" + nearest + "'?" : "see dart-run --help.";
  if (fs::exists(bin_folder() / ("dart-" + goal))) hint = "that is the program dart-" + goal + ".";
  if (fs::is_regular_file(goal)) hint = "name a study's settings with --config.";
  throw InputError("there is no target '{}'; {} The stages are {}", excerpt(goal), hint,
                   fmt::join(stages, ", "));
}

/// These are for the goal alone: the stages before it are just brought up to date.
std::vector<std::string> goal_flags(const Arguments& arguments, const std::string& goal) {
  std::vector<std::string> flags;
  flags.reserve(arguments.only.size());
  for (const Time time : arguments.only) flags.push_back("--only=" + iso(time));
  if (arguments.shard.count > 1)
    flags.push_back(fmt::format("--shard={}/{}", arguments.shard.index, arguments.shard.count));
  const StageFolder* stage = find_stage(goal.substr(0, goal.find('-')));
  if (!flags.empty() && goal != "fetch" && (stage == nullptr || !stage->per_item)) {
    throw InputError("--only and --shard need a target that works item by item: {}",
                     fmt::join(stages_with(&StageFolder::per_item), ", "));
  }
  if (arguments.force) flags.emplace_back("--force");
  return flags;
}

std::string why_due(const MakeTarget& target, const std::vector<MakeTarget>& earlier) {
  const Outcome& outcome = target.outcome;
  if (outcome.stale > 0) return outcome.reason;
  for (const MakeTarget& before : earlier) {
    if (!before.why.empty() && std::ranges::count(target.after, before.name) > 0)
      return "waits for " + before.name;
  }
  if (outcome.target.empty()) return fmt::format("dart-{} did not answer", target.stage());
  return outcome.waits ? "not made yet" : outcome.error;
}

}  // namespace

std::string makers_of(const Study& study) {
  std::vector<std::string> words;
  words.reserve(study.models.size());
  for (const auto& [name, settings] : study.models)
    words.push_back(fmt::format("{}:{}:{}", name, settings.maker(), fmt::join(settings.from, ":")));
  return spaced(words);
}

std::string scene_maker_of(const Study& study) { return study.observes() ? "observe" : "himawari"; }

Dag::Dag(Stage& stage, const std::string& goal, bool refresh, std::string run)
    : arguments_(stage.arguments()),
      models_(stage.models()),
      makers_(makers_of(stage.study())),
      scene_maker_(scene_maker_of(stage.study())),
      whole_(goal.empty() || goal == "all"),
      goal_(whole_ ? "report" : goal),
      refresh_(refresh),
      run_(std::move(run)),
      hindcasts_(stage.layout().hindcasts()) {
  check_goal(goal_, models_, stage.study());
  goal_flags_ = goal_flags(arguments_, goal_);
}

Variables Dag::variables(bool dry_run) const {
  const std::string flags = fmt::format("--threads={}{}{} ", arguments_.threads,
                                        arguments_.quiet ? " --quiet" : "", dry_run ? " --dry-run" : "");
  return {{"DART_CONFIG", fs::absolute(arguments_.config.empty() ? "pipeline.yaml" : arguments_.config)},
          {"DART_SET", fmt::format("{}", fmt::join(arguments_.overrides, "\n"))},
          {"DART_MODELS", spaced(models_)},
          {"DART_MAKERS", makers_},
          {"DART_SCENE_MAKER", scene_maker_},
          {"DART_RUN", run_},
          {"DART_HINDCASTS", hindcasts_},
          {"DART_FLAGS", flags + (whole_ ? spaced(goal_flags_) : "")},
          {"DART_FETCH_FLAGS", refresh_ ? "--refresh" : ""},
          {"DART_TARGET_FLAGS", whole_ ? "" : spaced(goal_flags_)}};
}

int Dag::run() const {
  // Two at least, so that the downloads overlap.
  return run_make(goal_, arguments_.dry_run ? 1 : std::max(arguments_.threads, 2),
                  variables(arguments_.dry_run));
}

int Dag::move_to_scratch(const fs::path& workdir) {
  arguments_.overrides.push_back("workdir=" + workdir.string());
  return run_make("catalog", 1, variables(false));
}

std::vector<MakeTarget> Dag::targets() const {
  const Mailbox graph;
  Variables all = variables(true);
  all["DART_GRAPH"] = graph.path();
  if (start_make({goal_}, all).wait() != 0) throw Error("cannot read the DAG; is GNU make on the PATH?");
  std::vector<MakeTarget> targets;
  for (const std::string& line : lines_of(graph.read())) {
    const auto names = split(line, " ");
    targets.push_back({std::string(names[0]), {names.begin() + 1, names.end()}, {}, ""});
  }
  return targets;
}

std::vector<MakeTarget> Dag::plan(const std::set<std::string>& unsettled) const {
  std::vector<MakeTarget> asked = targets();
  // One process for all models of a stage, since loading LibTorch takes longer than a model's answer.
  std::vector<Command> commands;
  std::map<std::pair<std::string, std::vector<std::string>>, size_t> places;
  const Mailbox outcomes;
  const Mailbox unwanted_log;
  for (const MakeTarget& target : asked) {
    const auto [place, is_new] = places.try_emplace({target.stage(), flags_of(target)}, commands.size());
    if (is_new) {
      Command& command = commands.emplace_back(Command{flags_of(target), variables(true), &unwanted_log});
      command.words.insert(command.words.begin(), {bin_folder() / ("dart-" + target.stage()), "--dry-run",
                                                   fmt::format("--threads={}", arguments_.threads)});
      command.variables.insert({{"DART_OUTCOMES", outcomes.path()},
                                {"DART_TARGET", target.stage()},
                                {"DART_EACH_MODEL", target.model().empty() ? "" : "1"},
                                {"DART_SAVE_HASHES", arguments_.dry_run ? "" : "1"}});
    }
    if (!target.model().empty()) commands[place->second].words.push_back("--model=" + target.model());
  }
  parallel_for(commands.size(), arguments_.threads, [&](size_t index) { Child(commands[index]).wait(); });
  std::map<std::string, Outcome> by_target;
  for (const Outcome& outcome : outcomes_in(outcomes)) by_target[outcome.target] = outcome;
  std::vector<MakeTarget> planned;
  for (MakeTarget& target : asked) {
    target.outcome = by_target[target.name];
    target.why = why_due(target, planned);
    if (target.why.empty() && unsettled.contains(target.name)) target.why = "a queued job may change it";
    planned.push_back(std::move(target));
  }
  return planned;
}

std::vector<std::string> Dag::flags_of(const MakeTarget& target) const {
  const bool fetches = std::ranges::count(stages_with(&StageFolder::downloads), target.name) > 0;
  const bool is_goal = whole_ || goal_ == target.name || goal_ == target.stage() ||
                       (goal_ == "train" && target.stage() == "baseline") ||
                       (goal_ == "fetch" && (fetches || target.name == scene_maker_));
  std::vector<std::string> flags = is_goal ? goal_flags_ : std::vector<std::string>{};
  if (refresh_ && fetches) flags.emplace_back("--refresh");
  return flags;
}

}  // namespace dart

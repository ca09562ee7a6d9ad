#include <catch2/catch_test_macros.hpp>
#include <csignal>

#include "common/core/log.h"
#include "common/core/parallel.h"
#include "common/core/random.h"
#include "common/stage/layout.h"
#include "tests/support/sandbox.h"

namespace dart::test {
namespace {

struct WithCleanRun : Sandbox {
  std::map<std::string, std::string> clean;

  WithCleanRun() {
    synthesize(20, "2019-12-09");
    variables["DART_SET"] = "models.tiny.epochs=6";
    must({"dart-run", "--threads", "2", "--set", "workdir=clean"});
    clean = artifacts("clean");
  }

  /// A file that has its name must be whole.
  void check_whole() {
    for (const auto& [name, hash] : artifacts()) {
      INFO(name);
      if (!name.ends_with(".partial")) REQUIRE(clean.at(name) == hash);
    }
  }

  void check_same_and_tidy() {
    CHECK(artifacts() == clean);
    CHECK(run({"find", "work", "-name", ".*"}).log.empty());
    CHECK(run({"dart-audit"}) == 0);
  }
};

}  // namespace

TEST_CASE_METHOD(WithCleanRun,
                 "100 kills at random moments, each followed by a rerun, end in a clean run's bytes") {
  fs::copy(*this / "clean", *this / "work", fs::copy_options::recursive | fs::copy_options::copy_symlinks);
  std::map<std::string_view, double> seconds;
  for (int kills = 0, round = 0; kills < 100; ++round) {
    const StageFolder& stage = kStages.at(round % kStages.size());
    if (!has("clean/records" / fs::path(stage.stage))) continue;
    const Words command{fmt::format("dart-{}", stage.stage), "--threads", "2"};
    for (const fs::path& folder :
         {fs::path(stage.folder), "records" / fs::path(stage.stage), fs::path("checkpoints")})
      fs::remove_all(*this / "work" / folder);
    const Stopwatch clock;
    const Process process = start(command);
    if (seconds.contains(stage.stage)) {
      // Towards the end, since a stage writes nothing while it starts.
      pause(seconds[stage.stage] * std::sqrt(uniform_draw(round)));
      ::kill(process.id, SIGKILL);
    }
    kills += process.wait() == 128 + SIGKILL ? 1 : 0;
    seconds.try_emplace(stage.stage, clock.seconds());
    check_whole();
    must(command);
    INFO(stage.stage << " in round " << round);
    REQUIRE(artifacts() == clean);
    REQUIRE(run({"find", "work", "-name", ".*"}).log.empty());
  }
  check_same_and_tidy();
}

TEST_CASE_METHOD(WithCleanRun, "A dart-run that is killed with all its stages can be started again at once") {
  for (int round = 1; round <= 6; ++round) {
    const Process process = start({"dart-run", "--threads", "2"});
    pause(0.4 * uniform_draw(round) + 0.05 * round);
    ::kill(-process.id, SIGKILL);
    CHECK_FALSE(process.wait().says("another dart-run"));
    if (has("work")) check_whole();
  }
  must({"dart-run", "--threads", "2"});
  check_same_and_tidy();
}

TEST_CASE_METHOD(Sandbox, "dart-run tells of a stage that crashed, and lets one that failed speak alone") {
  write("times.txt", "soon");
  write("pipeline.yaml", "catalog: {times: times.txt}");
  const Result failed = run({"dart-run", "catalog"});
  CHECK(failed == Refusal{{"times.txt"}});
  CHECK_FALSE(failed.says("make"));

  write("copy/bin/dart-catalog", "#!/bin/sh\nkill -KILL $$\n");
  fs::permissions(*this / "copy/bin/dart-catalog", fs::perms::owner_all);
  fs::copy(DART_BIN_DIR "/dart-run", *this / "copy/bin");
  fs::create_directory_symlink(DART_BIN_DIR "/../share", *this / "copy/share");
  CHECK(run({"copy/bin/dart-run", "catalog"}) == Refusal{{"catalog] Killed"}, 1});
}

TEST_CASE_METHOD(WithCleanRun, "Writers that race in one folder do not corrupt it") {
  variables["DART_TAKE_TURNS"] = "1";
  for (const StageFolder& stage : kStages) {
    if (!has("clean/records" / fs::path(stage.stage))) continue;
    const Words command{fmt::format("dart-{}", stage.stage), "--threads", "2"};
    for (const Process& process : {start(command), start(command), start(command)})
      CHECK(process.wait() == 0);
  }
  check_same_and_tidy();
}

TEST_CASE_METHOD(WithCleanRun, "A disk that fills, at any stage, loses nothing") {
  if (run({"unshare", "--map-root-user", "--mount", "mount", "-t", "tmpfs", "none", "clean"}) != 0)
    SKIP("cannot mount a small disk");
  // The disk grows until the run fits. Each failure must name its cause.
  write("fill.sh", R"(set -e
mkdir small
mount -t tmpfs -o size=8k none small
for size in $(seq 16 64 4000); do
  mount -o "remount,size=${size}k" small
  if dart-run --threads 2 --set workdir=small > run.log 2>&1; then cp -a small work; exit 0; fi
  grep -q "No space left" run.log || { cat run.log; exit 1; }
  echo full
done
exit 1
)");
  const Result result = run({"unshare", "--map-root-user", "--mount", "sh", "fill.sh"});
  REQUIRE(result == 0);
  CHECK(std::ranges::count(result.log, '\n') > 10);
  check_same_and_tidy();
}

}  // namespace dart::test

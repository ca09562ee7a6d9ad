#include <unistd.h>

#include <catch2/catch_test_macros.hpp>
#include <csignal>

#include "common/core/log.h"
#include "common/core/parallel.h"
#include "common/core/text.h"
#include "tests/support/loopback_server.h"
#include "tests/support/sandbox.h"

namespace dart::test {
namespace {

void wait_until(const std::function<bool()>& done) {
  for (const Stopwatch clock; !done(); pause(0.1)) {
    if (clock.seconds() > 150) FAIL("waited in vain");
  }
}

/// A real one-node cluster in a network of its own.
class WithSlurm : public Sandbox {
 public:
  WithSlurm() {
    variables["PATH"] += ":/usr/sbin:/sbin";
    if (::getuid() != 0 ||
        run({"sh", "-c", "command -v slurmctld && command -v ip && unshare --net true"}) != 0) {
      SKIP("needs Slurm, ip, and root's right to unshare the network");
    }
    variables["SLURM_CONF"] = state_.path() / "slurm.conf";
    cluster_ = start({"unshare", "--net", DART_SOURCE_DIR "/tests/support/one-node-slurm.sh", state_.path()});
    wait_until([&] { return fs::exists(state_.path() / "slurmd.pid") && inside({"sinfo"}).says("idle"); });
  }
  WithSlurm(const WithSlurm&) = delete;
  WithSlurm& operator=(const WithSlurm&) = delete;
  ~WithSlurm() {
    ::kill(cluster_.id, SIGTERM);
    UNSCOPED_INFO(cluster_.wait());
  }

  Result inside(Words command) {
    command.insert(command.begin(), {"nsenter", "--net", "--target", std::to_string(cluster_.id)});
    return run(command);
  }

  void drain() {
    wait_until([&] { return inside({"squeue", "--noheader"}).log.empty(); });
  }

  /// The id of a stage's job in a submission.
  [[nodiscard]] std::string job_of(const std::string& submission, const std::string& stage) const {
    const std::string jobs = read("work/slurm/" + submission + "/jobs.txt");
    const auto words = split(jobs, " \n");
    return std::string(*std::next(std::ranges::find(words, stage)));
  }

 private:
  TemporaryFolder state_;
  Process cluster_{};
};

}  // namespace

TEST_CASE_METHOD(WithSlurm,
                 "On a real Slurm, a killed task is resubmitted, and the bytes are those of a local run") {
  synthesize();
  variables["DART_SET"] = "models.other={grid: coarse, width: 2, epochs: 1}";
  must({"dart-run", "--threads", "1", "--set", "workdir=local"});
  write("site.yaml", R"(shards: 2
stages:
  regrid:
    shards: 3
    setup: ['if [ $SLURM_ARRAY_TASK_ID = 1 ] && mkdir "$HOME/stuck"; then sleep 600; fi']
)");
  const Words submit{"dart-run", "--slurm", "--site", "site.yaml"};
  REQUIRE(inside(submit) == 0);
  CHECK(inside(submit) == Refusal{{"already submitted"}, 0});
  const std::string study = read("pipeline.yaml");
  write("pipeline.yaml", "an edit: that queued jobs must not see");

  wait_until([&] {
    return has("stuck") && inside({"squeue", "--noheader", "--name=dart-regrid", "--format=%K"}).log == "1\n";
  });
  REQUIRE(inside({"scancel", job_of("001", "regrid") + "_1"}) == 0);
  drain();
  write("pipeline.yaml", study);
  CHECK_FALSE(has("work/slurm/001/normalize.log"));
  CHECK(inside({"dart-run", "status"}) == Refusal{{"failed", "slurm/001/regrid-1.log"}, 0});

  REQUIRE(inside(submit) == 0);
  CHECK(read("work/slurm/002/jobs.txt").starts_with("regrid"));
  drain();
  CHECK(read("work/slurm/002/regrid-0.log").contains("current"));
  CHECK(artifacts() == artifacts("local"));
  CHECK(inside(submit) == Refusal{{"nothing is submitted"}, 0});
  CHECK(run({"dart-audit"}) == 0);
}

TEST_CASE_METHOD(WithSlurm,
                 "On a real Slurm, training that is warned saves a checkpoint and is queued again") {
  synthesize();
  variables["DART_SET"] = "models.tiny.epochs=150\nmodels.tiny.patience=150";
  must({"dart-run", "train", "--threads", "1", "--set", "workdir=local"});
  must({"dart-run", "normalize"});
  REQUIRE(inside({"dart-run", "train", "--slurm", "--force"}) == 0);
  const auto logged = [&](const char* text) {
    return has("work/slurm/001/train-0.log") && read("work/slurm/001/train-0.log").contains(text);
  };
  wait_until([&] { return logged("epoch 2,"); });
  REQUIRE(inside({"scancel", "--batch", "--signal=USR1", job_of("001", "train") + "_0"}) == 0);
  drain();
  CHECK(logged("resuming from the checkpoint"));
  CHECK(artifacts() == artifacts("local"));
}

TEST_CASE_METHOD(WithSlurm, "On a real Slurm, a refused job leaves nothing queued") {
  synthesize();
  write("site.yaml", "options: --hold\nstages: {train: {partition: absent}}");
  CHECK(inside({"dart-run", "--slurm", "--site", "site.yaml"}) ==
        Refusal{{"invalid partition", "nothing is queued"}});
  CHECK(inside({"squeue", "--noheader"}).log.empty());
}

TEST_CASE_METHOD(WithSlurm, "On a real Slurm, other work queues behind jobs that would change its inputs") {
  synthesize();
  must({"dart-run"});
  write("site.yaml", "options: --hold");
  variables["DART_SITE"] = "site.yaml";
  REQUIRE(inside({"dart-run", "--slurm", "--set", "models.tiny.beta=5"}) == 0);
  CHECK(inside({"dart-run", "status"}).says("queued"));
  REQUIRE(inside({"dart-run", "--slurm", "--set", "verify.headline=230"}) == 0);
  CHECK(read("work/slurm/002/submit.sh").contains("submit train --dependency=afterany:"));
  REQUIRE(inside({"dart-run", "--slurm", "--set", "verify.headline=230", "--force"}) == 0);
  CHECK(has("work/slurm/003/jobs.txt"));
}

TEST_CASE_METHOD(Sandbox,
                 "A dry run writes sbatch scripts with the site's resources and the limit on downloads") {
  const LoopbackServer unused([](const Request&) { return Response{500, ""}; });
  write("pipeline.yaml", fmt::format("era5: {{url: '{0}'}}\nhimawari: {{url: "
                                     "'{0}'}}\nmodels: {{a: {{}}, b: {{}}}}",
                                     unused.url()));
  fs::copy_file(DART_SOURCE_DIR "/docs/site.yaml", *this / "site.yaml");
  must({"dart-run", "--slurm", "--dry-run", "--site", "site.yaml"});
  const auto holds = [&](const std::string& file, const Words& words) {
    CHECK(Result{0, read("work/slurm/001/" + file)} == Refusal{words, 0});
  };
  holds("himawari.sbatch", {"--array=0-7%4", "himawari.parallel_requests=1", "--partition=transfer"});
  CHECK_FALSE(read("work/slurm/001/era5.sbatch").contains("--array"));
  holds("train.sbatch",
        {"--array=0,1", "--gres=gpu:1", "module load cuda", "device=cuda", "--signal=B:USR1@"});
  holds("submit.sh", {"afterok:$era5:$himawari", "aftercorr:$train", "afterok:$verify"});
  CHECK_FALSE(has("work/slurm/001/jobs.txt"));
  CHECK(unused.requests().empty());
  write("site.yaml", "stages: {trian: {gpus: 1}}");
  CHECK(run({"dart-run", "--slurm", "--dry-run", "--site", "site.yaml"}) ==
        Refusal{{"site.yaml", "did you mean 'train'"}});
}

TEST_CASE_METHOD(WithSlurm, "A forecast is one Slurm job") {
  synthesize();
  variables["DART_SET"] = "forecast.source=files\nforecast.path=archive/nwp\nforecast.gate=no";
  must({"dart-run", "calibrate"});
  REQUIRE(inside({"dart-run", "forecast", "--slurm"}) == 0);
  drain();
  CHECK(read("work/slurm/001/run.log").contains("The forecast is"));
  CHECK(inside({"dart-run", "status"}) == 0);
}

}  // namespace dart::test

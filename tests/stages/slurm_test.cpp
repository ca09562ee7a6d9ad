#include <unistd.h>

#include <catch2/catch_test_macros.hpp>
#include <csignal>

#include "common/core/log.h"
#include "common/core/parallel.h"
#include "common/core/text.h"
#include "common/core/time.h"
#include "tests/support/s3_server.h"
#include "tests/support/sandbox.h"
#include "tests/support/small_hsd.h"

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

/// Shell scripts in place of Slurm's commands, for what one node cannot show. Each notes its call.
struct WithStandIns : Sandbox {
  WithStandIns() {
    variables["PATH"] = (*this / "stand-ins").string() + ":" + variables["PATH"];
    for (const char* name : {"sbatch", "squeue", "scancel", "scontrol"}) stand_in(name, "");
    write("calls", "");
  }

  void stand_in(const std::string& name, const std::string& body) {
    write("stand-ins/" + name, fmt::format(R"sh(#!/bin/sh
echo {} "$@" $(env | grep -E '^(SBATCH_|SQUEUE_|SCANCEL_|SLURM_CLUSTERS)' | sort) >> "$HOME/calls"
{}
)sh",
                                           name, body));
    fs::permissions(*this / "stand-ins" / name, fs::perms::owner_all);
  }

  /// Those since the last time.
  std::string calls() {
    std::string text = read("calls");
    write("calls", "");
    return text;
  }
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
  variables["SCANCEL_NAME"] = "other";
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
        {"--array=0,1", "--gres=gpu:1", "module load cuda", "device=cuda", "--signal=B:USR1@120"});
  holds("submit.sh", {"afterok:$era5:$himawari", "aftercorr:$train", "afterok:$verify"});
  CHECK_FALSE(has("work/slurm/001/jobs.txt"));
  CHECK(unused.requests().empty());
  write("site.yaml", "stages: {trian: {gpus: 1}}");
  CHECK(run({"dart-run", "--slurm", "--dry-run", "--site", "site.yaml"}) ==
        Refusal{{"site.yaml", "did you mean 'train'"}});
  for (const auto& [profile, fault] :
       std::map<std::string, std::string>{{"# nothing", "empty"},
                                          {"options: -J mine", "--job-name"},
                                          {"options: --export=ALL,CDSAPI_KEY=abc", "setup"}}) {
    write("site.yaml", profile);
    CHECK(run({"dart-run", "--slurm", "--dry-run", "--site", "site.yaml"}) == Refusal{{"site.yaml", fault}});
  }
  for (const char* profile : {"{}", "time: '00:04:00'"}) {
    write("site.yaml", profile);
    must({"dart-run", "--slurm", "--dry-run", "--site", "site.yaml"});
  }
  CHECK(read("work/slurm/003/train.sbatch").contains("--signal=B:USR1@60\n"));
}

TEST_CASE_METHOD(WithSlurm, "On a real Slurm, the profile beats the environment, in a folder of any name") {
  const std::string folder = R"(a\b [1] 5%j #x "q")";
  write(folder + "/times.txt", "2020-01-01");
  write(folder + "/pipeline.yaml", "catalog: {times: times.txt}");
  write("site.yaml", "partition: batch\ntime: 10\noptions: [--begin=now+1hour, '-A mine']");
  variables.insert({{"SBATCH_PARTITION", "absent"},
                    {"SBATCH_TIMELIMIT", "1"},
                    {"SBATCH_ACCOUNT", "theirs"},
                    {"SBATCH_JOB_NAME", "other"},
                    {"SBATCH_ARRAY_INX", "0-3"},
                    {"SBATCH_OUTPUT", "/dev/null"},
                    {"SBATCH_WAIT", "1"},
                    {"SBATCH_GRES", "gpu:4"},
                    {"SQUEUE_STATES", "COMPLETED"}});
  const Words submit{
      "dart-run", "catalog", "--slurm", "--site", "site.yaml", "--config", folder + "/pipeline.yaml"};
  REQUIRE(inside(submit) == 0);
  CHECK(inside(submit) == Refusal{{"already submitted"}, 0});
  variables.erase("SQUEUE_STATES");
  CHECK(inside({"squeue", "--noheader", "--format=%i %j %P %l %a"}).log ==
        "1 dart-catalog batch 10:00 mine\n");
  REQUIRE(inside({"scontrol", "update", "JobId=1", "StartTime=now"}) == 0);
  drain();
  CHECK(read(folder + "/work/slurm/001/catalog.log").contains("This task has finished"));
  CHECK(has(folder + "/work/events/events.txt"));

  write(folder + "/images/HS_H08_20200101_0000_B08_FLDK_R20_S0101.DAT",
        small_hsd(parse_time("2020-01-01"), [](int, int) { return 1500; }));
  write("site.yaml", "partition: batch\nshards: 2");
  variables["DART_SET"] = "region={north: 0.1, south: -0.1, west: 140.6, east: 140.8}\nhimawari.path=" +
                          (*this / folder / "images").string();
  REQUIRE(inside({"dart-run", "himawari", "--slurm", "--site", "site.yaml", "--config",
                  folder + "/pipeline.yaml"}) == 0);
  drain();
  CHECK(read(folder + "/work/slurm/002/himawari-1.log").contains("This task has finished"));
  CHECK(has(folder + "/work/himawari/20200101_0000.nc"));
}

TEST_CASE_METHOD(WithSlurm,
                 "On a real Slurm, a download that meets an outage waits, and what follows it stays queued") {
  synthesize(4);
  must({"dart-catalog"});
  // Nothing listens in the cluster's network. As if this were the job's fourth start.
  variables["DART_SET"] = "himawari={url: 'http://127.0.0.1:9'}\nnetwork.tries=1";
  write("site.yaml", "shards: 1\nstages: {himawari: {setup: SLURM_RESTART_COUNT=3}}");
  REQUIRE(inside({"dart-run", "manifest", "--slurm", "--site", "site.yaml"}) == 0);
  const auto queue = [&] { return inside({"squeue", "--noheader", "--sort=i", "--format=%j %T %r"}).log; };
  wait_until(
      [&] { return queue() == "dart-himawari PENDING BeginTime\ndart-manifest PENDING Dependency\n"; });
  variables["SLURM_TIME_FORMAT"] = "%s";
  const Result start = inside({"squeue", "--noheader", "--name=dart-himawari", "--format=%S"});
  const auto minutes = (std::stod(start.log) - static_cast<double>(now().time_since_epoch().count())) / 60;
  CHECK((minutes > 8 && minutes <= 9));
}

TEST_CASE_METHOD(WithStandIns,
                 "A download is queued again after an outage, only so often, and never after a refusal") {
  std::atomic<int> status = 503;
  const LoopbackServer bucket([&](const Request&) { return Response{status, ""}; });
  study({"2020-01-01"}, fmt::format("himawari: {{url: '{}'}}\nnetwork: {{tries: 1}}", bucket.url()));
  write("site.yaml", "shards: 1\nrequeues: 2");
  must({"dart-run", "himawari", "--slurm", "--dry-run", "--site", "site.yaml"});
  const Words job{"bash", "work/slurm/001/himawari.sbatch"};
  variables.insert({{"SLURM_JOB_ID", "7"}, {"SLURM_RESTART_COUNT", "1"}});
  CHECK(run(job) == 75);
  CHECK(calls() == "scontrol requeue 7\n");
  variables["SLURM_RESTART_COUNT"] = "2";
  CHECK(run(job) == 75);
  variables.erase("SLURM_RESTART_COUNT");
  status = 403;
  CHECK(run(job) == 2);
  CHECK(calls().empty());

  // A service that does not answer, until Slurm warns of the time limit.
  status = 503;
  must({"dart-run", "himawari", "--slurm", "--dry-run", "--site", "site.yaml", "--set",
        "network={first_wait_s: 100}"});
  const Process waiting = start({"bash", "work/slurm/002/himawari.sbatch"});
  wait_until([&] { return read_file(waiting.log).contains("trying again"); });
  ::kill(waiting.id, SIGUSR1);
  CHECK(waiting.wait().status != 0);
  CHECK(calls() == "scontrol requeue 7\n");
}

TEST_CASE_METHOD(WithStandIns,
                 "Jobs are followed and cancelled on their own cluster, whatever the site prints") {
  synthesize(4);
  stand_in("sbatch", R"sh(case "$*" in *regrid*) exit 1;; esac
printf 'Maintenance; see\n2027\n%s;south\nBudget: 5\n' $((100 + $(grep -c sbatch "$HOME/calls"))))sh");
  stand_in("squeue", R"(case "$*" in *=south*) printf 'CLUSTER: south\n101 dart-catalog\n';; esac)");
  write("site.yaml", "options: --clusters=north,south");
  variables.insert({{"DART_SITE", "site.yaml"}, {"SLURM_CLUSTERS", "west"}});
  must({"dart-run", "era5", "--slurm"});
  CHECK(read("work/slurm/001/jobs.txt") == "catalog 101 south\nera5 102 south\n");
  CHECK(calls() ==
        "sbatch --parsable catalog.sbatch\n"
        "sbatch --parsable --clusters=south --dependency=afterok:101 era5.sbatch\n");
  CHECK(must({"dart-run", "era5", "--slurm"}).says("jobs of"));  // since 102 has gone
  CHECK(calls().contains("sbatch --parsable --clusters=south --dependency=afterany:101 catalog.sbatch\n"));
  CHECK(must({"dart-run", "status"}).says("Slurm job 101"));
  CHECK(run({"dart-run", "regrid", "--slurm"}) == Refusal{{"nothing is queued"}});
  CHECK(calls().contains("scancel --clusters=south 104\n"));

  stand_in("sbatch", "echo Welcome");
  CHECK(run({"dart-run", "regrid", "--slurm"}) == Refusal{{"Welcome", "no job id"}});
}

TEST_CASE_METHOD(WithStandIns, "A job gets its passwords, and nothing in the work folder holds one") {
  const LoopbackServer bucket([](const Request&) { return Response{200, "<ListBucketResult/>"}; });
  study({"2020-01-01"}, fmt::format(R"(himawari: {{url: "http://me:it's$PaSs@{}/{{bucket}}"}}
era5: {{url: 'http://me:a/PaSs@127.0.0.1:9'}}
forecast: {{url: ['http://127.0.0.1:9', 'http://127.0.0.1:9/?token=PaSs']}})",
                                    bucket.url().substr(7)));
  write("site.yaml", R"(shards: 1
setup: [set -x, export CDSAPI_KEY=PaSs, 'echo $CDSAPI_KEY > "$HOME/key"'])");
  for (int time = 0; time < 2; ++time)
    must({"dart-run", "himawari", "--slurm", "--dry-run", "--site", "site.yaml"});
  CHECK_FALSE(must({"bash", "work/slurm/001/himawari.sbatch"}).says("PaSs"));
  CHECK(bucket.requests().at(0).authorization == "Basic bWU6aXQncyRQYVNz");
  CHECK(read("key") == "PaSs\n");
  for (const fs::path& file : files_under(*this / "work")) CHECK_FALSE(read_file(file).contains("PaSs"));
  const std::vector<fs::path> kept = files_under(*this / ".local/state/dart");
  CHECK(kept.size() == 2);
  for (const fs::path& file : kept)
    CHECK(fs::status(file).permissions() == (fs::perms::owner_read | fs::perms::owner_write));
}

TEST_CASE_METHOD(Sandbox, "However a site's setup spells a password, it stays out of the script") {
  study({"2020-01-01"}, "");
  int submission = 0;
  for (const char* line :
       {"export KEY=hunter2", "MY_PW=hunter2", "echo 'key: hunter2' > ~/.cdsapirc",
        "export https_proxy=me:hunter2@proxy:3128", "login --password hunter2", "fetch -u me:hunter2"}) {
    write("site.yaml", fmt::format("options: --wckey=ours\nsetup: \"{}\"", line));
    must({"dart-run", "catalog", "--force", "--slurm", "--dry-run", "--site", "site.yaml"});
    CHECK_FALSE(read(fmt::format("work/slurm/{:03}/catalog.sbatch", ++submission)).contains("hunter2"));
  }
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

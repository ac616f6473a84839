#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "cluster.h"
#include "mock_server.h"

namespace {

using Jobs = Cluster;

/// A script that waits, between its two lines, for the file that it is given.
constexpr const char* kSpeaksTwice = R"(echo one; until [ -e "$0" ]; do sleep 0.05; done; echo two)";

/// Gives all that a job wrote to one of its two streams.
std::string Written(const YR::Job& job, bool toStderr, const YR::LogOptions& options = {}) {
  std::string all;
  const auto take = [&](const YR::Output& piece) {
    if (piece.isStderr == toStderr) all += piece.data;
    return true;
  };
  job.Logs(take, options);
  return all;
}

TEST_F(Jobs, AFailedCommandIsAStatusAndNoError) {
  YR::InvokeOptions options;
  options.env = {{"WORD", "grüß"}};
  options.workdir = "/";
  const auto job = Keep(client.Submit({"sh", "-c", R"(echo $WORD $PWD; printf '\377\000' >&2; exit 3)"}, options));
  const auto status = job.Wait(60s);
  EXPECT_EQ(status.state, YR::State::kFailed);
  EXPECT_EQ(status.exitCode.value_or(0), 3);
  EXPECT_EQ(job.Output(), "grüß /\n");
  EXPECT_EQ(Written(job, true), std::string("\xff\0", 2));
}

TEST_F(Jobs, OutputIsInOrderOfIndex) {
  YR::InvokeOptions options;
  options.count = 3;
  const auto job = Keep(client.Submit({"printenv", "BERTH_INDEX"}, options));
  EXPECT_EQ(job.Output(), "0\n1\n2\n");
  EXPECT_EQ(Written(job, false, {false, 0}), "0\n");
}

TEST_F(Jobs, LongOutputIsWhole) {
  std::string expected;
  for (int i = 1; i <= 50000; ++i) expected += std::to_string(i) + "\n";
  EXPECT_TRUE(Keep(client.Submit({"seq", "50000"})).Output() == expected);
}

TEST_F(Jobs, AHandleKeepsToItsOwnRun) {
  const auto first = Keep(YR::Client().Hold(Named("reused")));
  first.Stop();
  EXPECT_EQ(first.Wait(60s).state, YR::State::kStopped);
  const auto second = Keep(client.Hold(Named("reused")));
  first.Stop();
  EXPECT_EQ(second.Status().state, YR::State::kRunning);
  EXPECT_EQ(client.FindJob("reused").Id(), second.Id());
  EXPECT_EQ(client.FindJob("@" + first.Id()).Status().state, YR::State::kStopped);
  EXPECT_TRUE(Contains(first.Explain(0).summary, "STOPPED"));
}

TEST_F(Jobs, StartInTheCallersDirectoryOrElseAScratchOne) {
  namespace fs = std::filesystem;
  const fs::path before = fs::current_path();
  const auto listedFrom = [&](const std::string& name, bool deleted) {
    Save(Scratch() + "/" + name + "/mine", "");
    fs::current_path(Scratch() + "/" + name);
    if (deleted) fs::remove_all(Scratch() + "/" + name);
    const auto job = Keep(client.Submit({"ls"}));
    fs::current_path(before);
    EXPECT_EQ(job.Wait(60s).state, YR::State::kSucceeded);
    return job.Output();
  };
  EXPECT_EQ(listedFrom("grüß", false), "mine\n");
  EXPECT_EQ(listedFrom("latin-\xfc", false), "");
  EXPECT_EQ(listedFrom("deleted", true), "");
}

TEST_F(Jobs, ForceCutsTheGracePeriodShort) {
  const auto deaf = [&] {
    YR::InvokeOptions options;
    options.stopGrace = 10min;
    auto job = Keep(client.Submit({"sh", "-c", "trap '' TERM; echo up; exec sleep 600"}, options));
    job.Logs([](const YR::Output&) { return false; }, {true});
    return job;
  };
  const auto one = deaf();
  one.Stop(YR::Stopping::kForce);
  EXPECT_EQ(one.Wait(60s).exitCode.value_or(0), 128 + 9);
  const auto other = deaf();
  const Texts ids = client.StopOwner(other.Status().owner, YR::Stopping::kForce);
  EXPECT_EQ(std::count(ids.begin(), ids.end(), other.Id()), 1);
  EXPECT_EQ(other.Wait(60s).exitCode.value_or(0), 128 + 9);
}

TEST_F(Jobs, LossesAndFaultsAreRead) {
  using namespace std::string_literals;
  const auto problem = [](const char* fourLetters) { return "\0\0\0\0\22{\"problem\":\""s + fourLetters + "\"}"; };
  MockServer server({{200, R"({"job": {"id": "j1"}})"},
                     {200, R"({"instances": [{"lostOutput": "9", "peakMemoryBytes": "7", "cpuTimeNanos": "8"}]})"},
                     {200, problem("down") + problem("down") + problem("lost") + "\2\0\0\0\2{}"s},
                     {200, R"({"nodes": [{"fault": "full", "accounts": ["ann"]}]})"}});
  const YR::Client mocked({server.Url()});
  const auto job = mocked.FindJob("j");
  const auto listed = job.Instances().at(0);
  EXPECT_EQ(listed.lostOutput, 9);
  EXPECT_EQ(listed.peakMemoryBytes, 7);
  EXPECT_EQ(listed.cpuTimeNanos, 8);
  Texts problems;
  job.Logs([&](const YR::Output& piece) {
    problems.push_back(piece.problem);
    return true;
  });
  EXPECT_EQ(problems, (Texts{"down", "lost"}));
  const auto node = mocked.Nodes().at(0);
  EXPECT_EQ(node.fault, "full");
  EXPECT_EQ(node.accounts, Texts{"ann"});
}

TEST_F(Jobs, StopIsOneCallSoThatNoLaterRunCanComeBetween) {
  const auto job = Keep(relayed.Hold());
  Relay("reset");
  job.Stop();
  EXPECT_EQ(Relay("state"), Counts(0, 1, 0));
  EXPECT_EQ(job.Status().state, YR::State::kStopped);
}

TEST_F(Jobs, FollowedLogsResumeAfterABrokenConnection) {
  const std::string go = Scratch() + "/go";
  const auto job = Keep(relayed.Submit({"sh", "-c", kSpeaksTwice, go}));
  Texts pieces;
  const auto take = [&](const YR::Output& piece) {
    EXPECT_EQ(piece.dropped, 0);
    if (pieces.empty()) Relay("cut");
    pieces.push_back(piece.data);
    Save(go, "");
    return true;
  };
  job.Logs(take, {true});
  EXPECT_EQ(pieces, (Texts{"one\n", "two\n"}));
  EXPECT_EQ(Relay("state"), Counts(2, 3, 0));
}

TEST_F(Jobs, FollowedLogsOutlastTheTimeout) {
  // The job speaks again only once the reader, tired of silence, has opened another stream.
  const std::string go = Scratch() + "/go";
  const auto name = Keep(client.Submit({"sh", "-c", kSpeaksTwice, go})).Name();
  YR::ClientOptions options{Env("BERTH_TEST_RELAY_ADDR")};
  options.timeout = 2s;
  const auto job = YR::Client(options).FindJob(name);
  std::thread releaser([&] {
    for (int i = 0; i < 1200 && Contains(Relay("state"), R"("connections":1,)"); ++i) std::this_thread::sleep_for(50ms);
    Save(go, "");
  });
  std::string written;
  EXPECT_NO_THROW(written = Written(job, false, {true}));
  releaser.join();
  EXPECT_EQ(written, "one\ntwo\n");
  EXPECT_FALSE(Contains(Relay("state"), R"("connections":1,)"));
}

TEST_F(Jobs, ALogReaderMayLeaveThrowOrCall) {
  const auto job = Keep(client.Submit({"sh", "-c", "echo up; exec sleep 600"}));
  job.Logs([](const YR::Output& piece) { return piece.data != "up\n"; }, {true});
  EXPECT_THROW(job.Logs([](const YR::Output&) -> bool { throw std::range_error("mine"); }, {true}), std::range_error);
  const auto stop = [&](const YR::Output&) {
    job.Stop();
    return true;
  };
  job.Logs(stop, {true});
  EXPECT_EQ(job.Wait(60s).state, YR::State::kStopped);
}

TEST_F(Jobs, OutputThatIsNotWholeIsAnError) {
  const auto stream = [](const std::string& message) {
    using namespace std::string_literals;
    return MockServer::Reply{200, "\0\0\0\0"s + static_cast<char>(message.size()) + message + "\2\0\0\0\2{}"s};
  };
  const MockServer::Reply ended{200, R"({"done": true, "job": {"id": "j1", "name": "long"}})"};
  MockServer server(
      {ended, ended, stream(R"({"offset": "9", "data": "eA=="})"), ended, stream(R"({"problem": "gone"})")});
  const auto job = YR::Client({server.Url()}).FindJob("long");
  EXPECT_ERROR(Error, job.Output(), "long/0 wrote more than its node keeps");
  EXPECT_ERROR(Error, job.Output(), "cannot be had: gone");
}

TEST_F(Jobs, ListsArePaged) {
  MockServer server(
      {{200, R"({"nodes": [{"id": "a"}], "nextPageToken": "more"})"}, {200, R"({"nodes": [{"id": "b"}]})"}});
  EXPECT_EQ(Ids(YR::Client({server.Url()}).Nodes("x")), (Texts{"a", "b"}));
  EXPECT_EQ(server.Heard().at(1), R"({"pageToken":"more","selector":"x"})");
}

TEST_F(Jobs, ThreadsShareAClient) {
  std::vector<std::thread> threads(8);
  for (std::size_t i = 0; i < threads.size(); ++i) {
    threads[i] = std::thread([this, name = "thread-" + std::to_string(i)] {
      const auto job = client.Hold(Named(name));
      job.Stop();
      EXPECT_EQ(job.Wait(60s).name, name);
    });
  }
  for (auto& thread : threads) thread.join();
}

TEST_F(Jobs, AForkedChildOpensItsOwnConnection) {
  relayed.Nodes();
  const pid_t child = fork();
  if (child == 0) [&]() noexcept { _exit(relayed.Nodes().size() == 4 ? 0 : 1); }();
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  relayed.Nodes();
  EXPECT_EQ(Relay("state"), Counts(2, 3, 0));
}

}  // namespace

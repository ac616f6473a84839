#include <berth/errors.h>
#include <berth/job.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "channel.h"
#include "encode.h"

namespace berth {

namespace decode = detail::decode;
namespace encode = detail::encode;

namespace {

using detail::Now;
using detail::Seconds;
using encode::Until;

// A wait is a row of calls of this length, so that it notices a server that has vanished.
constexpr Seconds kWaitHold{20};
// What a wait allows for the reply to its last call.
constexpr Seconds kWaitGrace{5};

JobStatus Await(detail::Channel& channel, const std::string& id, Until until,
                std::optional<std::chrono::milliseconds> timeout) {
  const Seconds deadline = timeout ? Now() + Seconds(*timeout) : Seconds(INFINITY);
  int version = 0;
  for (;;) {
    const auto hold = std::chrono::ceil<std::chrono::milliseconds>(std::clamp(deadline - Now(), Seconds(0), kWaitHold));
    decode::Waited reply;
    try {
      reply = channel.Call("Wait", encode::Wait(id, until, version, hold), decode::WaitReply, hold + kWaitGrace);
    } catch (const UntrustedError&) {
      throw;
    } catch (const UnreachableError&) {
      if (Now() < deadline) continue;
      throw;
    } catch (const TimedOutError&) {
      if (Now() < deadline) continue;
      throw;
    }
    if (reply.done && reply.job.unschedulable) throw UnschedulableError(reply.job, reply.explanation);
    if (!reply.failure.empty()) throw NotReadyError(reply.job, reply.failure, reply.failedInstance);
    if (reply.done) return reply.job;
    // So that a rollback between two calls is noticed.
    if (until == Until::kReady && version == 0) version = reply.job.version;
    if (timeout && Now() >= deadline) {
      const std::string state = until == Until::kReady ? "not ready" : ToString(reply.job.state);
      throw TimedOutError("job " + reply.job.name + " is still " + state + " after " +
                          std::to_string(timeout->count()) + " ms");
    }
  }
}

}  // namespace

Job::Job(std::shared_ptr<detail::Channel> channel, const JobStatus& status, std::vector<std::string> warnings)
    : channel_(std::move(channel)), id_(status.id), name_(status.name), warnings_(std::move(warnings)) {}

JobStatus Job::Status() const { return channel_->Call("GetJob", encode::Query("jobId", id_), decode::GetJobReply); }

std::vector<Instance> Job::Instances() const {
  const auto request = [&](const std::string& page) { return encode::Query("jobId", id_, page); };
  return channel_->List("ListInstances", request, decode::ListInstancesReply);
}

JobStatus Job::Wait(std::optional<std::chrono::milliseconds> timeout) const {
  return Await(*channel_, id_, Until::kEnded, timeout);
}

JobStatus Job::WaitPlaced(std::optional<std::chrono::milliseconds> timeout) const {
  return Await(*channel_, id_, Until::kPlaced, timeout);
}

JobStatus Job::WaitReady(std::optional<std::chrono::milliseconds> timeout) const {
  return Await(*channel_, id_, Until::kReady, timeout);
}

std::vector<Endpoint> Job::Endpoints() const {
  return channel_->Call("GetEndpoints", encode::Query("jobId", id_), decode::EndpointsReply);
}

void Job::WatchEndpoints(const std::function<bool(const std::vector<Endpoint>&)>& take) const {
  std::string last;
  const auto request = [&] { return encode::Query("jobId", id_); };
  channel_->Stream("WatchEndpoints", request, true, [&](std::string_view message) {
    // A stream that resumes begins with the list as it is, changed or not.
    if (message == last) return true;
    last = message;
    return take(decode::EndpointsReply(message));
  });
}

JobStatus Job::Rollback() const { return channel_->Call("Rollback", encode::Rollback(id_), decode::GetJobReply); }

void Job::Logs(const std::function<bool(const berth::Output&)>& take, const LogOptions& options) const {
  encode::Offsets had;
  std::set<std::pair<std::string, std::string>> troubled;  // a resumed stream tells of each problem again
  const auto request = [&] { return encode::Logs(id_, options, had); };
  channel_->Stream("Logs", request, options.follow, [&](std::string_view message) {
    auto [piece, start] = decode::LogsReply(message);
    if (piece.data.empty()) {
      const bool news = !piece.problem.empty() && troubled.emplace(piece.instance, piece.problem).second;
      return !news || take(piece);
    }
    std::int64_t& offset = had[piece.instance][piece.isStderr ? 1 : 0];
    piece.dropped = start - offset;
    offset = start + static_cast<std::int64_t>(piece.data.size());
    return take(piece);
  });
}

std::string Job::Output() const {
  Wait();
  std::map<int, std::string> byIndex;
  Logs([&](const berth::Output& piece) {
    const std::string who = name_ + "/" + std::to_string(piece.index);
    if (!piece.problem.empty()) throw Error("the output of " + who + " cannot be had: " + piece.problem);
    if (piece.isStderr) return true;
    if (piece.dropped > 0) throw Error(who + " wrote more than its node keeps; Logs gives the rest");
    byIndex[piece.index] += piece.data;
    return true;
  });
  std::string all;
  for (const auto& entry : byIndex) all += entry.second;
  return all;
}

void Job::Stop(Stopping how) const { channel_->Call("Stop", encode::Stop("jobId", id_, how), decode::StopReply); }

Explanation Job::Explain(std::optional<int> index) const {
  return channel_->Call("Explain", encode::ExplainJob("@" + id_, index), decode::ExplainReply);
}

}  // namespace berth

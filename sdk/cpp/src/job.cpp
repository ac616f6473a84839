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

// A wait is a row of calls of this length, so that it notices a server that has vanished.
constexpr Seconds kWaitHold{20};
// What a wait allows for the reply to its last call.
constexpr Seconds kWaitGrace{5};

JobStatus Await(detail::Channel& channel, const std::string& id, bool untilPlaced,
                std::optional<std::chrono::milliseconds> timeout) {
  const Seconds deadline = timeout ? Now() + Seconds(*timeout) : Seconds(INFINITY);
  for (;;) {
    const auto hold = std::chrono::ceil<std::chrono::milliseconds>(std::clamp(deadline - Now(), Seconds(0), kWaitHold));
    decode::Waited reply;
    try {
      reply = channel.Call("Wait", encode::Wait(id, untilPlaced, hold), decode::WaitReply, hold + kWaitGrace);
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
    if (reply.done) return reply.job;
    if (timeout && Now() >= deadline) {
      throw TimedOutError("job " + reply.job.name + " is still " + ToString(reply.job.state) + " after " +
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
  return Await(*channel_, id_, false, timeout);
}

JobStatus Job::WaitPlaced(std::optional<std::chrono::milliseconds> timeout) const {
  return Await(*channel_, id_, true, timeout);
}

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

// A submitted job.
#pragma once

#include <berth/replies.h>

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace berth {

namespace detail {
class Channel;
}

struct LogOptions {
  /// Goes on until the job ends.
  bool follow = false;
  /// Only the instances with this index.
  std::optional<int> index{};
};

/// Whether processes get their grace period, or SIGKILL now.
enum class Stopping { kGraceful, kForce };

/// One run of a job, whatever is submitted under its name later.
/// It may be copied, and may outlive its Client. Destroying it does not stop the job.
class Job {
 public:
  const std::string& Id() const { return id_; }
  const std::string& Name() const { return name_; }
  /// What the server found odd in the submission.
  const std::vector<std::string>& Warnings() const { return warnings_; }

  /// Says how the job stands now.
  JobStatus Status() const;
  /// Lists the job's live instances and its recently finished ones, with their nodes.
  std::vector<Instance> Instances() const;

  /// Returns when the job has ended, outlasting restarts of the server.
  /// A job that ran and failed is no error: see `state` and `exitCode`. One that found
  /// no node throws UnschedulableError. After TimedOutError the job goes on.
  JobStatus Wait(std::optional<std::chrono::milliseconds> timeout = {}) const;
  /// Is Wait, but also returns once no instance waits for a node.
  JobStatus WaitPlaced(std::optional<std::chrono::milliseconds> timeout = {}) const;
  /// Returns once every instance is ready in the newest version.
  /// If that version is rolled back, even before the call, or the job ends, it throws NotReadyError.
  JobStatus WaitReady(std::optional<std::chrono::milliseconds> timeout = {}) const;

  /// Lists the ready instances, by index.
  std::vector<Endpoint> Endpoints() const;
  /// Passes on the endpoints now, and the whole list again after each change, for as long as `take` returns true.
  void WatchEndpoints(const std::function<bool(const std::vector<Endpoint>&)>& take) const;
  /// Begins to take a service back to its previous version. WaitReady waits for the end of that.
  JobStatus Rollback() const;

  /// Passes on output from its beginning, for as long as `take` returns true.
  /// If the connection breaks, nothing is repeated or lost. `take` may make calls, and may throw.
  void Logs(const std::function<bool(const berth::Output&)>& take, const LogOptions& options = {}) const;
  /// Waits for the job to end, and gives its standard output, instance by instance.
  std::string Output() const;

  /// Stops the job, unless it has ended; Wait waits for that.
  void Stop(Stopping how = Stopping::kGraceful) const;
  /// Says where an instance (by default the next) is or can go, and why not elsewhere.
  Explanation Explain(std::optional<int> index = {}) const;

 private:
  friend class Client;
  Job(std::shared_ptr<detail::Channel> channel, const JobStatus& status, std::vector<std::string> warnings);

  std::shared_ptr<detail::Channel> channel_;
  std::string id_;
  std::string name_;
  std::vector<std::string> warnings_;
};

}  // namespace berth

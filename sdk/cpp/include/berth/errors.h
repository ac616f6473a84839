// The ways in which a call fails. what() is the server's message, if one answered.
#pragma once

#include <berth/replies.h>

#include <memory>
#include <stdexcept>

namespace berth {

/// The base of every error of this library, and itself a failure inside the server.
struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// No trusted server answers. A change may or may not have been made.
struct UnreachableError : Error {
  using Error::Error;
};

/// The server could not prove who it is, and so was not sent the token.
struct UntrustedError : UnreachableError {
  using UnreachableError::UnreachableError;
};

/// The time ran out. A change may or may not have been made.
struct TimedOutError : Error {
  using Error::Error;
};

/// The token is missing, wrong, expired or revoked.
struct BadTokenError : Error {
  using Error::Error;
};

/// The token's role or caps, or the job's owner, forbid it.
struct DeniedError : Error {
  using Error::Error;
};

/// The request is wrong whatever the state of the cluster.
struct InvalidError : Error {
  using Error::Error;
};

/// There is no such job or node.
struct NotFoundError : Error {
  using Error::Error;
};

/// The request clashes with the present state.
struct ConflictError : Error {
  using Error::Error;
};

/// The request is past a limit, or the store is full.
struct LimitError : Error {
  using Error::Error;
};

/// The job failed for want of a node.
class UnschedulableError : public Error {
 public:
  UnschedulableError(const JobStatus& status, const berth::Explanation& explanation)
      : Error("job " + status.name + " found no node: " + status.reason),
        status_(std::make_shared<const JobStatus>(status)),
        explanation_(std::make_shared<const berth::Explanation>(explanation)) {}

  const JobStatus& Status() const { return *status_; }
  /// Says why, and what would mend it.
  const berth::Explanation& Explanation() const { return *explanation_; }

 private:
  // Shared, since copying an exception must not throw.
  std::shared_ptr<const JobStatus> status_;
  std::shared_ptr<const berth::Explanation> explanation_;
};

/// The job will not be ready in its newest version, as that was rolled back or the job has ended.
class NotReadyError : public Error {
 public:
  NotReadyError(const JobStatus& status, const std::string& reason, const std::string& failedInstance)
      : Error("job " + status.name + " did not become ready: " + reason),
        status_(std::make_shared<const JobStatus>(status)),
        failedInstance_(std::make_shared<const std::string>(failedInstance)) {}

  const JobStatus& Status() const { return *status_; }
  /// The id of the instance at fault, as an Output has it. It is empty if there is none.
  const std::string& FailedInstance() const { return *failedInstance_; }

 private:
  std::shared_ptr<const JobStatus> status_;
  std::shared_ptr<const std::string> failedInstance_;
};

}  // namespace berth

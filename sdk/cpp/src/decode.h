// Reads the API's JSON. Fields that a newer server adds are passed over, and anything unreadable throws NotBerths().
#pragma once

#include <berth/options.h>
#include <berth/replies.h>

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "setback.h"

namespace berth::detail::decode {

inline Setback NotBerths() { return {Setback::kGarbled, "its reply is not Berth's"}; }

template <typename Item>
struct Page {
  std::vector<Item> items;
  std::string next;
};

struct Submission {
  JobStatus job;
  std::vector<std::string> warnings;
};

struct Waited {
  bool done = false;
  JobStatus job;
  Explanation explanation;
  std::string failure;
  std::string failedInstance;
};

struct LogMessage {
  Output output;
  std::int64_t offset = 0;
};

struct Refusal {
  std::string code;
  std::string message;
};

struct Login {
  std::string addr;
  std::string token;
  std::string caFile;
};

Submission SubmitReply(std::string_view text);
/// Serves for Rollback too.
JobStatus GetJobReply(std::string_view text);
Waited WaitReply(std::string_view text);
LogMessage LogsReply(std::string_view text);
std::vector<Endpoint> EndpointsReply(std::string_view text);
Plan PlanReply(std::string_view text);
Explanation ExplainReply(std::string_view text);
Page<Instance> ListInstancesReply(std::string_view text);
Page<Node> ListNodesReply(std::string_view text);
/// Gives the ids of an owner's jobs.
std::vector<std::string> StopReply(std::string_view text);
/// Gives the warnings, if there are any.
std::vector<std::string> ChangeReply(std::string_view text);

Refusal ErrorBody(std::string_view text);
/// The code is empty if the stream ended well.
Refusal StreamEnd(std::string_view text);
Login LoginFile(std::string_view text);
/// Gives the logins in Docker's config.json, by their keys there.
std::map<std::string, RegistryLogin> DockerConfig(std::string_view text);

}  // namespace berth::detail::decode

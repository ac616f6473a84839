// Writes requests as the API's JSON. Whether they make sense is for the server to say.
#pragma once

#include <berth/client.h>

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace berth::detail::encode {

/// The bytes that a reader has of each instance's standard output and standard error.
using Offsets = std::map<std::string, std::array<std::int64_t, 2>>;

/// What a wait is for.
enum class Until { kEnded, kPlaced, kReady };

/// A change gets a fresh request id, unless it is given one.
std::string Submit(Work work, const std::vector<std::string>& command, const InvokeOptions& options,
                   const std::string& requestId);
std::string Stop(const char* field, const std::string& value, Stopping how);
std::string Rollback(const std::string& id);
std::string ChangeAttributes(const char* operation, const NodeAttributes& nodes, UnknownNodes unknown);

std::string PlanJobs(Work work, const std::vector<InvokeOptions>& jobs);
std::string ExplainSpec(Work work, const InvokeOptions& options);
std::string ExplainJob(const std::string& name, std::optional<int> index);
/// `version` is 0 but in the later calls of a wait until ready.
std::string Wait(const std::string& id, Until until, int version, std::chrono::milliseconds timeout);
std::string Logs(const std::string& id, const LogOptions& options, const Offsets& from);
/// A request that has one text, and for a list the token of a page.
std::string Query(const char* field, const std::string& value, const std::string& pageToken = {});

}  // namespace berth::detail::encode

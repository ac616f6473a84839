// The calls to a cluster.
#pragma once

#include <berth/job.h>
#include <berth/options.h>
#include <berth/replies.h>

#include <chrono>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace berth {

/// What is left empty is found as the CLI finds it: from BERTH_ADDR and BERTH_TOKEN,
/// the file of `berth login`, or the data directory.
struct ClientOptions {
  /// One server, or several with commas between.
  std::string addr{};
  std::string token{};
  /// The authority of a server that was given its certificate; the default is BERTH_CA_FILE.
  std::string caFile{};
  /// A server's data directory. With it, the environment and the login file name no server or token.
  std::string dataDir{};
  /// Bounds each call with its retries, but not a wait or a followed log.
  std::chrono::milliseconds timeout = std::chrono::seconds(30);
};

/// How an attribute's values compare. kInherited is the type that the name has, or a string if it is new.
enum class AttributeType { kInherited, kString, kNumber, kVersion };

/// An attribute's value: "ssd", or {"3.10", AttributeType::kVersion}.
struct Typed {
  Typed(std::string text, AttributeType as = AttributeType::kInherited) : value(std::move(text)), type(as) {}
  Typed(const char* text) : Typed(std::string(text)) {}

  std::string value;
  AttributeType type;
};

/// Attributes by node and name: {{"n1", {{"disk", "ssd"}}}}.
using NodeAttributes = std::map<std::string, std::map<std::string, Typed>>;

/// Whether attributes for a node that the cluster does not know are kept until it joins.
enum class UnknownNodes { kKeep, kFail };

/// What a job that is not submitted would be. Only holds may go to external nodes.
enum class Work { kCommand, kHold };

/// Talks to one cluster. It connects on the first call, and keeps its connections between calls.
/// Threads may share it, and copies share its connections. Calls throw the errors of errors.h.
class Client {
 public:
  Client();
  explicit Client(const ClientOptions& options);

  /// Submits a program and its arguments, which no shell reads, and does not wait for a node.
  /// Retries never make a second job. To carry that across processes, give a `requestId`:
  /// for an hour, the same request with the same id gets the first answer.
  Job Submit(const std::vector<std::string>& command, const InvokeOptions& options = {},
             const std::string& requestId = {}) const;
  /// Submits a job that runs nothing, and holds capacity and labels until it is stopped.
  Job Hold(const InvokeOptions& options = {}, const std::string& requestId = {}) const;
  /// Finds your own latest job of a name, or else anyone's latest. "@ID" finds the job with that id.
  Job FindJob(const std::string& name) const;
  /// Stops every live job of an owner, and gives their ids. Only an admin may name another.
  std::vector<std::string> StopOwner(const std::string& owner, Stopping how = Stopping::kGraceful) const;

  /// Says where jobs, taken in order, would land.
  berth::Plan Plan(const std::vector<InvokeOptions>& jobs, Work work = Work::kCommand) const;
  /// Says where a job could go, and why not elsewhere, without submitting it.
  Explanation Explain(const InvokeOptions& options, Work work = Work::kCommand) const;
  /// Lists, by id, the nodes that match a selector such as "disk=ssd, cores>=16".
  std::vector<Node> Nodes(const std::string& selector = {}) const;

  /// Makes these the admin's attributes on each node. Like the next two, it is all or nothing, and returns warnings.
  std::vector<std::string> ReplaceAttributes(const NodeAttributes& nodes,
                                             UnknownNodes unknown = UnknownNodes::kKeep) const;
  /// Adds or overwrites attributes.
  std::vector<std::string> UpdateAttributes(const NodeAttributes& nodes,
                                            UnknownNodes unknown = UnknownNodes::kKeep) const;
  /// Removes attributes, as in {{"n1", {"disk"}}}. The node "*" is all that have them.
  std::vector<std::string> RemoveAttributes(const std::map<std::string, std::vector<std::string>>& nodes,
                                            UnknownNodes unknown = UnknownNodes::kKeep) const;

 private:
  Job Send(const std::string& submission) const;

  std::shared_ptr<detail::Channel> channel_;
};

}  // namespace berth

#include <berth/client.h>
#include <berth/errors.h>

#include "channel.h"
#include "encode.h"

namespace berth {

namespace decode = detail::decode;
namespace encode = detail::encode;

Client::Client() : Client(ClientOptions{}) {}

Client::Client(const ClientOptions& options) {
  if (options.timeout.count() <= 0) {
    throw InvalidError("the timeout is " + std::to_string(options.timeout.count()) + " ms; give a positive time");
  }
  channel_ = std::make_shared<detail::Channel>(detail::Discover(options), options.timeout);
}

Job Client::Submit(const std::vector<std::string>& command, const InvokeOptions& options,
                   const std::string& requestId) const {
  return Send(encode::Submit(Work::kCommand, command, options, requestId));
}

Job Client::Hold(const InvokeOptions& options, const std::string& requestId) const {
  return Send(encode::Submit(Work::kHold, {}, options, requestId));
}

Job Client::Send(const std::string& submission) const {
  auto made = channel_->Call("Submit", submission, decode::SubmitReply);
  return {channel_, made.job, std::move(made.warnings)};
}

Job Client::FindJob(const std::string& name) const {
  return {channel_, channel_->Call("GetJob", encode::Query("job", name), decode::GetJobReply), {}};
}

std::vector<std::string> Client::StopOwner(const std::string& owner, Stopping how) const {
  return channel_->Call("Stop", encode::Stop("owner", owner, how), decode::StopReply);
}

Plan Client::Plan(const std::vector<InvokeOptions>& jobs, Work work) const {
  return channel_->Call("Plan", encode::PlanJobs(work, jobs), decode::PlanReply);
}

Explanation Client::Explain(const InvokeOptions& options, Work work) const {
  return channel_->Call("Explain", encode::ExplainSpec(work, options), decode::ExplainReply);
}

std::vector<Node> Client::Nodes(const std::string& selector) const {
  const auto request = [&](const std::string& page) { return encode::Query("selector", selector, page); };
  return channel_->List("ListNodes", request, decode::ListNodesReply);
}

std::vector<std::string> Client::ReplaceAttributes(const NodeAttributes& nodes, UnknownNodes unknown) const {
  return channel_->Call("ChangeAttributes", encode::ChangeAttributes("replace", nodes, unknown), decode::ChangeReply);
}

std::vector<std::string> Client::UpdateAttributes(const NodeAttributes& nodes, UnknownNodes unknown) const {
  return channel_->Call("ChangeAttributes", encode::ChangeAttributes("update", nodes, unknown), decode::ChangeReply);
}

std::vector<std::string> Client::RemoveAttributes(const std::map<std::string, std::vector<std::string>>& nodes,
                                                  UnknownNodes unknown) const {
  NodeAttributes named;
  for (const auto& [node, names] : nodes) {
    auto& attributes = named[node];
    for (const auto& name : names) attributes.emplace(name, "");
  }
  return channel_->Call("ChangeAttributes", encode::ChangeAttributes("remove", named, unknown), decode::ChangeReply);
}

}  // namespace berth

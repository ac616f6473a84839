#include "encode.h"

#include <berth/errors.h>
#include <openssl/rand.h>

#include <cstdlib>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "docker.h"

namespace berth::detail::encode {
namespace {

using nlohmann::json;
namespace fs = std::filesystem;

// These are in the order of their enums.
constexpr std::array kOperatorNames{"LABEL_EXISTS", "LABEL_NOT_EXISTS", "LABEL_IN", "LABEL_NOT_IN", "LABEL_NONE_OF",
                                    "LABEL_GT",     "LABEL_GE",         "LABEL_LT", "LABEL_LE"};
constexpr std::array kKindNames{"RESOURCE", "INSTANCE"};
constexpr std::array kTypeNames{"REQUIRED", "REQUIRED_ANTI", "PREFERRED", "PREFERRED_ANTI"};
constexpr std::array kAttributeTypeNames{"", "STRING", "NUMBER", "VERSION"};

template <typename Names, typename Enum>
std::string NameOf(const Names& names, Enum value) {
  return names.at(static_cast<std::size_t>(value));
}

/// An object without the fields that are empty, zero or false.
json Present(std::initializer_list<std::pair<const char*, json>> fields) {
  json message = json::object();
  for (const auto& [name, value] : fields) {
    if (value != json(value.type())) message[name] = value;
  }
  return message;
}

template <typename Items, typename Write>
json Each(const Items& items, const Write& write) {
  json list = json::array();
  for (const auto& item : items) list.push_back(write(item));
  return list;
}

std::string Text(const json& request) {
  try {
    return request.dump();
  } catch (const json::type_error& error) {
    throw InvalidError(std::string("the request cannot be sent as JSON: ") + error.what() + "; give text in UTF-8");
  }
}

std::string NewRequestId() {
  std::array<unsigned char, 16> bytes{};
  if (RAND_bytes(bytes.data(), bytes.size()) != 1) throw Error("OpenSSL has no random bytes for a request id");
  std::string id;
  for (const unsigned byte : bytes) id += {"0123456789abcdef"[byte / 16], "0123456789abcdef"[byte % 16]};
  return id;
}

/// As protobuf writes it: "30s", or "1.500s".
std::string Duration(std::chrono::milliseconds time) {
  const auto [whole, part] = std::lldiv(time.count(), 1000);
  const std::string decimals = part == 0 ? "" : "." + std::to_string(1000 + std::llabs(part)).substr(1);
  return (time.count() < 0 ? "-" : "") + std::to_string(std::llabs(whole)) + decimals + "s";
}

std::string DurationIfSet(const std::string& name, std::optional<std::chrono::milliseconds> time) {
  if (!time) return "";
  if (time->count() == 0) throw InvalidError(name + " is 0, which the server reads as unset; unset it, or give 1 ms");
  return Duration(*time);
}

/// Gives "" for one that is deleted or not named in UTF-8. The job then starts in a scratch directory.
std::string CurrentDirectory() {
  std::error_code failure;  // it leaves an empty path, which is passed over
  // As in the CLI, the shell's name for it comes first: other nodes may lack what a link leads to.
  const char* named = std::getenv("PWD");
  for (const auto& path : {fs::path(named != nullptr ? named : ""), fs::current_path(failure)}) {
    if (!path.is_absolute() || !fs::equivalent(path, ".", failure)) continue;
    try {
      json(path.string()).dump();
      return path.string();
    } catch (const json::type_error&) {
      // It is not UTF-8.
    }
  }
  return "";
}

json OperatorJson(const LabelOperator& o) {
  return Present({{"op", NameOf(kOperatorNames, o.type)}, {"key", o.key}, {"values", o.values}});
}

json RuleJson(const Affinity& rule) {
  return Present({
      {"kind", NameOf(kKindNames, rule.kind)},
      {"type", NameOf(kTypeNames, rule.type)},
      {"operators", Each(rule.selector.operators, OperatorJson)},
      {"selector", rule.selector.text},
      {"scope", rule.scope},
      {"mutual", rule.mutual},
  });
}

json LimitJson(const Limit& limit) {
  json message = Present({
      {"match", Each(limit.match.operators, OperatorJson)},
      {"selector", limit.match.text},
      {"per", limit.per},
      {"min", limit.min},
      {"mutual", limit.mutual},
  });
  if (limit.max) message["max"] = *limit.max;
  return message;
}

json SpreadJson(const Spread& spread) {
  return Present({
      {"over", spread.over},
      {"maxSkew", spread.maxSkew},
      {"match", Each(spread.match.operators, OperatorJson)},
      {"selector", spread.match.text},
  });
}

json TimeoutsJson(const InvokeOptions& o) {
  const std::chrono::milliseconds none(0);
  const std::chrono::milliseconds given = o.scheduleTimeout;
  const auto schedule = o.scheduleTimeout.IsDefault() ? none : given;
  const auto match = o.matchTimeout.value_or(o.scheduleTimeout.IsDefault() ? given : none);
  return Present({
      {"scheduleTimeout", schedule == none ? "" : Duration(schedule)},
      {"matchTimeout", match == none ? "" : Duration(match)},
  });
}

json RegistryLoginJson(const InvokeOptions& o) {
  const bool fromDocker = !o.registryLogin && !o.image.empty();
  const RegistryLogin login = fromDocker ? DockerLogin(o.image) : o.registryLogin.value_or(RegistryLogin{});
  return Present({
      {"username", login.username},
      {"password", login.password},
      {"identityToken", login.identityToken},
      {"registryToken", login.registryToken},
  });
}

json JobJson(Work work, const std::vector<std::string>& command, const InvokeOptions& o) {
  // The API would read it as unset, and run one.
  if (o.count == 0) throw InvalidError("count is 0; a job has at least one instance");
  const bool startsHere = work == Work::kCommand && o.workdir.empty() && o.submitDir.empty();
  json message = Present({
      {"name", o.name},
      {"count", o.count == 1 ? 0 : o.count},
      {"command", command},
      {"hold", work == Work::kHold},
      {"env", o.env},
      {"workdir", o.workdir},
      {"submitDir", startsHere ? CurrentDirectory() : o.submitDir},
      {"image", o.image},
      {"mounts", o.mounts},
      {"registryLogin", RegistryLoginJson(o)},
      {"resources", o.resources},
      {"labels", o.labels},
      {"affinities", Each(o.scheduleAffinities, RuleJson)},
      {"requiredPriority", o.requiredPriority},
      {"preferredAntiOtherLabels", o.preferredAntiOtherLabels},
      {"limits", Each(o.limits, LimitJson)},
      {"spread", Each(o.spread, SpreadJson)},
      {"gang", o.gang},
      {"together", o.together},
      {"group", o.group},
      {"ports", o.ports},
      {"pack", o.pack},
      {"tolerate", o.tolerate},
      {"strategy", o.strategy},
      {"priority", o.priority},
      {"preemptible", o.preemptible},
      {"upload", o.upload},
      {"indexes", o.indexes},
      {"maxRunning", o.maxRunning},
      {"retries", o.retries},
      {"after", o.after},
      {"afterAny", o.afterAny},
      {"stdin", o.openStdin},
      {"tty", o.tty},
      {"noWait", o.noWait},
      {"timeLimit", DurationIfSet("timeLimit", o.timeLimit)},
      {"stopGrace", DurationIfSet("stopGrace", o.stopGrace)},
      {"restart", o.restart},
      {"replaceAfter", DurationIfSet("replaceAfter", o.replaceAfter)},
      {"neverReplace", o.neverReplace},
      {"ready", o.ready},
      {"readyTimeout", DurationIfSet("readyTimeout", o.readyTimeout)},
      {"parallel", o.parallel},
  });
  if (!o.noWait) message.update(TimeoutsJson(o));
  if (!o.preferredPriority) message["preferredPriority"] = false;
  return message;
}

json AttributeJson(const std::pair<const std::string, Typed>& attribute) {
  const auto& [name, typed] = attribute;
  return Present({{"name", name}, {"value", typed.value}, {"type", NameOf(kAttributeTypeNames, typed.type)}});
}

}  // namespace

std::string Submit(Work work, const std::vector<std::string>& command, const InvokeOptions& options,
                   const std::string& requestId) {
  return Text(Present({
      {"jobs", json::array({JobJson(work, command, options)})},
      {"replace", options.replace},
      {"requestId", requestId.empty() ? NewRequestId() : requestId},
  }));
}

std::string Stop(const char* field, const std::string& value, Stopping how) {
  return Text(Present({{field, value}, {"force", how == Stopping::kForce}, {"requestId", NewRequestId()}}));
}

std::string Rollback(const std::string& id) { return Text(Present({{"jobId", id}, {"requestId", NewRequestId()}})); }

std::string ChangeAttributes(const char* operation, const NodeAttributes& nodes, UnknownNodes unknown) {
  const auto part = [](const auto& node) {
    return Present({{"node", node.first}, {"attributes", Each(node.second, AttributeJson)}});
  };
  const json change = Present({
      {"operation", operation},
      {"nodes", Each(nodes, part)},
      {"failOnUnknownNodes", unknown == UnknownNodes::kFail},
  });
  return Text(Present({{"change", change}, {"requestId", NewRequestId()}}));
}

std::string PlanJobs(Work work, const std::vector<InvokeOptions>& jobs) {
  return Text(Present({{"jobs", Each(jobs, [&](const InvokeOptions& job) { return JobJson(work, {}, job); })}}));
}

std::string ExplainSpec(Work work, const InvokeOptions& options) {
  json request;
  request["spec"] = JobJson(work, {}, options);  // even if it is empty
  return Text(request);
}

std::string ExplainJob(const std::string& name, std::optional<int> index) {
  json request = Present({{"job", name}});
  if (index) request["index"] = *index;
  return Text(request);
}

std::string Wait(const std::string& id, Until until, int version, std::chrono::milliseconds timeout) {
  return Text(Present({
      {"jobId", id},
      {"untilPlaced", until == Until::kPlaced},
      {"untilReady", until == Until::kReady},
      {"version", version},
      {"timeout", Duration(timeout)},
  }));
}

std::string Logs(const std::string& id, const LogOptions& options, const Offsets& from) {
  json request = Present({{"jobId", id}, {"follow", options.follow}});
  if (options.index) request["index"] = *options.index;
  for (const auto& [instance, had] : from) {
    request["from"][instance] = Present({{"stdout", had[0]}, {"stderr", had[1]}});
  }
  return Text(request);
}

std::string Query(const char* field, const std::string& value, const std::string& pageToken) {
  return Text(Present({{field, value}, {"pageToken", pageToken}}));
}

}  // namespace berth::detail::encode

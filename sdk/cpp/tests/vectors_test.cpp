// sdk/vectors.json keeps every SDK sending the same request for the same options.
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "cluster.h"
#include "mock_server.h"
#include "source_forms.h"

namespace {

using nlohmann::json;

/// The enums are in the order of the API's.
template <typename Enum>
Enum EnumOf(const json& name, const Texts& names) {
  return static_cast<Enum>(std::find(names.begin(), names.end(), name.get<std::string>()) - names.begin());
}

template <typename Field>
void Take(const json& from, const char* name, Field& field) {
  if (from.contains(name)) field = from[name].get<Field>();
}

template <typename Time>
void TakeTime(const json& from, const char* name, Time& field) {
  if (from.contains(name)) field = std::chrono::milliseconds(from[name].get<int>());
}

json Listed(const json& from, const char* name) { return from.contains(name) ? from[name] : json::array(); }

YR::Selector SelectorOf(const json& from, const char* operators) {
  const Texts names{"LABEL_EXISTS", "LABEL_NOT_EXISTS", "LABEL_IN", "LABEL_NOT_IN", "LABEL_NONE_OF",
                    "LABEL_GT",     "LABEL_GE",         "LABEL_LT", "LABEL_LE"};
  YR::Selector selector;
  Take(from, "selector", selector.text);
  for (const auto& o : Listed(from, operators)) {
    selector.operators.emplace_back(EnumOf<YR::OperatorType>(o["op"], names), o["key"].get<std::string>(),
                                    Listed(o, "values").get<Texts>());
  }
  return selector;
}

void TakeRules(const json& from, YR::InvokeOptions& o) {
  for (const auto& given : Listed(from, "affinities")) {
    YR::Affinity rule(
        EnumOf<YR::AffinityKind>(given["kind"], {"RESOURCE", "INSTANCE"}),
        EnumOf<YR::AffinityType>(given["type"], {"REQUIRED", "REQUIRED_ANTI", "PREFERRED", "PREFERRED_ANTI"}),
        SelectorOf(given, "operators"));
    Take(given, "scope", rule.scope);
    Take(given, "mutual", rule.mutual);
    o.AddAffinity(rule);
  }
  for (const auto& given : Listed(from, "limits")) {
    YR::Limit limit{SelectorOf(given, "match")};
    Take(given, "per", limit.per);
    Take(given, "min", limit.min);
    Take(given, "mutual", limit.mutual);
    if (given.contains("max")) limit.max = given["max"].get<int>();
    o.limits.push_back(limit);
  }
  for (const auto& given : Listed(from, "spread")) {
    YR::Spread spread{given["over"].get<std::string>(), 0, SelectorOf(given, "match")};
    Take(given, "maxSkew", spread.maxSkew);
    o.spread.push_back(spread);
  }
}

YR::InvokeOptions OptionsOf(const json& from) {
  YR::InvokeOptions o;
  Take(from, "name", o.name);
  Take(from, "count", o.count);
  Take(from, "resources", o.resources);
  Take(from, "env", o.env);
  Take(from, "workdir", o.workdir);
  Take(from, "submitDir", o.submitDir);
  Take(from, "image", o.image);
  Take(from, "mounts", o.mounts);
  if (from.contains("registryLogin")) {
    const json& given = from["registryLogin"];
    o.registryLogin = {given.value("username", ""), given.value("password", ""), given.value("identityToken", ""),
                       given.value("registryToken", "")};
  }
  Take(from, "labels", o.labels);
  Take(from, "requiredPriority", o.requiredPriority);
  Take(from, "preferredPriority", o.preferredPriority);
  Take(from, "preferredAntiOtherLabels", o.preferredAntiOtherLabels);
  Take(from, "gang", o.gang);
  Take(from, "together", o.together);
  Take(from, "group", o.group);
  Take(from, "ports", o.ports);
  Take(from, "pack", o.pack);
  Take(from, "tolerate", o.tolerate);
  Take(from, "strategy", o.strategy);
  Take(from, "priority", o.priority);
  Take(from, "preemptible", o.preemptible);
  Take(from, "upload", o.upload);
  Take(from, "indexes", o.indexes);
  Take(from, "maxRunning", o.maxRunning);
  Take(from, "retries", o.retries);
  Take(from, "after", o.after);
  Take(from, "afterAny", o.afterAny);
  Take(from, "stdin", o.openStdin);
  Take(from, "tty", o.tty);
  TakeTime(from, "scheduleTimeoutMs", o.scheduleTimeout);
  TakeTime(from, "matchTimeoutMs", o.matchTimeout);
  Take(from, "noWait", o.noWait);
  TakeTime(from, "timeLimitMs", o.timeLimit);
  TakeTime(from, "stopGraceMs", o.stopGrace);
  Take(from, "restart", o.restart);
  TakeTime(from, "replaceAfterMs", o.replaceAfter);
  Take(from, "neverReplace", o.neverReplace);
  Take(from, "ready", o.ready);
  TakeTime(from, "readyTimeoutMs", o.readyTimeout);
  Take(from, "parallel", o.parallel);
  Take(from, "replace", o.replace);
  TakeRules(from, o);
  return o;
}

json ReadVectors() { return json::parse(std::ifstream(BERTH_VECTORS)); }

/// Compares what goes over the wire, apart from the request id.
void ExpectRequest(const json& vector, const YR::InvokeOptions& options) {
  MockServer server({{200, R"({"submissions": [{"job": {"id": "j1"}}]})"}});
  const YR::Client client({server.Url()});
  vector.contains("command") ? client.Submit(vector["command"].get<Texts>(), options) : client.Hold(options);
  json sent = json::parse(server.Heard().at(0));
  EXPECT_EQ(sent.erase("requestId"), 1U);
  json& job = sent["jobs"][0];
  std::error_code absent;
  if (std::filesystem::equivalent(job.value("submitDir", ""), ".", absent)) job["submitDir"] = "/caller";
  EXPECT_EQ(sent.dump(), vector["request"].dump()) << vector["name"].dump();
}

TEST(Vectors, EachGivesItsRequest) {
  const json vectors = ReadVectors();
  ASSERT_FALSE(vectors.empty());
  for (const auto& vector : vectors) ExpectRequest(vector, OptionsOf(vector["options"]));
}

TEST(Vectors, TheDefaultTimeoutReadsAsThirtySecondsUntilItIsChanged) {
  const YR::InvokeOptions fresh;
  YR::InvokeOptions copy = fresh;
  const std::chrono::milliseconds read = copy.scheduleTimeout;
  EXPECT_TRUE(read == 30s && copy.scheduleTimeout == 30s && copy.scheduleTimeout.IsDefault());
  copy.scheduleTimeout += 1s;
  EXPECT_FALSE(copy.scheduleTimeout.IsDefault());
  copy.scheduleTimeout = fresh.scheduleTimeout * 2;
  EXPECT_EQ(copy.scheduleTimeout.count(), 60000);
  copy.scheduleTimeout = {};
  EXPECT_EQ(copy.scheduleTimeout.count(), 0);
}

TEST(Vectors, TheSourcesFormsGiveTheirs) {
  std::map<std::string, json> named;
  for (const auto& vector : ReadVectors()) named[vector["name"].get<std::string>()] = vector;
  ExpectRequest(named.at("source/cpp-resource"), InTheResourceExamplesForms());
  ExpectRequest(named.at("source/cpp-instance"), InTheInstanceExamplesForms());
}

}  // namespace

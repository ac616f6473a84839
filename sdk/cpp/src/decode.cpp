#include "decode.h"

#include <openssl/evp.h>

#include <charconv>
#include <nlohmann/json.hpp>

namespace berth::detail::decode {
namespace {

/// A place in a reply. As in protobuf, a field that is absent reads as empty, zero or false.
class Value {
 public:
  explicit Value(const nlohmann::json* value) : value_(value != nullptr && value->is_null() ? nullptr : value) {}

  Value operator[](const char* name) const {
    if (value_ == nullptr) return *this;
    if (!value_->is_object()) throw NotBerths();
    const auto found = value_->find(name);
    return Value(found == value_->end() ? nullptr : &*found);
  }

  Value Required() const {
    if (value_ == nullptr) throw NotBerths();
    return *this;
  }

  std::string Text() const { return value_ != nullptr ? value_->get<std::string>() : ""; }
  bool Flag() const { return value_ != nullptr && value_->get<bool>(); }
  std::optional<int> OptionalInt() const {
    return value_ != nullptr ? std::optional(value_->get<int>()) : std::nullopt;
  }
  int Int() const { return OptionalInt().value_or(0); }

  /// 64-bit numbers arrive as strings.
  std::int64_t Int64() const {
    const std::string digits = Text();
    const char* end = digits.data() + digits.size();
    std::int64_t number = 0;
    if (std::from_chars(digits.data(), end, number).ptr != end) throw NotBerths();
    return number;
  }

  std::string Bytes() const {
    const std::string base64 = Text();
    std::string bytes(base64.size(), '\0');
    const int size =
        EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                        reinterpret_cast<const unsigned char*>(base64.data()), static_cast<int>(base64.size()));
    // OpenSSL counts a byte for each sign of padding.
    const int padding = static_cast<int>(base64.size() - (base64.find_last_not_of('=') + 1));
    if (size < padding) throw NotBerths();
    bytes.resize(static_cast<std::size_t>(size - padding));
    return bytes;
  }

  template <typename Read>
  auto List(const Read& read) const {
    std::vector<decltype(read(*this))> items;
    if (value_ == nullptr) return items;
    for (const auto& item : *value_) items.push_back(read(Value(&item)));
    return items;
  }

  template <typename Item>
  std::map<std::string, Item> Map(Item (Value::*read)() const) const {
    std::map<std::string, Item> items;
    if (value_ == nullptr) return items;
    for (auto entry = value_->begin(); entry != value_->end(); ++entry) {
      items.emplace(entry.key(), (Value(&*entry).*read)());
    }
    return items;
  }

  Value Self() const { return *this; }

  std::vector<std::string> Texts() const {
    return List([](Value item) { return item.Text(); });
  }

 private:
  const nlohmann::json* value_;
};

template <typename Read>
auto Parse(std::string_view text, const Read& read) {
  try {
    const auto message = nlohmann::json::parse(text);
    return read(Value(&message));
  } catch (const nlohmann::json::exception&) {
    throw NotBerths();
  }
}

State ReadState(Value v) {
  const std::string name = v.Text();
  for (int i = 0; i <= static_cast<int>(State::kLost); ++i) {
    if (ToString(static_cast<State>(i)) == name) return static_cast<State>(i);
  }
  return State::kUnknown;
}

Rollout ReadRollout(Value v) {
  return {v["kind"].Text(), v["state"].Text(), v["moved"].Int(), v["outdated"].Int(), v["reason"].Text()};
}

JobStatus ReadJobStatus(Value v) {
  return {v["id"].Required().Text(),
          v["name"].Text(),
          v["owner"].Text(),
          v["count"].Int(),
          ReadState(v["state"]),
          v["exitCode"].OptionalInt(),
          v["unschedulable"].Flag(),
          v["reason"].Text(),
          v["waiting"].Int(),
          v["active"].Int(),
          v["ready"].Int(),
          v["version"].Int(),
          ReadRollout(v["rollout"]),
          v["imageDigest"].Text()};
}

Endpoint ReadEndpoint(Value v) {
  return {v["index"].Int(), v["node"].Text(), v["address"].Text(), v["ports"].Map(&Value::Int)};
}

Instance ReadInstance(Value v) {
  return {v["id"].Text(),
          v["index"].Int(),
          v["node"].Text(),
          ReadState(v["state"]),
          v["exitCode"].OptionalInt(),
          v["reason"].Text(),
          v["drift"].Texts(),
          v["lostOutput"].Int64(),
          v["peakMemoryBytes"].Int64(),
          v["cpuTimeNanos"].Int64(),
          v["address"].Text(),
          v["ports"].Map(&Value::Int),
          v["ready"].Flag(),
          v["imageDigest"].Text()};
}

Resources ReadResources(Value v) {
  return {v["cpuMillis"].Int64(), v["memoryBytes"].Int64(), v["gpuMillis"].Int64(), v["named"].Map(&Value::Int64)};
}

Node ReadNode(Value v) {
  return {v["id"].Text(),
          v["host"].Text(),
          v["state"].Text(),
          v["external"].Flag(),
          v["cordoned"].Flag(),
          v["draining"].Flag(),
          v["attributes"].Map(&Value::Text),
          ReadResources(v["capacity"]),
          ReadResources(v["used"]),
          v["instances"].Int(),
          v["warnings"].Texts(),
          v["fault"].Text(),
          v["accounts"].Texts(),
          v["platform"].Text(),
          v["noImages"].Text()};
}

Placement ReadPlacement(Value v) { return {v["job"].Text(), v["index"].Int(), v["node"].Text()}; }

Unplaced ReadUnplaced(Value v) { return {v["job"].Text(), v["index"].Int(), v["reason"].Text()}; }

FunnelStep ReadFunnelStep(Value v) {
  return {v["condition"].Text(), v["removed"].Int(), v["remaining"].Int(), v["failing"].Int()};
}

Mend ReadMend(Value v) { return {v["text"].Text(), v["node"].Text(), v["fits"].Int()}; }

NodeVerdict ReadNodeVerdict(Value v) {
  return {v["node"].Text(), v["feasible"].Flag(), v["affinityRank"].Int(), v["failures"].Texts()};
}

Explanation ReadExplanation(Value v) {
  return {v["job"].Text(),
          v["index"].Int(),
          v["verdict"].Text(),
          v["summary"].Text(),
          v["node"].Text(),
          v["why"].Texts(),
          v["total"].Int(),
          v["funnel"].List(ReadFunnelStep),
          v["mends"].List(ReadMend),
          v["notes"].Texts(),
          v["nodes"].List(ReadNodeVerdict),
          v["omitted"].Int()};
}

Submission ReadSubmission(Value v) { return {ReadJobStatus(v["job"]), v["warnings"].Texts()}; }

}  // namespace

Submission SubmitReply(std::string_view text) {
  auto made = Parse(text, [](Value v) { return v["submissions"].List(ReadSubmission); });
  if (made.size() != 1) throw NotBerths();
  return std::move(made[0]);
}

JobStatus GetJobReply(std::string_view text) {
  return Parse(text, [](Value v) { return ReadJobStatus(v["job"]); });
}

Waited WaitReply(std::string_view text) {
  return Parse(text, [](Value v) {
    return Waited{v["done"].Flag(), ReadJobStatus(v["job"]), ReadExplanation(v["explanation"]), v["failure"].Text(),
                  v["failedInstance"].Text()};
  });
}

LogMessage LogsReply(std::string_view text) {
  return Parse(text, [](Value v) {
    return LogMessage{{v["instance"].Text(), v["index"].Int(), v["node"].Text(), v["stderr"].Flag(), v["data"].Bytes(),
                       v["problem"].Text()},
                      v["offset"].Int64()};
  });
}

std::vector<Endpoint> EndpointsReply(std::string_view text) {
  return Parse(text, [](Value v) { return v["endpoints"].Required().List(ReadEndpoint); });
}

Plan PlanReply(std::string_view text) {
  return Parse(text, [](Value reply) {
    const Value v = reply["plan"].Required();
    return Plan{v["placements"].List(ReadPlacement), v["unplaced"].List(ReadUnplaced), v["warnings"].Texts()};
  });
}

Explanation ExplainReply(std::string_view text) {
  return Parse(text, [](Value v) { return ReadExplanation(v["explanation"].Required()); });
}

Page<Instance> ListInstancesReply(std::string_view text) {
  return Parse(text, [](Value v) {
    return Page<Instance>{v["instances"].Required().List(ReadInstance), v["nextPageToken"].Text()};
  });
}

Page<Node> ListNodesReply(std::string_view text) {
  return Parse(text, [](Value v) {
    return Page<Node>{v["nodes"].Required().List(ReadNode), v["nextPageToken"].Text()};
  });
}

std::vector<std::string> StopReply(std::string_view text) {
  return Parse(text, [](Value v) { return v["jobIds"].Texts(); });
}

std::vector<std::string> ChangeReply(std::string_view text) {
  return Parse(text, [](Value v) { return v["warnings"].Texts(); });
}

Refusal ErrorBody(std::string_view text) {
  return Parse(text, [](Value v) { return Refusal{v["code"].Required().Text(), v["message"].Text()}; });
}

Refusal StreamEnd(std::string_view text) {
  return Parse(text, [](Value v) { return Refusal{v["error"]["code"].Text(), v["error"]["message"].Text()}; });
}

std::map<std::string, RegistryLogin> DockerConfig(std::string_view text) {
  return Parse(text, [](Value v) {
    std::map<std::string, RegistryLogin> logins;
    for (const auto& [key, entry] : v["auths"].Map(&Value::Self)) {
      const std::string pair = entry["auth"].Bytes();
      const std::size_t colon = pair.find(':');
      const bool isPair = colon != std::string::npos;
      logins[key] = {isPair ? pair.substr(0, colon) : entry["username"].Text(),
                     isPair ? pair.substr(colon + 1) : entry["password"].Text(), entry["identitytoken"].Text(),
                     entry["registrytoken"].Text()};
    }
    return logins;
  });
}

Login LoginFile(std::string_view text) {
  return Parse(text, [](Value v) { return Login{v["addr"].Text(), v["token"].Text(), v["caFile"].Text()}; });
}

}  // namespace berth::detail::decode

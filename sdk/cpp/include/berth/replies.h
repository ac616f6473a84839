// What the server reports. The fields are those of the API's messages of the same names.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace berth {

/// Where a job or an instance is in its life. The last four are final.
enum class State { kPending, kPlaced, kRunning, kUnknown, kSucceeded, kFailed, kStopped, kLost };

/// The API's name, such as "SUCCEEDED".
std::string ToString(State state);
std::ostream& operator<<(std::ostream& out, State state);

/// The replacing of a job's instances, a few at a time. Its texts are empty for a job that has had none.
struct Rollout {
  std::string kind;   ///< "ROLLOVER", "ROLLBACK", "DRAIN" or "REBALANCE".
  std::string state;  ///< "RUNNING", "BLOCKED", "HALTED", "ROLLING_BACK", "ROLLED_BACK" or "DONE".
  int moved = 0;
  int outdated = 0;
  std::string reason;  ///< Why it has halted, or a version was rolled back.
};

struct JobStatus {
  std::string id;
  std::string name;
  std::string owner;
  int count = 0;
  State state = State::kPending;
  std::optional<int> exitCode;
  bool unschedulable = false;
  std::string reason;
  int waiting = 0;  ///< Live instances without a node.
  int active = 0;   ///< Live instances with one.
  int ready = 0;    ///< Instances that serve, of any version.
  int version = 0;
  Rollout rollout{};          ///< Its latest.
  std::string imageDigest{};  ///< What its image's name meant when it was submitted, if it has an image.
};

/// One copy of a job.
struct Instance {
  std::string id;
  int index = 0;
  std::string node;  ///< Empty while it waits.
  State state = State::kPending;
  std::optional<int> exitCode;
  std::string reason;
  std::vector<std::string> drift;  ///< The hard rules that held at placement and no longer do.
  std::int64_t lostOutput = 0;     ///< The bytes of output that its node has not kept.

  /// What its processes used. Both are 0 until it ends, and if nothing was measured.
  std::int64_t peakMemoryBytes = 0;
  std::int64_t cpuTimeNanos = 0;

  std::string address;               ///< Where peers reach its node.
  std::map<std::string, int> ports;  ///< By name, from just before it starts.
  bool ready = false;                ///< It serves, and so is among its job's endpoints.
  std::string imageDigest{};         ///< That of its version of the job, if that has an image.
};

/// Where a ready instance serves. While an index is being replaced, it may have two.
struct Endpoint {
  int index = 0;
  std::string node;
  std::string address;
  std::map<std::string, int> ports;
};

/// A piece of what an instance wrote. Pieces keep to neither lines nor characters.
struct Output {
  std::string instance;
  int index = 0;
  std::string node;
  bool isStderr = false;
  std::string data;
  /// In place of data, why this instance's output, or the rest of it, cannot be had.
  std::string problem;
  /// The number of bytes before `data` that the node no longer keeps.
  std::int64_t dropped = 0;
};

/// An amount in exact units.
struct Resources {
  std::int64_t cpuMillis = 0;
  std::int64_t memoryBytes = 0;
  std::int64_t gpuMillis = 0;
  std::map<std::string, std::int64_t> named;
};

struct Node {
  std::string id;
  std::string host;
  std::string state;  ///< "UP" or "DOWN".
  bool external = false;
  bool cordoned = false;
  bool draining = false;
  std::map<std::string, std::string> attributes;  ///< As rules see them.
  Resources capacity;
  Resources used;
  int instances = 0;
  std::vector<std::string> warnings;
  std::string fault{};  ///< Why its agent cannot start processes now, if it cannot.
  /// If there are any, it runs commands only for admins and for tokens bound to these Unix accounts; "*" is any.
  std::vector<std::string> accounts{};
  std::string platform{};  ///< That of the images that it runs, such as "linux/amd64", or empty if it runs none.
  std::string noImages{};  ///< Why its agent cannot run images and what to install, if it cannot.
};

/// An instance and the node that it would get.
struct Placement {
  std::string job;
  int index = 0;
  std::string node;
};

/// An instance that would get no node.
struct Unplaced {
  std::string job;
  int index = 0;
  std::string reason;
};

/// Where jobs would land.
struct Plan {
  std::vector<Placement> placements;
  std::vector<Unplaced> unplaced;
  std::vector<std::string> warnings;
};

/// One hard condition, and the nodes that it removes.
struct FunnelStep {
  std::string condition;
  int removed = 0;
  int remaining = 0;
  int failing = 0;
};

/// A change that is enough, where the instance then goes, and how many nodes then fit.
struct Mend {
  std::string text;
  std::string node;
  int fits = 0;
};

/// How one node stands for the instance. The best feasible nodes have the rank 1.
struct NodeVerdict {
  std::string node;
  bool feasible = false;
  int affinityRank = 0;
  std::vector<std::string> failures;
};

/// Where an instance can go, and why not elsewhere.
struct Explanation {
  std::string job;
  int index = 0;
  std::string verdict;  ///< "PLACED", "PLACEABLE", "WAITING" or "IMPOSSIBLE".
  std::string summary;
  std::string node;
  std::vector<std::string> why;
  int total = 0;
  std::vector<FunnelStep> funnel;
  std::vector<Mend> mends;
  std::vector<std::string> notes;
  std::vector<NodeVerdict> nodes;
  int omitted = 0;
};

}  // namespace berth

// What a job asks for, beside its command.
#pragma once

#include <berth/affinity.h>

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace berth {

/// A time in milliseconds that knows whether it was set, since 30 seconds that you choose differ from the default.
class ScheduleTimeout : public std::chrono::milliseconds {
 public:
  constexpr ScheduleTimeout() : std::chrono::milliseconds(0) {}
  template <typename Rep, typename Period>
  constexpr ScheduleTimeout(std::chrono::duration<Rep, Period> time) : std::chrono::milliseconds(time) {}

  static constexpr ScheduleTimeout Default() {
    ScheduleTimeout timeout = kDefault;
    timeout.set_ = false;
    return timeout;
  }

  /// The value counts too, because += and its like change it without an assignment.
  constexpr bool IsDefault() const { return !set_ && count() == kDefault.count(); }

 private:
  static constexpr std::chrono::milliseconds kDefault = std::chrono::seconds(30);

  bool set_ = true;
};

/// One container registry's credentials, as Docker keeps them. With none of them, it is anonymous.
struct RegistryLogin {
  std::string username{};
  std::string password{};
  std::string identityToken{};  ///< Is traded for access, in place of a password.
  std::string registryToken{};  ///< Is sent as it is, as a bearer token.
};

/// An empty text or an unset time leaves the choice to the server.
struct InvokeOptions {
  /// Adds rules after those already there; the order counts for the two priority switches.
  InvokeOptions& AddAffinity(const Affinity& rule) { return AddAffinity({rule}); }
  InvokeOptions& AddAffinity(std::initializer_list<Affinity> rules) {
    return AddAffinity(std::vector<Affinity>(rules));
  }
  InvokeOptions& AddAffinity(std::vector<Affinity> rules) {
    for (auto& rule : rules) scheduleAffinities.push_back(std::move(rule));
    return *this;
  }

  /// Unique among live jobs.
  std::string name;
  int count = 1;
  /// For each instance: {{"cpu", "0.5"}, {"memory", "4Gi"}, {"gpu", "1"}}.
  std::map<std::string, std::string> resources;
  std::map<std::string, std::string> env;
  /// Must exist on the node, or the instance fails.
  std::string workdir;
  /// Where to start without a workdir; by default, the caller's directory.
  /// A node that lacks it uses a scratch directory.
  std::string submitDir;
  /// The container image to run in, such as "python:3.12". With an empty command, the image's own runs.
  std::string image;
  /// Paths of the node to show inside the image, each "SRC:DST" or "SRC:DST:ro".
  std::vector<std::string> mounts;
  /// For the image's registry; unless set, what Docker's config.json has for it. No credential helper is run.
  std::optional<RegistryLogin> registryLogin;
  /// Each is "key:value" or "key".
  std::vector<std::string> labels;

  std::vector<Affinity> scheduleAffinities;
  /// Ranks nodes by the first required rule that they match.
  bool requiredPriority = false;
  /// Does so for preferred rules.
  bool preferredPriority = true;
  /// Fails an instance rather than miss a preference.
  bool preferredAntiOtherLabels = false;
  std::vector<Limit> limits;
  std::vector<Spread> spread;
  /// Scopes, such as "rack", in each of which the job prefers the fewest domains.
  std::vector<std::string> pack;
  /// Places all instances or none.
  bool gang = false;
  /// An attribute, such as "rack". It makes a gang, and puts it in one domain.
  std::string together;
  /// The jobs of one submission that have the same group are placed all or none, and fail together.
  std::string group;
  /// The TCP ports that each instance needs, by name. 0 asks for any that is free.
  std::map<std::string, int> ports;
  /// The values of berth.dedicated that the job may run on.
  std::vector<std::string> tolerate;
  /// "spread", "pack" or "thrifty".
  std::string strategy;
  /// Orders waiting work, higher first.
  int priority = 0;
  /// The digest that `berth upload DIR` printed. Each instance starts in a private copy of those files.
  std::string upload;
  /// Keeps standard input open for `berth attach`. The macro `stdin` has the field's own name.
  bool openStdin = false;
  /// Is openStdin, with a terminal for all three streams.
  bool tty = false;
  /// Lets the job use reserved room and go past its owner's caps.
  /// It is stopped and queued again when other work needs its room.
  bool preemptible = false;

  /// Picks the indexes to run, as in "3,7,10-20".
  std::string indexes;
  /// The most instances that run at once. Zero is no limit.
  int maxRunning = 0;
  /// How many more times a failed index is tried.
  int retries = 0;
  /// Jobs that must succeed first, each a name or "@ID".
  std::vector<std::string> after;
  /// Jobs that must end first, in any way.
  std::vector<std::string> afterAny;

  /// Fails an instance that has waited so long for a node. Zero is no limit.
  /// Until you set it, its 30 seconds stand in for matchTimeout, and so do not run in a mere queue.
  ScheduleTimeout scheduleTimeout = ScheduleTimeout::Default();
  /// Is like scheduleTimeout, but does not run while an instance waits only for room or its turn. Zero is no limit.
  std::optional<std::chrono::milliseconds> matchTimeout;
  /// Fails an instance that cannot be placed at once.
  bool noWait = false;
  std::optional<std::chrono::milliseconds> timeLimit;
  /// The time from SIGTERM to SIGKILL; 10 seconds unless given.
  std::optional<std::chrono::milliseconds> stopGrace;
  /// "never", "on-failure" or "always".
  std::string restart;
  /// How long a restartable instance's node may be down; 2 minutes unless given.
  std::optional<std::chrono::milliseconds> replaceAfter;
  /// In place of replaceAfter, for work that must not run twice.
  bool neverReplace = false;
  /// When an instance serves: "http:PORT/PATH", "tcp:PORT" or "exec:COMMAND", where PORT is a name in ports.
  /// Without it, an instance is ready once it has stayed up for 10 seconds.
  std::string ready;
  /// How long a restartable instance may fail its probe; unless given, 10 minutes at its start and 1 minute later.
  std::optional<std::chrono::milliseconds> readyTimeout;
  /// How many instances a rollover, drain or rebalance replaces at a time. Zero means one.
  int parallel = 0;
  /// Lets this job replace a different live one of its name.
  bool replace = false;
};

}  // namespace berth

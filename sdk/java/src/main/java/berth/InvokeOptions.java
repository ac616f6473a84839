package berth;

import berth.affinity.Affinity;
import berth.affinity.AffinityKind;
import berth.affinity.AffinityType;
import berth.affinity.LabelOperator;
import berth.affinity.Limit;
import berth.affinity.Spread;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;

/** What a job asks for, beside its command. It never changes, so jobs and threads may share it. */
public final class InvokeOptions {
  private static final Duration DEFAULT_TIMEOUT = Duration.ofSeconds(30);

  private final Message job;
  private final boolean replace;
  private final String image;
  // It is null unless it was given.
  private final RegistryLogin login;

  private InvokeOptions(Message job, Builder given) {
    this.job = job;
    replace = given.replace;
    image = given.image;
    login = given.login;
  }

  public static Builder builder() {
    return new Builder();
  }

  /** Gives the API's Job. A null command makes a hold. */
  Message spec(List<String> command) {
    if (command == null) {
      return job.copy().set("hold", true);
    }
    Message spec = job.copy().set("command", command);
    RegistryLogin sent = login == null && !image.isEmpty() ? Docker.loginFor(image, System.getenv()) : login;
    if (sent != null && !sent.equals(RegistryLogin.ANONYMOUS)) {
      spec.set("registryLogin", sent.message());
    }
    return spec.has("workdir") || spec.has("submitDir") ? spec : spec.set("submitDir", CurrentDirectory.name());
  }

  Message submission(List<String> command) {
    return new Message().set("jobs", List.of(spec(command)), spec -> spec).set("replace", replace);
  }

  /** Gathers options. The server judges them, when the job is submitted. */
  public static final class Builder {
    private final Message job = new Message();
    private final Map<String, String> resources = new TreeMap<>();
    private final Map<String, String> env = new TreeMap<>();
    private final Map<String, Integer> ports = new TreeMap<>();
    private final List<String> labels = new ArrayList<>();
    private final List<String> mounts = new ArrayList<>();
    private final List<Affinity> affinities = new ArrayList<>();
    private final List<Limit> limits = new ArrayList<>();
    private final List<Spread> spread = new ArrayList<>();
    // These two are null until they are set.
    private Duration scheduleTimeout;
    private Duration matchTimeout;
    private boolean noWait;
    private boolean replace;
    private String image = "";
    private RegistryLogin login;

    /** Is unique among live jobs. Without one, the server makes one up. */
    public Builder name(String name) {
      job.set("name", name);
      return this;
    }

    /** Sets the number of instances, which is 1 unless given. */
    public Builder count(int count) {
      if (count < 1) {
        // The API would read 0 as 1.
        throw new InvalidException("the count is " + count + "; give 1 or more");
      }
      job.set("count", count);
      return this;
    }

    /** Asks for an amount for each instance: {@code ("cpu", "0.5")}, {@code ("memory", "4Gi")}. */
    public Builder addResource(String name, String amount) {
      resources.put(name, amount);
      return this;
    }

    public Builder addEnv(String name, String value) {
      env.put(name, value);
      return this;
    }

    /** Must exist on the node, or the instance fails. */
    public Builder workdir(String path) {
      job.set("workdir", path);
      return this;
    }

    /**
     * Is where to start without a workdir; by default, the caller's directory. A node that lacks it uses a
     * scratch directory.
     */
    public Builder submitDir(String path) {
      job.set("submitDir", path);
      return this;
    }

    /** Runs the job in a container image, such as "python:3.12". With an empty command, the image's own runs. */
    public Builder image(String name) {
      image = Objects.requireNonNull(name, "image");
      return this;
    }

    /** Shows a path of the node inside the image: "SRC:DST" or "SRC:DST:ro". */
    public Builder addMount(String mount) {
      mounts.add(mount);
      return this;
    }

    /** Is for the image's registry; unless given, what {@code docker login} has left for it. */
    public Builder registryLogin(RegistryLogin given) {
      login = given;
      return this;
    }

    /** Labels each instance with "key:value" or "key". */
    public Builder addLabel(String label) {
      labels.add(label);
      return this;
    }

    /** Sets the rules, in order, in place of any given so far. The list is copied. */
    public Builder scheduleAffinity(List<Affinity> rules) {
      affinities.clear();
      affinities.addAll(rules);
      return this;
    }

    public Builder addAffinity(Affinity rule) {
      affinities.add(rule);
      return this;
    }

    public Builder addResourceAffinity(AffinityType type, List<LabelOperator> operators) {
      return addAffinity(new Affinity(AffinityKind.RESOURCE, type, operators));
    }

    public Builder addInstanceAffinity(AffinityType type, List<LabelOperator> operators) {
      return addAffinity(new Affinity(AffinityKind.INSTANCE, type, operators));
    }

    /** Ranks nodes by the first required rule that they match. */
    public Builder requiredPriority(boolean on) {
      job.set("requiredPriority", on);
      return this;
    }

    /** Ranks nodes by the first preferred rule that they match. It is on unless turned off. */
    public Builder preferredPriority(boolean on) {
      job.setOptional("preferredPriority", on ? null : Boolean.FALSE);
      return this;
    }

    /** Fails an instance rather than miss a preference. */
    public Builder preferredAntiOtherLabels(boolean on) {
      job.set("preferredAntiOtherLabels", on);
      return this;
    }

    public Builder addLimit(Limit limit) {
      limits.add(limit);
      return this;
    }

    public Builder addSpread(Spread rule) {
      spread.add(rule);
      return this;
    }

    /** Places all instances or none. */
    public Builder gang(boolean on) {
      job.set("gang", on);
      return this;
    }

    /** Makes a gang, and puts it in one domain of an attribute such as "rack". */
    public Builder together(String attribute) {
      job.set("together", attribute);
      return this;
    }

    /** The jobs of one submission that have the same group are placed all or none, and fail together. */
    public Builder group(String name) {
      job.set("group", name);
      return this;
    }

    /** Gives each instance a free TCP port, in the variable BERTH_PORT_ and the name. */
    public Builder addPort(String name) {
      return addPort(name, 0);
    }

    /** Asks for one port, and so for a node where that is free. */
    public Builder addPort(String name, int number) {
      ports.put(name, number);
      return this;
    }

    /** Lists scopes, such as "rack", in each of which the job prefers the fewest domains. */
    public Builder pack(List<String> scopes) {
      job.set("pack", scopes);
      return this;
    }

    /** Lists the values of berth.dedicated that the job may run on. */
    public Builder tolerate(List<String> values) {
      job.set("tolerate", values);
      return this;
    }

    /** Is "spread", "pack" or "thrifty". */
    public Builder strategy(String name) {
      job.set("strategy", name);
      return this;
    }

    /** Orders waiting work, higher first. */
    public Builder priority(int priority) {
      job.set("priority", priority);
      return this;
    }

    /** Starts each instance in a private copy of the files whose digest {@code berth upload DIR} printed. */
    public Builder upload(String digest) {
      job.set("upload", digest);
      return this;
    }

    /** Picks the indexes to run, as in "3,7,10-20". */
    public Builder indexes(String list) {
      job.set("indexes", list);
      return this;
    }

    /** Is the most instances that run at once; 0 is no limit. */
    public Builder maxRunning(int most) {
      job.set("maxRunning", most);
      return this;
    }

    /** Is how many more times a failed index is tried. */
    public Builder retries(int count) {
      job.set("retries", count);
      return this;
    }

    /** Lists jobs that must succeed first, each a name or "@ID". */
    public Builder after(List<String> jobs) {
      job.set("after", jobs);
      return this;
    }

    /** Lists jobs that must end first, in any way. */
    public Builder afterAny(List<String> jobs) {
      job.set("afterAny", jobs);
      return this;
    }

    /** Keeps standard input open for {@code berth attach}. */
    public Builder stdin(boolean on) {
      job.set("stdin", on);
      return this;
    }

    /** Is {@link #stdin}, with a terminal for all three streams. */
    public Builder tty(boolean on) {
      job.set("tty", on);
      return this;
    }

    /**
     * Lets the job use reserved room and go past its owner's caps.
     * It is stopped and queued again when other work needs its room.
     */
    public Builder preemptible(boolean on) {
      job.set("preemptible", on);
      return this;
    }

    /** Fails an instance that has waited so long for a node, whatever it waits for. Zero is no limit. */
    public Builder scheduleTimeout(Duration time) {
      scheduleTimeout = Objects.requireNonNull(time, "scheduleTimeout");
      return this;
    }

    /**
     * Is like {@link #scheduleTimeout}, but does not run while an instance waits only for room or its turn.
     * It is 30 seconds unless one of the two is given. Zero is no limit.
     */
    public Builder matchTimeout(Duration time) {
      matchTimeout = Objects.requireNonNull(time, "matchTimeout");
      return this;
    }

    /** Fails an instance that cannot be placed at once. */
    public Builder noWait(boolean on) {
      noWait = on;
      return this;
    }

    /** Stops an instance that has run so long. */
    public Builder timeLimit(Duration time) {
      return time("timeLimit", time);
    }

    /** Is the time from SIGTERM to SIGKILL: 10 seconds unless given. */
    public Builder stopGrace(Duration time) {
      return time("stopGrace", time);
    }

    /** Is "never", the default, or "on-failure" or "always". */
    public Builder restart(String when) {
      job.set("restart", when);
      return this;
    }

    /** Is how long a restartable instance's node may be down: 2 minutes unless given. */
    public Builder replaceAfter(Duration time) {
      return time("replaceAfter", time);
    }

    /** Stands in place of {@link #replaceAfter}, for work that must not run twice. */
    public Builder neverReplace(boolean on) {
      job.set("neverReplace", on);
      return this;
    }

    /**
     * Says when an instance serves: "http:PORT/PATH", "tcp:PORT" or "exec:COMMAND", where PORT is a port's name.
     * Without it, an instance is ready once it has stayed up for 10 seconds.
     */
    public Builder ready(String probe) {
      job.set("ready", probe);
      return this;
    }

    /** Is how long a restartable instance may fail its probe: unless given, 10 minutes at its start and 1 later. */
    public Builder readyTimeout(Duration time) {
      return time("readyTimeout", time);
    }

    /** Is how many instances a rollover, drain or rebalance replaces at a time: 1 unless given. */
    public Builder parallel(int count) {
      job.set("parallel", count);
      return this;
    }

    /** Lets this job replace a different live one of its name. */
    public Builder replace(boolean on) {
      replace = on;
      return this;
    }

    private Builder time(String name, Duration time) {
      if (time.isZero()) {
        throw new InvalidException(name + " is 0, which the server reads as unset; leave it out, or give 1 ms or more");
      }
      job.set(name, time);
      return this;
    }

    public InvokeOptions build() {
      Message whole = job.copy()
          .set("resources", resources)
          .set("env", env)
          .setOptional("ports", ports.isEmpty() ? null : ports)
          .set("image", image)
          .set("mounts", mounts)
          .set("labels", labels)
          .set("affinities", affinities, Rules::affinity)
          .set("limits", limits, Rules::limit)
          .set("spread", spread, Rules::spread)
          .set("noWait", noWait);
      if (!noWait) {
        Duration usual = scheduleTimeout == null ? DEFAULT_TIMEOUT : Duration.ZERO;
        whole.set("scheduleTimeout", Objects.requireNonNullElse(scheduleTimeout, Duration.ZERO));
        whole.set("matchTimeout", Objects.requireNonNullElse(matchTimeout, usual));
      }
      return new InvokeOptions(whole, this);
    }
  }
}

package berth;

import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Function;

/**
 * Talks to one cluster. Make one and share it between threads: it keeps its connections between calls,
 * and lets them go when it is collected.
 *
 * <p>A call that fails throws a {@link BerthException}. One whose thread is interrupted throws
 * {@link java.util.concurrent.CancellationException}, and leaves the thread interrupted.
 */
public final class Client {
  private record Submission(JobStatus job, List<String> warnings) {}

  private record Submitted(List<Submission> submissions) {}

  private record Planned(Plan plan) {}

  private record Stopped(List<String> jobIds) {}

  private record Changed(List<String> warnings) {}

  private record Nodes(List<Node> nodes, String nextPageToken) implements Channel.Page {}

  private final Channel channel;

  Client(Settings settings, Duration timeout) {
    channel = new Channel(new Servers(settings), new Transport(settings), timeout);
  }

  /**
   * Finds the server as the CLI does: from BERTH_ADDR and BERTH_TOKEN, the file of {@code berth login}, or
   * the data directory. The first call connects.
   */
  public static Client create() {
    return builder().build();
  }

  public static Builder builder() {
    return new Builder();
  }

  public Job submit(List<String> command) {
    return submit(command, InvokeOptions.builder().build());
  }

  /** Submits a program and its arguments, and does not wait for a node. Retries never make a second job. */
  public Job submit(List<String> command, InvokeOptions options) {
    return submit(command, options, "");
  }

  /** Submits under a request id. For an hour, the same request with it gets the first answer, in any process. */
  public Job submit(List<String> command, InvokeOptions options, String requestId) {
    return send(options.submission(List.copyOf(command)), requestId);
  }

  /** Submits a job that runs nothing, and holds capacity and labels until it is stopped. */
  public Job hold(InvokeOptions options) {
    return hold(options, "");
  }

  /** Holds under a request id, as {@link #submit(List, InvokeOptions, String)} submits. */
  public Job hold(InvokeOptions options, String requestId) {
    return send(options.submission(null), requestId);
  }

  /** Finds your own latest job of a name, or else anyone's latest. "@ID" finds the job with that id. */
  public Job job(String name) {
    return new Job(channel, channel.call("GetJob", new Message().set("job", name), Job.Reply.class).job(), List.of());
  }

  /** Is {@link Job#stop()} for every live job of an owner, and gives their ids. Only an admin may name another. */
  public List<String> stopOwner(String owner) {
    return stopOwner(owner, false);
  }

  /** Is {@link Job#stop(boolean)} for every live job of an owner. */
  public List<String> stopOwner(String owner, boolean force) {
    Message request = new Message().set("owner", owner).set("force", force).set("requestId", Channel.newRequestId());
    return channel.call("Stop", request, Stopped.class).jobIds();
  }

  /** Says where jobs, taken in order, would land. Nothing changes. */
  public Plan plan(InvokeOptions... jobs) {
    return planAs(List.of(), jobs);
  }

  /** Is {@link #plan} for holds, which may also go to external nodes. */
  public Plan planHolds(InvokeOptions... jobs) {
    return planAs(null, jobs);
  }

  /** Says where a job could go, and why not elsewhere, without submitting it. */
  public Explanation explain(InvokeOptions options) {
    return explainAs(List.of(), options);
  }

  /** Is {@link #explain} for a hold. */
  public Explanation explainHold(InvokeOptions options) {
    return explainAs(null, options);
  }

  public List<Node> nodes() {
    return nodes("");
  }

  /** Lists, by id, the nodes that match a selector such as {@code disk=ssd, cores>=16}. */
  public List<Node> nodes(String selector) {
    return channel.list("ListNodes", new Message().set("selector", selector), Nodes.class, Nodes::nodes);
  }

  /**
   * Makes these the admin's attributes on each node, all or nothing. Those for a node that the cluster does
   * not know are kept until it joins.
   *
   * @return warnings, which name such nodes
   */
  public List<String> replaceAttributes(Map<String, List<Attribute>> nodes) {
    return replaceAttributes(nodes, false);
  }

  public List<String> replaceAttributes(Map<String, List<Attribute>> nodes, boolean failOnUnknownNodes) {
    return change("replace", nodes, Client::attribute, failOnUnknownNodes);
  }

  /** Is {@link #replaceAttributes(Map)}, but keeps the attributes that it does not name. */
  public List<String> updateAttributes(Map<String, List<Attribute>> nodes) {
    return updateAttributes(nodes, false);
  }

  public List<String> updateAttributes(Map<String, List<Attribute>> nodes, boolean failOnUnknownNodes) {
    return change("update", nodes, Client::attribute, failOnUnknownNodes);
  }

  /** Removes attributes by name, all or nothing, and gives warnings. The node "*" is all that have them. */
  public List<String> removeAttributes(Map<String, List<String>> nodes) {
    return removeAttributes(nodes, false);
  }

  public List<String> removeAttributes(Map<String, List<String>> nodes, boolean failOnUnknownNodes) {
    return change("remove", nodes, name -> new Message().set("name", name), failOnUnknownNodes);
  }

  private Job send(Message request, String requestId) {
    request.set("requestId", requestId.isEmpty() ? Channel.newRequestId() : requestId);
    Submission made = channel.call("Submit", request, Submitted.class).submissions().get(0);
    return new Job(channel, made.job(), logged(made.warnings()));
  }

  private Plan planAs(List<String> command, InvokeOptions... jobs) {
    Message request = new Message().set("jobs", List.of(jobs), options -> options.spec(command));
    return channel.call("Plan", request, Planned.class).plan();
  }

  private Explanation explainAs(List<String> command, InvokeOptions options) {
    return channel.call("Explain", new Message().set("spec", options.spec(command)), Job.Reply.class).explanation();
  }

  private <T> List<String> change(
      String operation, Map<String, List<T>> nodes, Function<T, Message> encode, boolean failOnUnknownNodes) {
    Message change = new Message()
        .set("operation", operation)
        .set("nodes", List.copyOf(new TreeMap<>(nodes).keySet()),
            node -> new Message().set("node", node).set("attributes", nodes.get(node), encode))
        .set("failOnUnknownNodes", failOnUnknownNodes);
    Message request = new Message().set("change", change).set("requestId", Channel.newRequestId());
    return logged(channel.call("ChangeAttributes", request, Changed.class).warnings());
  }

  private static Message attribute(Attribute given) {
    return new Message().set("name", given.name()).set("value", given.value()).setOptional("type", given.type());
  }

  private static List<String> logged(List<String> warnings) {
    warnings.forEach(warning -> System.getLogger("berth").log(System.Logger.Level.WARNING, warning));
    return warnings;
  }

  /** Says how to reach a cluster. What is not given is found as {@link #create} finds it. */
  public static final class Builder {
    private String addr;
    private String token;
    private Path caFile;
    private Path dataDir;
    private Duration timeout = Duration.ofSeconds(30);

    private Builder() {}

    /** Is a URL or HOST:PORT, or several with commas between. */
    public Builder addr(String addresses) {
      addr = addresses;
      return this;
    }

    public Builder token(String text) {
      token = text;
      return this;
    }

    /** Names the authority of a server that was given its certificate. The token names Berth's own. */
    public Builder caFile(Path pem) {
      caFile = pem;
      return this;
    }

    /** Is that of a server on this machine. It comes before the environment and the login file. */
    public Builder dataDir(Path dir) {
      dataDir = dir;
      return this;
    }

    /** Bounds each call with its retries, but not a wait or a followed log: 30 seconds unless given. */
    public Builder timeout(Duration time) {
      if (time.isNegative() || time.isZero()) {
        throw new InvalidException("the time-out is " + time + "; give a positive one");
      }
      timeout = time;
      return this;
    }

    public Client build() {
      return new Client(new Settings(addr, token, caFile, dataDir, System.getenv()), timeout);
    }
  }
}

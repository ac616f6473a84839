package berth;

import java.io.ByteArrayOutputStream;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.Comparator;
import java.util.List;
import java.util.stream.Stream;

/** One run of a job, whatever is submitted under its name later. A {@link Client} makes these. */
public final class Job {
  /** A wait is a row of calls of this length, so that it notices a server that has vanished. */
  private static final Duration HOLD = Duration.ofSeconds(20);
  /** What each of those calls allows for its reply. */
  private static final Duration GRACE = Duration.ofSeconds(5);

  /** Serves for GetJob, Wait, Rollback and Explain, which each fill a part. */
  record Reply(boolean done, JobStatus job, Explanation explanation, String failure, String failedInstance) {}

  private record Instances(List<Instance> instances, String nextPageToken) implements Channel.Page {}

  private final Channel channel;
  private final String id;
  private final String name;
  private final List<String> warnings;

  Job(Channel channel, JobStatus status, List<String> warnings) {
    this.channel = channel;
    this.id = status.id();
    this.name = status.name();
    this.warnings = List.copyOf(warnings);
  }

  public String id() {
    return id;
  }

  public String name() {
    return name;
  }

  /** Gives what the server found odd in the submission. They are logged too. */
  public List<String> warnings() {
    return warnings;
  }

  /** Says how the job stands now. */
  public JobStatus status() {
    return channel.call("GetJob", byId(), Reply.class).job();
  }

  /** Lists the job's live instances and its recently finished ones, with their nodes. */
  public List<Instance> instances() {
    return channel.list("ListInstances", byId(), Instances.class, Instances::instances);
  }

  /**
   * Returns when the job has ended, outlasting restarts of the server. A job that ran and failed is no
   * error: see its state and exit code.
   *
   * @throws UnschedulableException if it found no node
   */
  public JobStatus await() {
    return await(Deadline.FOREVER);
  }

  /** Is {@link #await()} with a limit. After a {@link TimedOutException} the job goes on. */
  public JobStatus await(Duration limit) {
    return waitFor(byId(), Deadline.in(limit));
  }

  /** Is {@link #await()}, but also returns once no instance waits for a node. */
  public JobStatus awaitPlaced() {
    return awaitPlaced(Deadline.FOREVER);
  }

  /** Is {@link #awaitPlaced()} with a limit. */
  public JobStatus awaitPlaced(Duration limit) {
    return waitFor(byId().set("untilPlaced", true), Deadline.in(limit));
  }

  /**
   * Returns once every instance is ready in the newest version.
   *
   * @throws NotReadyException if that version is rolled back, even before the call, or the job ends
   */
  public JobStatus awaitReady() {
    return awaitReady(Deadline.FOREVER);
  }

  /** Is {@link #awaitReady()} with a limit. */
  public JobStatus awaitReady(Duration limit) {
    return waitFor(byId().set("untilReady", true), Deadline.in(limit));
  }

  /** Lists the ready instances, by index. */
  public List<Endpoint> endpoints() {
    return channel.call("GetEndpoints", byId(), EndpointWatch.Reply.class).endpoints();
  }

  /** Streams the endpoints now, and the whole list again after each change, until the stream is closed. */
  public Stream<List<Endpoint>> watchEndpoints() {
    return new EndpointWatch(channel, id).stream();
  }

  /** Begins to take a service back to its previous version. {@link #awaitReady()} waits for the end of that. */
  public JobStatus rollback() {
    return channel.call("Rollback", byId().set("requestId", Channel.newRequestId()), Reply.class).job();
  }

  /**
   * Streams output from its beginning; with follow, until the job ends. If the connection breaks, nothing
   * is repeated or lost. Close a stream that you do not read to its end.
   */
  public Stream<Output> logs(boolean follow) {
    return new Logs(channel, id, null, follow).stream();
  }

  /** Is {@link #logs(boolean)} for the instances with one index. */
  public Stream<Output> logs(boolean follow, int index) {
    return new Logs(channel, id, index, follow).stream();
  }

  /** Waits for the job to end, and gives its whole standard output as UTF-8, instance by instance. */
  public String output() {
    await();
    ByteArrayOutputStream text = new ByteArrayOutputStream();
    try (Stream<Output> pieces = logs(false)) {
      pieces.sorted(Comparator.comparingInt(Output::index)).forEachOrdered(piece -> {
        String instance = name + "/" + piece.index();
        if (!piece.problem().isEmpty()) {
          throw new BerthException("the output of " + instance + " cannot be had: " + piece.problem());
        }
        if (!piece.stderr()) {
          if (piece.dropped() > 0) {
            throw new BerthException(instance + " wrote more than its node keeps; logs gives the rest");
          }
          text.writeBytes(piece.data());
        }
      });
    }
    return text.toString(StandardCharsets.UTF_8);
  }

  /** Stops the job, unless it has ended. Its processes get their grace period; {@link #await()} waits for that. */
  public void stop() {
    stop(false);
  }

  /** Is {@link #stop()}, but with force it sends SIGKILL now, also to what is stopping already. */
  public void stop(boolean force) {
    channel.call("Stop", byId().set("force", force).set("requestId", Channel.newRequestId()), Object.class);
  }

  /** Says where the next instance can go, and why not elsewhere. */
  public Explanation explain() {
    return explain(byReference());
  }

  /** Says where one instance is or can go, and why not elsewhere. */
  public Explanation explain(int index) {
    return explain(byReference().setOptional("index", index));
  }

  private Explanation explain(Message request) {
    return channel.call("Explain", request, Reply.class).explanation();
  }

  @Override
  public String toString() {
    return name + " (" + id + ")";
  }

  private JobStatus waitFor(Message request, Deadline end) {
    boolean untilReady = request.has("untilReady");
    while (true) {
      Duration hold = Deadline.shorter(end.left(), HOLD);
      request.set("timeout", hold);
      Reply reply;
      try {
        reply = channel.call("Wait", request, Reply.class, Deadline.in(hold.plus(GRACE)));
      } catch (UnreachableException | TimedOutException e) {
        if (end.passed() || e instanceof UntrustedException) {
          throw e;
        }
        continue;
      }
      if (reply.done()) {
        return outcome(reply, untilReady);
      } else if (end.passed()) {
        String state = untilReady ? "not ready" : reply.job().state().toString();
        throw new TimedOutException("the wait ran out, and job " + name + " is still " + state);
      } else if (untilReady && !request.has("version")) {
        request.set("version", reply.job().version()); // so that a rollback between two calls is noticed
      }
    }
  }

  private static JobStatus outcome(Reply reply, boolean untilReady) {
    if (reply.job().unschedulable()) {
      throw new UnschedulableException(reply.job(), reply.explanation());
    } else if (untilReady && !reply.failure().isEmpty()) {
      throw new NotReadyException(reply.job(), reply.failure(), reply.failedInstance());
    }
    return reply.job();
  }

  private Message byId() {
    return new Message().set("jobId", id);
  }

  private Message byReference() {
    return new Message().set("job", "@" + id);
  }
}

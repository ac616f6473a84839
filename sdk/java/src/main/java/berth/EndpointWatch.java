package berth;

import java.util.List;

/** Reads a job's endpoints as they change. */
final class EndpointWatch extends Feed<EndpointWatch.Reply, List<Endpoint>> {
  /** Serves for GetEndpoints too. */
  record Reply(List<Endpoint> endpoints) {}

  private final String jobId;
  private Reply last;

  EndpointWatch(Channel channel, String jobId) {
    super(channel, "WatchEndpoints", Reply.class, true);
    this.jobId = jobId;
  }

  @Override
  Message request() {
    return new Message().set("jobId", jobId);
  }

  /** A stream that resumes begins with the list as it is, changed or not. */
  @Override
  List<Endpoint> take(Reply reply) {
    if (reply.equals(last)) {
      return null;
    }
    last = reply;
    return List.copyOf(reply.endpoints());
  }
}

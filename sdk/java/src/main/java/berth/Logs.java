package berth;

import java.io.IOException;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.Spliterator;
import java.util.Spliterators;
import java.util.function.Consumer;

/** Reads a job's output. When the stream breaks it asks for the rest, so that nothing is repeated or lost. */
final class Logs extends Spliterators.AbstractSpliterator<Output> {
  private record Piece(
      String instance, int index, String node, boolean stderr, long offset, byte[] data, String problem) {}

  private final Channel channel;
  private final Message request;
  private final boolean follow;
  /** Counts the bytes had so far, by instance and then stream. */
  private final Map<String, Map<String, Long>> had = new HashMap<>();
  /** Has each instance and problem told so far, since a resumed stream tells of them again. */
  private final Set<List<String>> troubled = new HashSet<>();
  // Another thread may close the stream.
  private volatile Body body;
  private volatile boolean closed;

  Logs(Channel channel, String jobId, Integer index, boolean follow) {
    super(Long.MAX_VALUE, ORDERED | NONNULL);
    this.channel = channel;
    this.request = new Message().set("jobId", jobId).setOptional("index", index).set("follow", follow);
    this.follow = follow;
  }

  @Override
  public boolean tryAdvance(Consumer<? super Output> action) {
    Output output = next();
    if (output != null) {
      action.accept(output);
    }
    return output != null;
  }

  @Override
  public Spliterator<Output> trySplit() {
    return null; // splitting would hold pieces back until a batch is full
  }

  void close() {
    closed = true;
    hangUp();
  }

  private Output next() {
    while (true) {
      Deadline deadline = Deadline.in(channel.timeout());
      try {
        return channel.servers().retry(deadline, url -> read(url, deadline));
      } catch (UnreachableException | TimedOutException e) {
        // A quiet job looks like a vanished server. Asking again serves for both.
        if (!follow || e instanceof UntrustedException) {
          throw e;
        }
      }
    }
  }

  private Output read(String url, Deadline deadline) throws IOException, InterruptedException {
    Output output = null;
    try {
      if (body == null && !closed) {
        body = channel.transport().open(url, "Logs", request.setOptional("from", had), deadline);
      }
      while (output == null && !closed) {
        Piece piece = Transport.next(body, Piece.class, deadline);
        if (piece == null) {
          closed = true;
        } else {
          output = take(piece);
        }
      }
      return output;
    } finally {
      if (output == null) {
        hangUp();
        body = null;
      }
    }
  }

  /** Gives null for a piece that holds no news. */
  private Output take(Piece piece) {
    long dropped = 0;
    if (piece.data().length > 0) {
      Map<String, Long> offsets = had.computeIfAbsent(piece.instance(), id -> new HashMap<>());
      String stream = piece.stderr() ? "stderr" : "stdout";
      dropped = piece.offset() - offsets.getOrDefault(stream, 0L);
      offsets.put(stream, piece.offset() + piece.data().length);
    } else if (piece.problem().isEmpty() || !troubled.add(List.of(piece.instance(), piece.problem()))) {
      return null;
    }
    return new Output(
        piece.instance(), piece.index(), piece.node(), piece.stderr(), piece.data(), dropped, piece.problem());
  }

  private void hangUp() {
    Body open = body;
    if (open != null) {
      open.close();
    }
  }
}

package berth;

import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** Reads a job's output. When the stream breaks it asks for the rest, so that nothing is repeated or lost. */
final class Logs extends Feed<Logs.Piece, Output> {
  record Piece(
      String instance, int index, String node, boolean stderr, long offset, byte[] data, String problem) {}

  private final Message request;
  /** Counts the bytes had so far, by instance and then stream. */
  private final Map<String, Map<String, Long>> had = new HashMap<>();
  /** Has each instance and problem told so far, since a resumed stream tells of them again. */
  private final Set<List<String>> troubled = new HashSet<>();

  Logs(Channel channel, String jobId, Integer index, boolean follow) {
    super(channel, "Logs", Piece.class, follow);
    this.request = new Message().set("jobId", jobId).setOptional("index", index).set("follow", follow);
  }

  @Override
  Message request() {
    return request.setOptional("from", had);
  }

  @Override
  Output take(Piece piece) {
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
}

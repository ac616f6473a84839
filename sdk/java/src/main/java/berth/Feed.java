package berth;

import java.io.IOException;
import java.util.Spliterator;
import java.util.Spliterators;
import java.util.function.Consumer;
import java.util.stream.Stream;
import java.util.stream.StreamSupport;

/** Reads a stream of messages M as items T, and opens it again when it breaks. */
abstract class Feed<M, T> extends Spliterators.AbstractSpliterator<T> {
  private final Channel channel;
  private final String method;
  private final Class<M> type;
  /** Is set if it looks for its server without end. */
  private final boolean patient;
  // Another thread may close the stream.
  private volatile Body body;
  private volatile boolean closed;

  Feed(Channel channel, String method, Class<M> type, boolean patient) {
    super(Long.MAX_VALUE, ORDERED | NONNULL);
    this.channel = channel;
    this.method = method;
    this.type = type;
    this.patient = patient;
  }

  /** Asks for what has yet to come. */
  abstract Message request();

  /** Gives null for a message that holds no news. */
  abstract T take(M message);

  Stream<T> stream() {
    return StreamSupport.stream(this, false).onClose(this::close);
  }

  @Override
  public boolean tryAdvance(Consumer<? super T> action) {
    T item = next();
    if (item != null) {
      action.accept(item);
    }
    return item != null;
  }

  @Override
  public Spliterator<T> trySplit() {
    return null; // splitting would hold items back until a batch is full
  }

  private void close() {
    closed = true;
    hangUp();
  }

  private T next() {
    while (true) {
      Deadline deadline = Deadline.in(channel.timeout());
      try {
        return channel.servers().retry(deadline, url -> read(url, deadline));
      } catch (UnreachableException | TimedOutException e) {
        // A quiet job looks like a vanished server. Asking again serves for both.
        if (!patient || e instanceof UntrustedException) {
          throw e;
        }
      }
    }
  }

  private T read(String url, Deadline deadline) throws IOException, InterruptedException {
    T item = null;
    try {
      if (body == null && !closed) {
        body = channel.transport().open(url, method, request(), deadline);
      }
      while (item == null && !closed) {
        M message = Transport.next(body, type, deadline);
        if (message == null) {
          closed = true;
        } else {
          item = take(message);
        }
      }
      return item;
    } finally {
      if (item == null) {
        hangUp();
        body = null;
      }
    }
  }

  private void hangUp() {
    Body open = body;
    if (open != null) {
      open.close();
    }
  }
}

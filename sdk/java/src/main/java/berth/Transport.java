package berth;

import java.io.IOException;
import java.net.ConnectException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.ByteBuffer;
import java.time.Duration;

/** Makes single attempts at calls, in Connect's JSON over HTTP/1.1, on connections that it keeps. */
final class Transport {
  private final HttpClient http;
  private final String authorization;
  private final Proxies proxies;

  Transport(Settings settings) {
    authorization = "Bearer " + settings.token().text();
    proxies = new Proxies(settings.environment());
    proxies.allowPasswordFor(settings.servers());
    http = HttpClient.newBuilder()
        .version(HttpClient.Version.HTTP_1_1)
        .followRedirects(HttpClient.Redirect.NEVER)
        .connectTimeout(Duration.ofSeconds(5))
        .proxy(proxies)
        .sslContext(new Trust(settings.authority(), settings.caFile()).context())
        .build();
  }

  <T> T call(String url, String method, Message request, Class<T> reply, Deadline deadline)
      throws IOException, InterruptedException {
    try (Body body = post(url, method, "application/json", request.bytes(), deadline)) {
      return Replies.read(body.readAll(deadline), reply);
    }
  }

  /** Starts a stream. The caller closes it. */
  Body open(String url, String method, Message request, Deadline deadline) throws IOException, InterruptedException {
    byte[] json = request.bytes();
    byte[] framed = ByteBuffer.allocate(5 + json.length).put((byte) 0).putInt(json.length).put(json).array();
    return post(url, method, "application/connect+json", framed, deadline);
  }

  /** Gives a stream's next message, or null at its proper end. */
  static <T> T next(Body stream, Class<T> type, Deadline deadline) throws IOException, InterruptedException {
    record End(Refusal.Sent error) {}

    ByteBuffer head = ByteBuffer.wrap(stream.read(5, deadline));
    boolean last = (head.get() & 2) != 0;
    byte[] json = stream.read(head.getInt(), deadline);
    if (!last) {
      return Replies.read(json, type);
    }
    stream.readAll(deadline); // or the connection cannot be used again
    End end = Replies.read(json, End.class);
    if (end.error() != null) {
      throw new Refusal(end.error());
    }
    return null;
  }

  private Body post(String url, String method, String contentType, byte[] content, Deadline deadline)
      throws IOException, InterruptedException {
    URI uri = URI.create(url + "/berth.v1.BerthService/" + method);
    HttpRequest.Builder request = HttpRequest.newBuilder(uri)
        .header("Authorization", authorization)
        .header("Content-Type", contentType)
        .timeout(deadline.left())
        .POST(HttpRequest.BodyPublishers.ofByteArray(content));
    HttpResponse<Body> response = send(request, proxies.named(uri));
    if (response.statusCode() == 200) {
      return response.body();
    }
    try (Body body = response.body()) {
      throw Refusal.of(response.statusCode(), body.readAll(deadline));
    }
  }

  private HttpResponse<Body> send(HttpRequest.Builder request, Proxies.Named proxy)
      throws IOException, InterruptedException {
    if (proxy != null && proxy.authorization() != null) {
      // The JDK sends this header with CONNECT, and none of the others.
      request.header("Proxy-Authorization", proxy.authorization());
    }
    HttpResponse<Body> response;
    try {
      response = http.send(request.build(), head -> new Body());
    } catch (IOException e) {
      // The JDK has no type for a tunnel that a proxy refuses.
      boolean noTunnel = e instanceof ConnectException || String.valueOf(e.getMessage()).startsWith("Tunnel failed");
      throw proxy != null && noTunnel ? proxy.failure(e.getMessage()) : e;
    }
    if (response.body() == null) {
      // That is how the JDK passes on a proxy's status 407.
      String cause = "407 Proxy Authentication Required; check the user and password, and that Java may send them (-D"
          + Proxies.DISABLED_SCHEMES + "=)";
      throw proxy != null ? proxy.failure(cause) : new ConnectException("the JVM's proxy answered " + cause);
    }
    return response;
  }
}

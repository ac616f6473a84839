package berth;

import java.io.IOException;
import java.math.BigInteger;
import java.net.ConnectException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Proxy;
import java.net.ProxySelector;
import java.net.SocketAddress;
import java.net.URI;
import java.net.URLDecoder;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Base64;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Reads HTTPS_PROXY and NO_PROXY as the CLI does; the JDK reads neither. Without HTTPS_PROXY, TLS goes the
 * way that the JVM is set to. Loopback, which alone may be plain HTTP, never goes through a proxy.
 */
final class Proxies extends ProxySelector {
  static final String DISABLED_SCHEMES = "jdk.http.auth.tunneling.disabledSchemes";

  /** Stands in for java.net.URI, which knows no host with an underscore in it. */
  private static final Pattern URL =
      Pattern.compile("(?i)(?:http://)?(?:([^/?#]*)@)?([\\w.-]+|\\[[\\da-f:.]+])(?::(\\d{1,5}))?/?");
  private static final Pattern HOST_AND_PORT = Pattern.compile("(\\[.+]|[^:]+):(\\d+)");
  private static final Pattern NETWORK = Pattern.compile("\\[?([\\da-f:.]+)]?(?:/(\\d{1,3}))?");

  /** The proxy of HTTPS_PROXY. Without a user in its URL, the authorization is null. */
  record Named(String host, int port, String authorization) {
    IOException failure(String cause) {
      return new ConnectException("through the proxy " + this + " (from HTTPS_PROXY): "
          + Objects.requireNonNullElse(cause, "the connection failed"));
    }

    @Override
    public String toString() {
      return host + ":" + port;
    }
  }

  private final String text;
  private final List<String> spared;

  Proxies(Map<String, String> environment) {
    text = variable(environment, "HTTPS_PROXY");
    spared = Arrays.stream(variable(environment, "NO_PROXY").toLowerCase(Locale.ROOT).split(","))
        .map(String::strip)
        .toList();
  }

  /**
   * The JDK drops a password for a tunnel unless this property is empty, and reads it once, when the
   * first HTTP client is made. A value that the program has set stays.
   */
  void allowPasswordFor(List<Address> servers) {
    boolean needed = servers.stream()
        .map(server -> named(URI.create(server.url())))
        .anyMatch(proxy -> proxy != null && proxy.authorization() != null);
    if (needed && System.getProperty(DISABLED_SCHEMES) == null) {
      System.setProperty(DISABLED_SCHEMES, "");
    }
  }

  /** Gives null if HTTPS_PROXY does not apply to the server. */
  Named named(URI server) {
    boolean applies = !text.isEmpty() && !isLocal(server) && spared.stream().noneMatch(e -> spares(e, server));
    return applies ? parse(text) : null;
  }

  @Override
  public List<Proxy> select(URI server) {
    Named proxy = named(server);
    if (proxy != null) {
      return List.of(new Proxy(Proxy.Type.HTTP, InetSocketAddress.createUnresolved(proxy.host(), proxy.port())));
    }
    ProxySelector usual = getDefault();
    return usual != null && text.isEmpty() && !isLocal(server) ? usual.select(server) : List.of(Proxy.NO_PROXY);
  }

  @Override
  public void connectFailed(URI uri, SocketAddress proxy, IOException failure) {
    // The call's own error tells of it.
  }

  private static String variable(Map<String, String> environment, String name) {
    String upper = environment.getOrDefault(name, "");
    return (upper.isEmpty() ? environment.getOrDefault(name.toLowerCase(Locale.ROOT), "") : upper).strip();
  }

  private static boolean isLocal(URI server) {
    return Address.literal(server.getHost()).filter(InetAddress::isLoopbackAddress).isPresent();
  }

  private static boolean spares(String entry, URI server) {
    Matcher parts = HOST_AND_PORT.matcher(entry);
    if (!parts.matches()) {
      return "*".equals(entry) || covers(entry, server.getHost());
    }
    int port = server.getPort() < 0 ? 443 : server.getPort();
    return parts.group(2).equals(String.valueOf(port)) && covers(parts.group(1), server.getHost());
  }

  private static boolean covers(String entry, String host) {
    Optional<InetAddress> ip = Address.literal(host);
    if (ip.isPresent()) {
      return contains(entry, ip.get().getAddress());
    }
    if (entry.startsWith(".") || entry.startsWith("*.")) {
      return host.endsWith(entry.substring(entry.indexOf('.')));
    }
    return !entry.isEmpty() && ("." + host).endsWith("." + entry);
  }

  private static boolean contains(String network, byte[] ip) {
    Matcher parts = NETWORK.matcher(network);
    if (!parts.matches()) {
      return false;
    }
    String host = parts.group(1).contains(":") ? "[" + parts.group(1) + "]" : parts.group(1);
    byte[] base = Address.literal(host).map(InetAddress::getAddress).orElse(new byte[0]);
    int freeBits = parts.group(2) == null ? 0 : 8 * ip.length - Integer.parseInt(parts.group(2));
    BigInteger difference = new BigInteger(1, base).xor(new BigInteger(1, ip));
    return base.length == ip.length && difference.bitLength() <= freeBits;
  }

  private static Named parse(String text) {
    Matcher url = URL.matcher(text);
    if (!url.matches()) {
      throw unusable();
    }
    int port = url.group(3) == null ? 80 : Integer.parseInt(url.group(3));
    if (port == 0 || port > 0xffff) {
      throw unusable();
    }
    return new Named(url.group(2), port, url.group(1) == null ? null : basic(url.group(1)));
  }

  private static String basic(String userInfo) {
    String credentials = userInfo.contains(":") ? userInfo : userInfo + ":";
    try {
      // URLDecoder is made for forms, where a plus sign is a space.
      String decoded = URLDecoder.decode(credentials.replace("+", "%2B"), StandardCharsets.UTF_8);
      return "Basic " + Base64.getEncoder().encodeToString(decoded.getBytes(StandardCharsets.UTF_8));
    } catch (IllegalArgumentException e) {
      throw unusable();
    }
  }

  /** The variable's text is not repeated, as it may hold a password. */
  private static InvalidException unusable() {
    return new InvalidException("HTTPS_PROXY is not a proxy that Berth can use; write http://HOST:PORT or "
        + "http://USER:PASSWORD@HOST:PORT, with signs in the password percent-encoded, or name the server in NO_PROXY");
  }
}

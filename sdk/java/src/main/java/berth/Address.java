package berth;

import java.net.InetAddress;
import java.net.URI;
import java.net.URISyntaxException;
import java.net.UnknownHostException;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.regex.Pattern;

/**
 * One server.
 *
 * @param url has no trailing slash
 * @param place is the same for every spelling of the address
 */
record Address(String url, String place) {
  private static final int DEFAULT_PORT = 7420;
  /** The hosts that can be judged without asking a name server. */
  private static final Pattern LITERAL = Pattern.compile("localhost|\\[.*]|\\d+\\.\\d+\\.\\d+\\.\\d+");

  /** Reads HOST, HOST:PORT or URLs, with commas between. From names their source, for messages. */
  static List<Address> parseAll(String text, String from) {
    return Arrays.stream(text.split(",", -1)).map(one -> parse(one.strip(), "the address from " + from)).toList();
  }

  private static Address parse(String text, String what) {
    boolean bare = !text.matches("[^/]+://.*");
    URI uri = uri(bare ? authority(text) : text).orElseThrow(() -> new InvalidException(
        what + ": \"" + text + "\" is not a server's address; write HOST:PORT or https://HOST:PORT"));
    String host = uri.getHost().toLowerCase(Locale.ROOT);
    // People paste the address that the server listens on; to dial it means this host.
    if (literal(host).filter(InetAddress::isAnyLocalAddress).isPresent()) {
      host = "127.0.0.1";
    }
    boolean loopback = literal(host).filter(InetAddress::isLoopbackAddress).isPresent();
    String scheme = loopback ? "http" : "https";
    int port = uri.getPort();
    if (!bare) {
      scheme = uri.getScheme().toLowerCase(Locale.ROOT);
    } else if (port < 0) {
      port = DEFAULT_PORT;
    }
    String suffix = port < 0 ? "" : ":" + port;
    if ("http".equals(scheme) && !loopback) {
      throw new InvalidException(
          what + ": " + text + " would send the token in clear across the network; write https://" + host + suffix);
    }
    return new Address(
        scheme + "://" + host + suffix + uri.getRawPath().replaceAll("/+$", ""),
        (loopback ? "localhost" : host) + suffix);
  }

  private static String authority(String text) {
    if (text.startsWith("[") || text.indexOf(':') == text.lastIndexOf(':')) {
      return (text.startsWith(":") ? "//127.0.0.1" : "//") + text;
    }
    return "//[" + text + "]";
  }

  private static Optional<URI> uri(String text) {
    try {
      return Optional.of(new URI(text))
          .filter(u -> u.getScheme() == null || u.getScheme().matches("(?i)https?"))
          .filter(u -> u.getHost() != null && u.getPort() != 0 && u.getPort() <= 0xffff)
          .filter(u -> u.getUserInfo() == null && u.getQuery() == null && u.getFragment() == null);
    } catch (URISyntaxException e) {
      return Optional.empty();
    }
  }

  /** Gives the IP address of localhost, or of a host that is one, as a URL writes it. */
  static Optional<InetAddress> literal(String host) {
    try {
      return LITERAL.matcher(host).matches() ? Optional.of(InetAddress.getByName(host)) : Optional.empty();
    } catch (UnknownHostException e) {
      return Optional.empty();
    }
  }
}

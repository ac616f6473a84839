package berth;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;

import com.google.gson.Gson;
import java.io.IOException;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.junit.jupiter.api.Test;

class ProxiesTest extends Cluster {
  private static final String BEHIND = "berth.invalid";
  private static final String PROXY = env("BERTH_TEST_PROXY");
  private static final String TOKEN = env("BERTH_TEST_TLS_TOKEN");

  private record Case(Map<String, String> env, String server, String via) {}

  /** Needs a JVM of its own, where no HTTP client has been made before Berth's. */
  static final class Program {
    private Program() {}

    public static void main(String[] args) {
      System.out.print(Client.create().submit(List.of("printenv", "BERTH_NODE")).output());
    }
  }

  private static String via(Case one) {
    try {
      return Objects.toString(new Proxies(one.env()).named(URI.create(one.server())), "direct");
    } catch (InvalidException e) {
      assertFalse(e.getMessage().contains("secret"));
      return "refused";
    }
  }

  private static Client through(String proxy, String addr) {
    return new Client(new Settings(addr, TOKEN, null, null, Map.of("HTTPS_PROXY", proxy)), PATIENCE);
  }

  private static String run(String token) throws IOException {
    String java = Path.of(System.getProperty("java.home"), "bin", "java").toString();
    ProcessBuilder child = new ProcessBuilder(
        java, "-XX:TieredStopAtLevel=1", "-cp", System.getProperty("java.class.path"), Program.class.getName());
    child.environment().clear();
    child.environment().putAll(Map.of("HTTPS_PROXY", PROXY, "BERTH_ADDR", BEHIND, "BERTH_TOKEN", token));
    byte[] printed = child.redirectErrorStream(true).start().getInputStream().readAllBytes();
    return new String(printed, StandardCharsets.UTF_8);
  }

  @Test
  void aProxyIsChosenAsTheCliChoosesIt() throws IOException {
    for (Case one : new Gson().fromJson(Files.readString(Path.of("../proxies.json")), Case[].class)) {
      assertEquals(one.via(), via(one), one.toString());
    }
  }

  @Test
  void itCarriesCallsAndLogsToAServerThatProvesItself() throws IOException {
    assertEquals("t1\n", run(TOKEN));
    assertEquals("berth.UntrustedException:", run(env("BERTH_TOKEN")).split(" ")[4]);
  }

  @Test
  void itIsNamedWhenItFails() {
    String dead = env("BERTH_TEST_DEAD_ADDR");
    String wrong = "http://ann:wrong" + PROXY.substring(PROXY.indexOf('@'));
    assertFails(UnreachableException.class, "(from HTTPS_PROXY): 407", through(wrong, BEHIND)::nodes);
    assertFails(UnreachableException.class, "(from HTTPS_PROXY): Tunnel", through(PROXY, "other.invalid")::nodes);
    assertFails(UnreachableException.class, "HTTPS_PROXY", through(dead, BEHIND)::nodes);
    assertEquals("t1", through(dead, env("BERTH_TEST_TLS_ADDR")).nodes().get(0).id());
  }
}

package berth;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;

import com.google.gson.Gson;
import com.google.gson.JsonObject;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

/** The requests that every SDK must send. */
public final class Vectors {
  record Vector(String name, List<String> command, JsonObject options, JsonObject request) {}

  private Vectors() {}

  static List<Vector> all() throws IOException {
    String text = Files.readString(Path.of("../vectors.json"));
    String here = new Gson().toJson(CurrentDirectory.name());
    return List.of(new Gson().fromJson(text.replace("\"/caller\"", here), Vector[].class));
  }

  /** Submits the named vector's command with these options, and compares what arrives. */
  public static void assertSends(String name, InvokeOptions options) throws IOException {
    Vector vector = all().stream().filter(v -> v.name().equals(name)).findFirst().orElseThrow();
    try (Mock server = new Mock(Mock.reply(200, Mock.SUBMITTED))) {
      Client client = server.client().build();
      if (vector.command() == null) {
        client.hold(options);
      } else {
        client.submit(vector.command(), options);
      }
      JsonObject sent = server.requests().get(0);
      assertFalse(sent.remove("requestId").getAsString().isEmpty());
      assertEquals(vector.request(), sent);
    }
  }
}

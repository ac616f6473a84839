package berth;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.annotations.SerializedName;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Base64;
import java.util.Map;
import java.util.Objects;

/** Finds the credentials that {@code docker login} has left for an image's registry. */
final class Docker {
  private static final String HUB = "index.docker.io";

  private record Config(Map<String, Entry> auths, Map<String, String> credHelpers, String credsStore) {}

  private record Entry(String auth, String username, String password, String identitytoken, String registrytoken) {}

  private record Found(@SerializedName("Username") String username, @SerializedName("Secret") String secret) {}

  private Docker() {}

  static RegistryLogin loginFor(String image, Map<String, String> environment) {
    String home = environment.getOrDefault("HOME", System.getProperty("user.home"));
    String given = text(environment.get("DOCKER_CONFIG"));
    Path path = Path.of(given.isEmpty() ? home + "/.docker" : given, "config.json");
    try {
      boolean present = Files.isRegularFile(path) && Files.size(path) > 0;
      return present
          ? find(Replies.read(Files.readAllBytes(path), Config.class), registryOf(image))
          : RegistryLogin.ANONYMOUS;
    } catch (IOException | IllegalArgumentException e) {
      // The cause may hold a piece of the file, so it is left out.
      throw new InvalidException("Docker's credentials for " + image + " cannot be read; check " + path
          + " and the helper that it names, or set registryLogin");
    }
  }

  private static String registryOf(String image) {
    String first = image.substring(0, Math.max(image.indexOf('/'), 0));
    boolean isHost = first.contains(".") || first.contains(":") || "localhost".equals(first);
    return isHost && !"docker.io".equals(first) ? first : HUB;
  }

  private static RegistryLogin find(Config config, String registry) throws IOException {
    String key = registry.equals(HUB) ? "https://" + HUB + "/v1/" : registry;
    String helper = text(orEmpty(config.credHelpers()).getOrDefault(key, config.credsStore()));
    if (!helper.isEmpty()) {
      return ask(helper, key);
    }
    for (Map.Entry<String, Entry> known : orEmpty(config.auths()).entrySet()) {
      Entry entry = known.getValue();
      if (entry != null && known.getKey().replaceAll("^https?://|/.*", "").equals(registry)) {
        String[] pair = new String(Base64.getDecoder().decode(text(entry.auth())), UTF_8).split(":", 2);
        return new RegistryLogin(
            pair.length == 2 ? pair[0] : text(entry.username()), pair.length == 2 ? pair[1] : text(entry.password()),
            text(entry.identitytoken()), text(entry.registrytoken()));
      }
    }
    return RegistryLogin.ANONYMOUS;
  }

  private static RegistryLogin ask(String helper, String key) throws IOException {
    Process process = new ProcessBuilder("docker-credential-" + helper, "get")
        .redirectError(ProcessBuilder.Redirect.INHERIT)
        .start();
    try (OutputStream input = process.getOutputStream()) {
      input.write(key.getBytes(UTF_8));
    }
    byte[] output = process.getInputStream().readAllBytes();
    if (process.onExit().join().exitValue() != 0) {
      if (new String(output, UTF_8).contains("credentials not found")) {
        return RegistryLogin.ANONYMOUS;
      }
      throw new IOException("the helper failed");
    }
    Found found = Replies.read(output, Found.class);
    return "<token>".equals(found.username())
        ? new RegistryLogin("", "", text(found.secret()), "")
        : new RegistryLogin(text(found.username()), text(found.secret()));
  }

  private static String text(String value) {
    return Objects.requireNonNullElse(value, "");
  }

  private static <T> Map<String, T> orEmpty(Map<String, T> map) {
    return Objects.requireNonNullElse(map, Map.of());
  }
}

package berth;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class ImagesTest extends Cluster {
  private static final RegistryLogin LOGIN = new RegistryLogin("ann", "swordfish");

  @Test
  void aPrivateImageNeedsItsLogin() {
    InvokeOptions.Builder options = InvokeOptions.builder().image(env("BERTH_TEST_IMAGE"));
    assertFails(DeniedException.class, "docker login", () -> CLIENT.submit(List.of(), options.build()));
    Job job = keep(CLIENT.submit(List.of(), options.registryLogin(LOGIN).build()));
    assertEquals(env("BERTH_TEST_IMAGE_DIGEST"), job.status().imageDigest());
    assertEquals(env("BERTH_TEST_IMAGE_DIGEST"), job.instances().get(0).imageDigest());
    assertFalse(LOGIN.toString().contains("swordfish"));
  }

  @Test
  void onlyTheImagesOwnRegistryIsLookedUp(@TempDir Path dir) throws IOException {
    Files.writeString(dir.resolve("config.json"), """
        {"auths": {"https://index.docker.io/v1/": {"auth": "%s"}, "https://r.invalid": {"auth": "%s"}},
         "credHelpers": {"broken.invalid": "missing"}}""".formatted(base64("hub:a:b"), base64("ann:swordfish")));
    Map<String, String> environment = Map.of("DOCKER_CONFIG", dir.toString());
    for (String image : List.of("app:1", "team/app", "docker.io/team/app")) {
      assertEquals(new RegistryLogin("hub", "a:b"), Docker.loginFor(image, environment));
    }
    assertEquals(LOGIN, Docker.loginFor("r.invalid/app", environment));
    assertEquals(RegistryLogin.ANONYMOUS, Docker.loginFor("r.invalid:5000/app", environment));
    assertFails(InvalidException.class, "cannot be read", () -> Docker.loginFor("broken.invalid/app", environment));
  }

  @Test
  void aCredentialHelperIsAsked(@TempDir Path dir) throws IOException {
    Files.writeString(dir.resolve("config.json"), "{\"credsStore\": \"berth-test\"}");
    Map<String, String> environment = Map.of("DOCKER_CONFIG", dir.toString());
    assertEquals(LOGIN, Docker.loginFor("r.invalid/app", environment));
    assertEquals(RegistryLogin.ANONYMOUS, Docker.loginFor("other.invalid/app", environment));
  }

  private static String base64(String text) {
    return Base64.getEncoder().encodeToString(text.getBytes(UTF_8));
  }
}

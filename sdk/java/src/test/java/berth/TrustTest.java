package berth;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.cert.CertificateException;
import java.security.cert.CertificateFactory;
import java.security.cert.X509Certificate;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.FutureTask;
import javax.net.ssl.SSLEngine;
import org.junit.jupiter.api.Assumptions;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class TrustTest extends Cluster {
  private static final String TOKEN = env("BERTH_TEST_TLS_TOKEN");
  private static final String BARE_TOKEN = TOKEN.substring(0, TOKEN.lastIndexOf('_'));
  private static final Path CA_FILE = Path.of(env("BERTH_TEST_TLS_CA_FILE"));

  private static Client.Builder tls(String token) {
    return at("BERTH_TEST_TLS_ADDR").token(token);
  }

  @Test
  void theTokenNamesTheAuthority() {
    assertEquals("t1\n", tls(TOKEN).build().submit(List.of("sh", "-c", "echo $BERTH_NODE")).output());
  }

  @Test
  void eitherAuthorityIsTrustedDuringARotation() {
    for (String name : List.of("BERTH_TEST_ROTATING_OLD_TOKEN", "BERTH_TEST_ROTATING_NEW_TOKEN")) {
      assertEquals(List.of(), at("BERTH_TEST_ROTATING_ADDR").token(env(name)).build().nodes());
    }
  }

  @Test
  void anotherClustersTokenIsNotSent() {
    assertFails(UntrustedException.class, "not of the cluster that issued", tls(env("BERTH_TOKEN")).build()::nodes);
  }

  @Test
  void aTokenWithoutADigestNeedsTheFile(@TempDir Path dir) throws IOException {
    assertFails(UntrustedException.class, "give the file of the authority", tls(BARE_TOKEN).build()::nodes);
    Path saved = Files.writeString(dir.resolve("ca.pem"), "\uFEFF" + Files.readString(CA_FILE).replace("\n", "\r\n"));
    assertEquals("t1", tls(BARE_TOKEN).caFile(saved).build().nodes().get(0).id());
  }

  @Test
  void aBadFileIsNamed(@TempDir Path dir) throws IOException {
    Path file = dir.resolve("ca.pem");
    assertFails(InvalidException.class, "cannot read the certificate authority", tls(TOKEN).caFile(file)::build);
    Files.writeString(file, "hello");
    assertFails(InvalidException.class, file + " holds no certificate", tls(TOKEN).caFile(file)::build);
  }

  @Test
  void showingTheAuthorityIsNotEnoughWithoutItsSignature() throws Exception {
    X509Certificate[] ours = chain(env("BERTH_TEST_TLS_ADDR"), TOKEN);
    Trust trust = new Trust(TOKEN.split("_")[3], null);
    trust.checkServerTrusted(ours, "UNKNOWN", (SSLEngine) null);

    byte[] altered = ours[0].getEncoded();
    altered[altered.length - 1] ^= 1; // the signature comes last
    ours[0] = (X509Certificate) CertificateFactory.getInstance("X.509")
        .generateCertificate(new ByteArrayInputStream(altered));
    assertFails(CertificateException.class, "signature",
        () -> trust.checkServerTrusted(ours, "UNKNOWN", (SSLEngine) null));
  }

  private static X509Certificate[] chain(String url, String token) throws IOException, InterruptedException {
    HttpClient http = HttpClient.newBuilder().sslContext(new Trust(token.split("_")[3], null).context()).build();
    HttpRequest request = HttpRequest.newBuilder(URI.create(url + "/healthz")).build();
    return List.of(http.send(request, HttpResponse.BodyHandlers.discarding()).sslSession().orElseThrow()
        .getPeerCertificates()).toArray(new X509Certificate[0]);
  }

  @Test
  void onlyTheTokensAuthorityIsTrustedUnderAnotherName() throws IOException {
    try (ServerSocket alias = new ServerSocket()) {
      try {
        alias.bind(new InetSocketAddress("127.0.0.2", 0));
      } catch (IOException e) {
        Assumptions.abort("this system has only one loopback address");
      }
      background(() -> forward(alias, URI.create(env("BERTH_TEST_TLS_ADDR"))));
      String url = "https://127.0.0.2:" + alias.getLocalPort();
      assertEquals("t1", tls(TOKEN).addr(url).build().nodes().get(0).id());
      assertFails(UntrustedException.class, "matching IP address 127.0.0.2",
          tls(BARE_TOKEN).addr(url).caFile(CA_FILE).build()::nodes);
    }
  }

  private static Object forward(ServerSocket from, URI to) throws IOException {
    while (true) {
      Socket in = from.accept();
      Socket out = new Socket(to.getHost(), to.getPort());
      background(() -> in.getInputStream().transferTo(out.getOutputStream()));
      background(() -> out.getInputStream().transferTo(in.getOutputStream()));
    }
  }

  private static void background(Callable<?> work) {
    Thread thread = new Thread(new FutureTask<>(work));
    thread.setDaemon(true);
    thread.start();
  }
}

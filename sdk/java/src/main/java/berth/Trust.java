package berth;

import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.math.BigInteger;
import java.net.Socket;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.security.MessageDigest;
import java.security.cert.Certificate;
import java.security.cert.CertificateException;
import java.security.cert.CertificateFactory;
import java.security.cert.X509Certificate;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLEngine;
import javax.net.ssl.TrustManager;
import javax.net.ssl.TrustManagerFactory;
import javax.net.ssl.X509ExtendedTrustManager;

/**
 * Decides, during the handshake and so before the token is sent, whether a server is who it should be.
 * The JDK leaves the check of the host name to an extended trust manager, which is why this is one.
 */
final class Trust extends X509ExtendedTrustManager {
  private static final String BASE32 = "abcdefghijklmnopqrstuvwxyz234567";
  private static final Pattern PEM = Pattern.compile("-----BEGIN CERTIFICATE-----[^-]*-----END CERTIFICATE-----");

  private final String authority;
  /** Empty means the system's. */
  private final List<Certificate> roots;

  /** Takes the digest from the token, and the CA file. Either may be null. */
  Trust(String authority, Path caFile) {
    this.authority = authority;
    this.roots = caFile == null ? List.of() : read(caFile);
  }

  SSLContext context() {
    try {
      SSLContext context = SSLContext.getInstance("TLS");
      context.init(null, new TrustManager[] {this}, null);
      return context;
    } catch (GeneralSecurityException e) {
      throw new IllegalStateException("this Java has no TLS", e);
    }
  }

  @Override
  public void checkServerTrusted(X509Certificate[] chain, String authType, SSLEngine engine)
      throws CertificateException {
    String mend = authority == null
        ? "give the file of the authority that signed it"
        : "it is not of the cluster that issued the token, or that cluster's authority has been replaced:"
            + " check the address, or ask an admin for a new token";
    try {
      for (int i = 1; i < chain.length; i++) {
        if (digest(chain[i]).equals(authority)) {
          mend = "check the clocks of both hosts";
          // The cluster's authority signs only its servers, and any of them will do. Without the
          // engine the name goes unchecked, which lets aliases and translated addresses work.
          trusting(List.of(chain[i])).checkServerTrusted(chain, authType);
          return;
        }
      }
      trusting(roots).checkServerTrusted(chain, authType, engine);
    } catch (GeneralSecurityException | IOException e) {
      throw new CertificateException(
          "the server's certificate is not trusted, so the token was not sent (" + e.getMessage() + "); " + mend, e);
    }
  }

  private static X509ExtendedTrustManager trusting(List<Certificate> roots)
      throws GeneralSecurityException, IOException {
    KeyStore store = KeyStore.getInstance(KeyStore.getDefaultType());
    store.load(null, null);
    for (Certificate root : roots) {
      store.setCertificateEntry("root" + store.size(), root);
    }
    TrustManagerFactory factory = TrustManagerFactory.getInstance("PKIX");
    factory.init(roots.isEmpty() ? null : store);
    return (X509ExtendedTrustManager) factory.getTrustManagers()[0];
  }

  private static String digest(Certificate certificate) throws GeneralSecurityException {
    byte[] sum = MessageDigest.getInstance("SHA-256").digest(certificate.getPublicKey().getEncoded());
    // 256 bits and 4 of padding make 52 letters of 5 bits.
    BigInteger bits = new BigInteger(1, sum).shiftLeft(4);
    StringBuilder text = new StringBuilder();
    for (int letter = 51; letter >= 0; letter--) {
      text.append(BASE32.charAt(bits.shiftRight(5 * letter).intValue() & 31));
    }
    return text.toString();
  }

  private static List<Certificate> read(Path file) {
    List<Certificate> found = new ArrayList<>();
    try {
      // The JDK's own reader stumbles on a byte order mark, and on a key kept in the same file.
      for (Matcher block = PEM.matcher(Files.readString(file, StandardCharsets.ISO_8859_1)); block.find();) {
        byte[] bytes = block.group().getBytes(StandardCharsets.ISO_8859_1);
        found.add(CertificateFactory.getInstance("X.509").generateCertificate(new ByteArrayInputStream(bytes)));
      }
    } catch (IOException | CertificateException e) {
      throw new InvalidException("cannot read the certificate authority in " + file + " (" + e + ")");
    }
    if (found.isEmpty()) {
      throw new InvalidException(file + " holds no certificate; it should be PEM text with \"BEGIN CERTIFICATE\"");
    }
    return found;
  }

  // The HTTP client calls none of the rest.

  @Override
  public void checkServerTrusted(X509Certificate[] chain, String authType, Socket socket) throws CertificateException {
    throw unsupported();
  }

  @Override
  public void checkServerTrusted(X509Certificate[] chain, String authType) throws CertificateException {
    throw unsupported();
  }

  @Override
  public void checkClientTrusted(X509Certificate[] chain, String authType, SSLEngine engine)
      throws CertificateException {
    throw unsupported();
  }

  @Override
  public void checkClientTrusted(X509Certificate[] chain, String authType, Socket socket) throws CertificateException {
    throw unsupported();
  }

  @Override
  public void checkClientTrusted(X509Certificate[] chain, String authType) throws CertificateException {
    throw unsupported();
  }

  @Override
  public X509Certificate[] getAcceptedIssuers() {
    return new X509Certificate[0];
  }

  private static CertificateException unsupported() {
    return new CertificateException("only a server behind an SSLEngine can be trusted");
  }
}

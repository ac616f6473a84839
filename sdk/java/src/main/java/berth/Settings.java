package berth;

import com.google.gson.JsonParseException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** The server and the token, found as the CLI finds them, and where each was found, for messages. */
final class Settings {
  static final String HOW_TO_START = "start one with 'berth start --master', or name yours with "
      + "Client.builder(), BERTH_ADDR and BERTH_TOKEN, or 'berth login'";
  private static final Pattern TOKEN = Pattern.compile("berth_[a-z2-7]{12}_[a-z2-7]{32}(?:_([a-z2-7]{52}))?");

  /** A setting that is not found is empty. */
  record Found(String text, String from) {
    Found or(String other, String otherFrom) {
      return text.isEmpty() ? new Found(clean(other), otherFrom) : this;
    }
  }

  private record Login(String addr, String token, String caFile) {}

  private final Map<String, String> environment;
  private Found addr = new Found("", "");
  private Found token = new Found("", "");
  private Path caFile;
  /** Is set if the address came from a data directory, where a server that restarts may write another. */
  private Path addrFile;

  /** Any argument but the environment may be null. */
  Settings(String givenAddr, String givenToken, Path givenCaFile, Path dataDir, Map<String, String> environment) {
    this.environment = environment;
    addr = addr.or(givenAddr, "Client.builder()");
    token = token.or(givenToken, "Client.builder()");
    caFile = givenCaFile != null ? givenCaFile : path(environment.get("BERTH_CA_FILE"));
    List<String> looked = new ArrayList<>();
    if (dataDir == null) {
      addr = addr.or(environment.get("BERTH_ADDR"), "BERTH_ADDR");
      token = token.or(environment.get("BERTH_TOKEN"), "BERTH_TOKEN");
      Path login = under("XDG_CONFIG_HOME", ".config").resolve("login.json");
      looked.add("the environment, " + login);
      if (incomplete()) {
        readLogin(login);
      }
    }
    if (incomplete()) {
      Path dir = dataDir != null ? dataDir : usualDataDir();
      looked.add(dir.toString());
      readDataDir(dir);
    }
    String where = " (looked in " + String.join(", ", looked) + "); ";
    if (token.text().isEmpty() && addr.text().isEmpty()) {
      throw new UnreachableException("no server was found" + where + HOW_TO_START);
    }
    if (token.text().isEmpty()) {
      throw new BadTokenException("there is no token for " + addr.text() + where + "give one with Client.builder(), "
          + "BERTH_TOKEN or 'berth login'. The admin's is in admin.token in the server's data directory");
    }
    addr = addr.or("127.0.0.1", "the default");
  }

  Map<String, String> environment() {
    return environment;
  }

  Found token() {
    return token;
  }

  String addrFrom() {
    return addr.from();
  }

  Path caFile() {
    return caFile;
  }

  /** Gives the digest of the authority that the token names, or null. Its errors never repeat the token. */
  String authority() {
    Matcher parts = TOKEN.matcher(token.text());
    if (!parts.matches()) {
      throw new BadTokenException("the token from " + token.from() + " is cut short, altered or not Berth's; "
          + "copy the text of admin.token or the output of 'berth token create', whole and on one line");
    }
    return parts.group(1);
  }

  /** Reads the data directory's address again, if that is where it came from. */
  List<Address> servers() {
    String now = addrFile == null ? "" : read(addrFile);
    return Address.parseAll(now.isEmpty() ? addr.text() : now, addr.from());
  }

  private boolean incomplete() {
    return addr.text().isEmpty() || token.text().isEmpty();
  }

  private void readLogin(Path file) {
    Login login;
    try {
      login = Replies.GSON.fromJson(read(file), Login.class);
    } catch (JsonParseException e) {
      throw new InvalidException(file + " is damaged; run 'berth login' again, or delete it");
    }
    if (login == null) {
      return;
    }
    addr = addr.or(login.addr(), file.toString());
    if (isAmong(clean(login.addr()), file)) {
      token = token.or(login.token(), file.toString());
      caFile = caFile != null ? caFile : path(login.caFile());
    }
  }

  private void readDataDir(Path dir) {
    Path file = dir.resolve("address");
    String saved = readPrivate(file);
    if (addr.text().isEmpty() && !saved.isEmpty()) {
      addr = new Found(saved, file.toString());
      addrFile = file;
    }
    if (token.text().isEmpty() && isAmong(saved, file)) {
      Path tokenFile = dir.resolve("admin.token");
      token = token.or(readPrivate(tokenFile), tokenFile.toString());
    }
  }

  private static String readPrivate(Path file) {
    try {
      return read(file);
    } catch (InvalidException e) {
      throw new BadTokenException(e.getMessage() + "; ask the admin for a token, and give it to 'berth login'");
    }
  }

  /** A saved token must not go to a server that it was not saved for. */
  private boolean isAmong(String saved, Path file) {
    return !saved.isEmpty() && places(new Found(saved, file.toString())).containsAll(places(addr));
  }

  private static List<String> places(Found addresses) {
    return Address.parseAll(addresses.text(), addresses.from()).stream().map(Address::place).toList();
  }

  private Path usualDataDir() {
    Path dir = path(environment.get("BERTH_DATA_DIR"));
    return dir != null ? dir : under("XDG_STATE_HOME", ".local/state");
  }

  private Path under(String variable, String fallback) {
    Path dir = path(environment.get(variable));
    // The XDG specification says to ignore a relative path.
    if (dir == null || !dir.isAbsolute()) {
      Path home = path(environment.get("HOME"));
      dir = (home != null ? home : Path.of(System.getProperty("user.home"))).resolve(fallback);
    }
    return dir.resolve("berth");
  }

  private static Path path(String text) {
    return text == null || text.isEmpty() ? null : Path.of(text);
  }

  private static String read(Path file) {
    try {
      return clean(Files.readString(file));
    } catch (NoSuchFileException e) {
      return "";
    } catch (IOException e) {
      throw new InvalidException("cannot read " + file + " (" + e + ")");
    }
  }

  private static String clean(String text) {
    return text == null ? "" : text.replace("\uFEFF", "").strip();
  }
}

package berth;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.util.stream.Stream;

/** Names the caller's directory, where a job starts unless its options name another. */
final class CurrentDirectory {
  private CurrentDirectory() {}

  /** Gives "" for one that is deleted, or whose name Java cannot read. The job then starts in a scratch directory. */
  static String name() {
    // As in the CLI, the shell's name for it comes first: other nodes may lack what a link leads to.
    return Stream.of(System.getenv("PWD"), System.getProperty("user.dir"))
        .filter(name -> name != null && leadsHere(name))
        .findFirst()
        .orElse("");
  }

  private static boolean leadsHere(String name) {
    try {
      Path path = Path.of(name);
      return path.isAbsolute() && Files.isSameFile(path, Path.of("."));
    } catch (IOException | InvalidPathException e) {
      return false;
    }
  }
}

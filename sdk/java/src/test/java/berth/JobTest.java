package berth;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.sun.net.httpserver.HttpHandler;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Iterator;
import java.util.List;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class JobTest extends Cluster {
  private static List<String> sh(String script) {
    return List.of("sh", "-c", script);
  }

  private static String text(Output piece) {
    return new String(piece.data(), StandardCharsets.UTF_8);
  }

  private static void awaitRequests(int count) throws InterruptedException {
    while (relay("state").requests() < count) {
      Thread.sleep(10);
    }
  }

  @Test
  void aJobThatFailsIsNoError() {
    String odd = "grüß \"dich\" 🚢 $HOME";
    Job job = CLIENT.submit(sh("echo \"$ODD\"; echo oops >&2; exit 3"), rules().addEnv("ODD", odd).build());
    assertEquals(odd + "\n", job.output());
    JobStatus status = job.await();
    assertEquals(State.FAILED, status.state());
    assertEquals(3, status.exitCode());
    assertFalse(status.ended().isBefore(status.submitted()));
    assertEquals(List.of("oops\n"), job.logs(false).filter(Output::stderr).map(JobTest::text).toList());
  }

  @Test
  void longOutputComesWholeAndInstanceByInstance() {
    Job job = CLIENT.submit(sh("echo $BERTH_INDEX; seq 50000"), rules().count(2).build());
    String lines = IntStream.rangeClosed(1, 50_000).mapToObj(n -> n + "\n").collect(Collectors.joining());
    assertEquals("0\n" + lines + "1\n" + lines, job.output());
    assertEquals("0\n" + lines, job.logs(false, 0).map(JobTest::text).collect(Collectors.joining()));
  }

  @Test
  void aFollowedLogResumesWhereItWasCut(@TempDir Path dir) throws IOException {
    Path gate = dir.resolve("gate");
    Job job = keep(at("BERTH_TEST_RELAY_ADDR").build().submit(
        sh("echo one; until [ -e \"$GATE\" ]; do sleep 0.05; done; echo two"),
        rules().addEnv("GATE", gate.toString()).build()));
    try (Stream<Output> logs = job.logs(true)) {
      Iterator<Output> pieces = logs.iterator();
      assertEquals("one\n", text(pieces.next()));
      relay("cut");
      Files.createFile(gate);
      Output next = pieces.next();
      assertEquals("two\n", text(next));
      assertEquals(0, next.dropped());
      assertFalse(pieces.hasNext());
    }
  }

  @Test
  void aQuietLogOutlastsTheTimeOutUntilAnotherThreadClosesIt() throws Exception {
    Job made = keep(CLIENT.submit(sh("exec sleep 600")));
    Settings settings = new Settings(env("BERTH_TEST_RELAY_ADDR"), null, null, null, System.getenv());
    Channel hasty = new Channel(new Servers(settings), new Transport(settings), Duration.ofMillis(100));
    Stream<Output> logs = new Job(hasty, made.status(), List.of()).logs(true);
    CompletableFuture<Long> read = CompletableFuture.supplyAsync(logs::count);
    awaitRequests(3);
    assertFalse(read.isDone());
    logs.close();
    assertEquals(0, read.get(2, TimeUnit.MINUTES));
  }

  @Test
  void aWaitOutlastsItsConnection() throws Exception {
    Job job = keep(at("BERTH_TEST_RELAY_ADDR").build().hold(rules().build()));
    CompletableFuture<JobStatus> ended = CompletableFuture.supplyAsync(job::await);
    awaitRequests(2);
    relay("cut");
    awaitRequests(3);
    job.stop();
    assertEquals(State.STOPPED, ended.get(2, TimeUnit.MINUTES).state());
  }

  @Test
  void anInterruptEndsAWait() {
    Job job = keep(CLIENT.hold(rules().build()));
    Thread.currentThread().interrupt();
    assertThrows(CancellationException.class, job::await);
    assertTrue(Thread.interrupted());
  }

  @Test
  void stopIsOneCallSoThatNoLaterRunCanComeBetween() {
    Job job = keep(at("BERTH_TEST_RELAY_ADDR").build().hold(rules().build()));
    relay("reset");
    job.stop();
    assertEquals(1, relay("state").requests());
    assertEquals(State.STOPPED, job.status().state());
  }

  @Test
  void aZeroThatWouldMeanTheDefaultIsRefused() {
    assertFails(InvalidException.class, "stopGrace is 0", () -> rules().stopGrace(Duration.ZERO));
    assertFails(InvalidException.class, "timeLimit is 0", () -> rules().timeLimit(Duration.ZERO));
    assertFails(InvalidException.class, "replaceAfter is 0", () -> rules().replaceAfter(Duration.ZERO));
  }

  @Test
  void anEndedRunLeavesTheNextOfItsNameAlone() {
    InvokeOptions options = rules().name("reused").build();
    Job first = CLIENT.hold(options);
    first.stop();
    assertEquals(State.STOPPED, first.await().state());
    Job second = keep(CLIENT.hold(options));
    assertNotEquals(first.id(), CLIENT.job("reused").id());
    first.stop();
    assertNull(second.status().ended());
    assertEquals(State.STOPPED, CLIENT.job("@" + first.id()).status().state());
    assertTrue(first.explain(0).summary().contains("STOPPED"));
  }

  @Test
  void aJobStartsInTheCallersDirectory() throws IOException {
    assertEquals(Path.of(".").toRealPath() + "\n", CLIENT.submit(sh("pwd -P")).output());
  }

  @Test
  void forceCutsTheGracePeriodShort() {
    Job one = deaf();
    one.stop(true);
    assertEquals(128 + 9, one.await(PATIENCE).exitCode());
    Job other = deaf();
    assertTrue(CLIENT.stopOwner(other.status().owner(), true).contains(other.id()));
    assertEquals(128 + 9, other.await(PATIENCE).exitCode());
  }

  private Job deaf() {
    InvokeOptions patient = rules().stopGrace(Duration.ofMinutes(10)).build();
    Job job = keep(CLIENT.submit(sh("trap '' TERM; echo up; exec sleep 600"), patient));
    try (Stream<Output> logs = job.logs(true)) {
      assertEquals("up\n", text(logs.findFirst().orElseThrow()));
    }
    return job;
  }

  @Test
  void lostOutputIsNeverSilent() throws IOException {
    HttpHandler ended = Mock.reply(200, "{\"done\": true, \"job\": {\"id\": \"1\", \"name\": \"j\"}}");
    HttpHandler gap = pieces("\"offset\": \"9\", \"data\": \"eA==\", \"problem\": \"\"");
    String problem = "\"data\": \"\", \"problem\": ";
    HttpHandler problems = pieces(problem + "\"down\"", problem + "\"down\"", problem + "\"lost\"");
    HttpHandler listed = Mock.reply(200, "{\"instances\": [{\"lostOutput\": \"9\"}], \"nextPageToken\": \"\"}");
    try (Mock server = new Mock(ended, ended, gap, ended, problems, problems, listed)) {
      Job job = server.client().build().job("j");
      assertFails(BerthException.class, "more than its node keeps", job::output);
      assertFails(BerthException.class, "cannot be had: down", job::output);
      assertEquals(List.of("down", "lost"), job.logs(false).map(Output::problem).toList());
      assertEquals(9, job.instances().get(0).lostOutput());
    }
  }

  /** Gives a log stream of short messages about one instance. */
  private static HttpHandler pieces(String... fields) {
    String frames = Stream.of(fields)
        .map(some -> "{\"instance\": \"1\", " + some + "}")
        .map(json -> "\0\0\0\0" + (char) json.length() + json)
        .collect(Collectors.joining());
    return Mock.reply(200, frames + "\2\0\0\0\2{}");
  }

  @Test
  void aNodeSaysWhyItTakesNoCommands() throws IOException {
    String nodes = "{\"nodes\": [{\"fault\": \"full\", \"accounts\": [\"ann\"]}], \"nextPageToken\": \"\"}";
    try (Mock server = new Mock(Mock.reply(200, nodes))) {
      Node node = server.client().build().nodes().get(0);
      assertEquals("full", node.fault());
      assertEquals(List.of("ann"), node.accounts());
    }
  }
}

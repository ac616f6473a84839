package berth;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Iterator;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class ServiceTest extends Cluster {
  @Test
  void aServiceGetsEndpointsAndOutlivesABadVersion(@TempDir Path dir) throws IOException {
    InvokeOptions.Builder options = rules().name("java-web").restart("always").addPort("http").workdir(dir.toString());
    Job job = keep(CLIENT.submit(List.of("sleep", "600"), options.ready("exec:cat up").build()));
    List<Endpoint> serving;
    try (Stream<List<Endpoint>> watch = job.watchEndpoints()) {
      Iterator<List<Endpoint>> lists = watch.iterator();
      assertEquals(List.of(), lists.next());
      Files.createFile(dir.resolve("up"));
      assertEquals(1, job.awaitReady(PATIENCE).ready());
      serving = lists.next();
    }
    Instance instance = job.instances().get(0);
    assertTrue(instance.ready());
    assertEquals(List.of(new Endpoint(0, instance.node(), instance.address(), instance.ports())), serving);

    CLIENT.submit(List.of("false"), options.ready("exec:false").build());
    NotReadyException failed = assertFails(NotReadyException.class, "java-web", () -> job.awaitReady(PATIENCE));
    assertEquals(job.instances().get(1).id(), failed.failedInstance());
    assertTrue(failed.status().rollout().state().endsWith("_BACK"));
    assertEquals(serving, job.endpoints());
  }

  @Test
  void aRollbackReturnsToTheVersionBefore() {
    InvokeOptions.Builder options = rules().name("java-held").restart("always");
    Job job = keep(CLIENT.hold(options.build()));
    assertEquals(2, CLIENT.hold(options.addLabel("new").build()).status().version());
    assertEquals(1, job.rollback().version());
    assertEquals(1, job.awaitReady(PATIENCE).version());
  }
}

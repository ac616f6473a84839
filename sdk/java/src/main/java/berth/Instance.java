package berth;

import java.time.Instant;
import java.util.List;
import java.util.Map;

/**
 * One copy of a job on one node. It runs once and never moves. A time that has not come is null.
 *
 * @param node empty while it waits for one
 * @param devices by resource
 * @param exitCode null until a process has ended; a signal gives 128 plus its number
 * @param drift the hard rules that held at placement and no longer do
 * @param lostOutput the bytes of output that its node has not kept; while it runs, there may be more
 * @param peakMemoryBytes the most memory that its processes used; 0 until it ends, and if nothing was measured
 * @param cpuTimeNanos the CPU time that they used; 0 in the same cases
 * @param address where peers reach its node
 * @param ports by name, from just before it starts
 * @param ready it serves, and so is among its job's endpoints
 * @param imageDigest that of its version of the job, or empty if that has no image
 */
public record Instance(
    String id, String job, int version, int index, String node, Map<String, Devices> devices, State state,
    Integer exitCode, String reason, boolean stopping, List<String> drift,
    Instant created, Instant started, Instant ended, long lostOutput, long peakMemoryBytes, long cpuTimeNanos,
    String address, Map<String, Integer> ports, boolean ready, String imageDigest) {
  /** Units of one resource. */
  public record Devices(List<String> names) {}
}

package berth;

import java.util.List;
import java.util.Map;

/**
 * A node and how it stands.
 *
 * @param external it has no agent, and takes only held jobs
 * @param attributes the merged view that rules see
 * @param fault why its agent cannot start processes now, or empty
 * @param accounts if there are any, it runs commands only for admins and for tokens bound to these Unix accounts;
 *     "*" is any
 * @param platform that of the images that it runs, such as "linux/amd64", or empty if it runs none
 * @param noImages why its agent cannot run images and what to install, or empty
 */
public record Node(
    String id, String host, Status state, boolean external, boolean cordoned, boolean draining,
    Map<String, String> attributes, Resources capacity, Resources used, int instances, List<String> warnings,
    String fault, List<String> accounts, String platform, String noImages) {
  /** Whether the node's agent is heard from. */
  public enum Status { UP, DOWN }

  /** An amount in exact units. Millis are thousandths of a CPU or a device. */
  public record Resources(long cpuMillis, long memoryBytes, long gpuMillis, Map<String, Long> named) {}
}

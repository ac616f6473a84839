package berth;

import java.time.Instant;

/**
 * How a job stands.
 *
 * @param id tells apart the runs of one name
 * @param exitCode that of the instance that decided a final state, or null
 * @param unschedulable the job failed for want of a node
 * @param reason why the job waits or ended, in one line
 * @param waiting the live instances without a node
 * @param active the live instances with one
 * @param ended null until then
 * @param ready the instances that serve, of any version
 * @param rollout its latest, or null
 * @param imageDigest what its image's name meant when it was submitted, or empty if it has no image
 */
public record JobStatus(
    String id, String name, String owner, int version, int count, State state, Integer exitCode,
    boolean unschedulable, String reason, int waiting, int active, Instant submitted, Instant ended,
    int ready, Rollout rollout, String imageDigest) {}

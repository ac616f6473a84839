package berth;

/**
 * The replacing of a job's instances, a few at a time.
 *
 * @param kind "ROLLOVER", "ROLLBACK", "DRAIN" or "REBALANCE"
 * @param state "RUNNING", "BLOCKED", "HALTED", "ROLLING_BACK", "ROLLED_BACK" or "DONE"
 * @param reason why it has halted, or a version was rolled back
 */
public record Rollout(String kind, String state, int moved, int outdated, String reason) {}

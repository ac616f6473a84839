package berth;

/** The job will not be ready in its newest version, as that was rolled back or the job has ended. */
public final class NotReadyException extends BerthException {
  private static final long serialVersionUID = 1;

  private final transient JobStatus status;
  private final String failedInstance;

  public NotReadyException(JobStatus status, String reason, String failedInstance) {
    super("job " + status.name() + " did not become ready: " + reason);
    this.status = status;
    this.failedInstance = failedInstance;
  }

  public JobStatus status() {
    return status;
  }

  /** Gives the id of the instance at fault, as {@link Output#instance()} has it. It is empty if there is none. */
  public String failedInstance() {
    return failedInstance;
  }
}

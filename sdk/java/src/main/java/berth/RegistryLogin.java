package berth;

/**
 * One container registry's credentials, as Docker keeps them. A part that is not used is empty.
 *
 * @param identityToken traded for access, in place of a password
 * @param registryToken sent as it is, as a bearer token
 */
public record RegistryLogin(String username, String password, String identityToken, String registryToken) {
  /** Sends no credentials, whatever Docker has. */
  public static final RegistryLogin ANONYMOUS = new RegistryLogin("", "");

  public RegistryLogin(String username, String password) {
    this(username, password, "", "");
  }

  /** Leaves the secrets out. */
  @Override
  public String toString() {
    return "RegistryLogin[username=" + username + "]";
  }

  Message message() {
    return new Message()
        .set("username", username)
        .set("password", password)
        .set("identityToken", identityToken)
        .set("registryToken", registryToken);
  }
}

package berth;

import static org.junit.jupiter.api.Assertions.fail;

import berth.affinity.Affinity;
import berth.affinity.AffinityKind;
import berth.affinity.AffinityType;
import berth.affinity.LabelOperator;
import berth.affinity.Limit;
import berth.affinity.OperatorType;
import berth.affinity.Spread;
import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.TestFactory;

class VectorsTest {
  @TestFactory
  Stream<DynamicTest> theSameOptionsGiveTheSameRequest() throws IOException {
    return DynamicTest.stream(Vectors.all().stream(), Vectors.Vector::name, vector -> {
      InvokeOptions.Builder options = InvokeOptions.builder();
      vector.options().asMap().forEach((name, value) -> set(options, name, value));
      Vectors.assertSends(vector.name(), options.build());
    });
  }

  private static void set(InvokeOptions.Builder options, String name, JsonElement value) {
    switch (name) {
      case "name" -> options.name(value.getAsString());
      case "count" -> options.count(value.getAsInt());
      case "resources" -> value.getAsJsonObject().asMap().forEach((k, v) -> options.addResource(k, v.getAsString()));
      case "env" -> value.getAsJsonObject().asMap().forEach((k, v) -> options.addEnv(k, v.getAsString()));
      case "workdir" -> options.workdir(value.getAsString());
      case "submitDir" -> options.submitDir(value.getAsString());
      case "image" -> options.image(value.getAsString());
      case "mounts" -> texts(value).forEach(options::addMount);
      case "registryLogin" -> options.registryLogin(login(value.getAsJsonObject()));
      case "labels" -> texts(value).forEach(options::addLabel);
      case "affinities" -> objects(value).map(VectorsTest::affinity).forEach(options::addAffinity);
      case "requiredPriority" -> options.requiredPriority(value.getAsBoolean());
      case "preferredPriority" -> options.preferredPriority(value.getAsBoolean());
      case "preferredAntiOtherLabels" -> options.preferredAntiOtherLabels(value.getAsBoolean());
      case "limits" -> objects(value).map(VectorsTest::limit).forEach(options::addLimit);
      case "spread" -> objects(value).map(VectorsTest::spread).forEach(options::addSpread);
      case "gang" -> options.gang(value.getAsBoolean());
      case "together" -> options.together(value.getAsString());
      case "group" -> options.group(value.getAsString());
      case "ports" -> value.getAsJsonObject().asMap().forEach((k, v) -> options.addPort(k, v.getAsInt()));
      case "pack" -> options.pack(texts(value));
      case "tolerate" -> options.tolerate(texts(value));
      case "strategy" -> options.strategy(value.getAsString());
      case "priority" -> options.priority(value.getAsInt());
      case "upload" -> options.upload(value.getAsString());
      case "indexes" -> options.indexes(value.getAsString());
      case "maxRunning" -> options.maxRunning(value.getAsInt());
      case "retries" -> options.retries(value.getAsInt());
      case "after" -> options.after(texts(value));
      case "afterAny" -> options.afterAny(texts(value));
      case "stdin" -> options.stdin(value.getAsBoolean());
      case "tty" -> options.tty(value.getAsBoolean());
      case "preemptible" -> options.preemptible(value.getAsBoolean());
      case "scheduleTimeoutMs" -> options.scheduleTimeout(Duration.ofMillis(value.getAsLong()));
      case "matchTimeoutMs" -> options.matchTimeout(Duration.ofMillis(value.getAsLong()));
      case "noWait" -> options.noWait(value.getAsBoolean());
      case "timeLimitMs" -> options.timeLimit(Duration.ofMillis(value.getAsLong()));
      case "stopGraceMs" -> options.stopGrace(Duration.ofMillis(value.getAsLong()));
      case "restart" -> options.restart(value.getAsString());
      case "replaceAfterMs" -> options.replaceAfter(Duration.ofMillis(value.getAsLong()));
      case "neverReplace" -> options.neverReplace(value.getAsBoolean());
      case "ready" -> options.ready(value.getAsString());
      case "readyTimeoutMs" -> options.readyTimeout(Duration.ofMillis(value.getAsLong()));
      case "parallel" -> options.parallel(value.getAsInt());
      case "replace" -> options.replace(value.getAsBoolean());
      default -> fail("the builder has no " + name);
    }
  }

  private static RegistryLogin login(JsonObject json) {
    return new RegistryLogin(
        text(json, "username"), text(json, "password"), text(json, "identityToken"), text(json, "registryToken"));
  }

  private static Affinity affinity(JsonObject json) {
    AffinityKind kind = AffinityKind.valueOf(text(json, "kind"));
    AffinityType type = AffinityType.valueOf(text(json, "type"));
    Affinity rule = json.has("selector")
        ? new Affinity(kind, type, text(json, "selector"))
        : new Affinity(kind, type, operators(json.get("operators")));
    return rule.withScope(text(json, "scope")).withMutual("true".equals(text(json, "mutual")));
  }

  private static Limit limit(JsonObject json) {
    int max = json.get("max").getAsInt();
    return (json.has("min") ? Limit.between(json.get("min").getAsInt(), max) : Limit.atMost(max))
        .withMatch(operators(json.get("match")))
        .withSelector(text(json, "selector"))
        .withPer(text(json, "per"))
        .withMutual("true".equals(text(json, "mutual")));
  }

  private static Spread spread(JsonObject json) {
    return new Spread(text(json, "over"))
        .withMaxSkew(json.has("maxSkew") ? json.get("maxSkew").getAsInt() : 0)
        .withMatch(operators(json.get("match")))
        .withSelector(text(json, "selector"));
  }

  private static List<LabelOperator> operators(JsonElement array) {
    return objects(array)
        .map(o -> new LabelOperator(OperatorType.valueOf(text(o, "op")), text(o, "key"), texts(o.get("values"))))
        .toList();
  }

  private static String text(JsonObject json, String name) {
    return json.has(name) ? json.get(name).getAsString() : "";
  }

  private static List<String> texts(JsonElement array) {
    return elements(array).map(JsonElement::getAsString).toList();
  }

  private static Stream<JsonObject> objects(JsonElement array) {
    return elements(array).map(JsonElement::getAsJsonObject);
  }

  private static Stream<JsonElement> elements(JsonElement array) {
    return array == null ? Stream.empty() : array.getAsJsonArray().asList().stream();
  }
}

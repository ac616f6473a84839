package berth;

import com.google.gson.JsonArray;
import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.nio.CharBuffer;
import java.nio.charset.CharacterCodingException;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Function;

/** A request, or part of one, in protobuf's JSON. Setting a field to its zero leaves it out. */
final class Message {
  private final JsonObject fields;

  Message() {
    this(new JsonObject());
  }

  private Message(JsonObject fields) {
    this.fields = fields;
  }

  Message copy() {
    return new Message(fields.deepCopy());
  }

  boolean has(String name) {
    return fields.has(name);
  }

  Message set(String name, String value) {
    fields.addProperty(name, Objects.requireNonNull(value, name));
    return omitIf(value.isEmpty(), name);
  }

  Message set(String name, long value) {
    fields.addProperty(name, value);
    return omitIf(value == 0, name);
  }

  Message set(String name, boolean value) {
    fields.addProperty(name, value);
    return omitIf(!value, name);
  }

  Message set(String name, Duration value) {
    BigDecimal seconds = BigDecimal.valueOf(value.getSeconds()).add(BigDecimal.valueOf(value.getNano(), 9));
    int digits = Math.max(seconds.stripTrailingZeros().scale(), 0);
    return set(name, value.isZero() ? "" : seconds.setScale((digits + 2) / 3 * 3).toPlainString() + "s");
  }

  Message set(String name, Message value) {
    fields.add(name, value.fields);
    return this;
  }

  Message set(String name, List<String> values) {
    JsonArray array = new JsonArray();
    List.copyOf(values).forEach(array::add);
    fields.add(name, array);
    return omitIf(values.isEmpty(), name);
  }

  <T> Message set(String name, List<T> values, Function<T, Message> encode) {
    JsonArray array = new JsonArray();
    values.forEach(value -> array.add(encode.apply(value).fields));
    fields.add(name, array);
    return omitIf(values.isEmpty(), name);
  }

  Message set(String name, Map<String, String> values) {
    JsonObject object = new JsonObject();
    values.forEach((key, value) -> object.addProperty(key, Objects.requireNonNull(value, key)));
    fields.add(name, object);
    return omitIf(values.isEmpty(), name);
  }

  /** Is for the fields in which zero or false differs from unset, which is null. */
  Message setOptional(String name, Object value) {
    JsonElement element = Replies.GSON.toJsonTree(value);
    fields.add(name, element);
    return omitIf(element.isJsonNull(), name);
  }

  private Message omitIf(boolean zero, String name) {
    if (zero) {
      fields.remove(name);
    }
    return this;
  }

  byte[] bytes() {
    try {
      // String.getBytes would send a question mark for half a surrogate pair.
      ByteBuffer encoded = StandardCharsets.UTF_8.newEncoder().encode(CharBuffer.wrap(fields.toString()));
      byte[] bytes = new byte[encoded.remaining()];
      encoded.get(bytes);
      return bytes;
    } catch (CharacterCodingException e) {
      throw new InvalidException("the request has text with half of a surrogate pair; cut text between characters");
    }
  }
}

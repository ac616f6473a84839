package berth;

import java.util.Map;

/** Where a ready instance serves. While an index is being replaced, it may have two. */
public record Endpoint(int index, String node, String address, Map<String, Integer> ports) {}

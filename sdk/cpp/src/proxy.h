// Reads HTTPS_PROXY and NO_PROXY as the CLI does.
#pragma once

#include <optional>
#include <string>

#include "address.h"

namespace berth::detail {

struct Proxy {
  /// For libcurl. It may hold a password.
  std::string url;
  /// HOST:PORT, for messages.
  std::string name;
};

/// Gives nothing for a server that is dialled directly, as one on loopback always is.
/// It throws InvalidError if the server needs a proxy that cannot be used.
std::optional<Proxy> FindProxy(const Address& server);

}  // namespace berth::detail

// Reads a server's address as the CLI does.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace berth::detail {

inline constexpr int kDefaultPort = 7420;

struct Address {
  bool tls = false;
  std::string host;
  int port = 0;
  std::string path;

  std::string Url() const;
  bool IsLoopback() const;
  /// The same for every spelling of one server.
  std::string Place() const;
};

/// Reads addresses with commas between; there is at least one. `source` is for the error.
std::vector<Address> ParseAddresses(std::string_view text, const std::string& source);

/// Changes only ASCII letters, whatever the locale.
std::string Lower(std::string text);

/// Drops white space from both ends, and the byte order mark that some editors write.
std::string Trim(std::string_view text);

}  // namespace berth::detail

#include "address.h"

#include <arpa/inet.h>
#include <berth/errors.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>

namespace berth::detail {
namespace {

/// The usual spelling of an IP address, or nothing for a name.
std::optional<std::string> CanonicalIp(const std::string& host) {
  const int family = host.find(':') == std::string::npos ? AF_INET : AF_INET6;
  in6_addr bytes{};
  std::array<char, INET6_ADDRSTRLEN> text{};
  if (inet_pton(family, host.c_str(), &bytes) != 1) return {};
  return inet_ntop(family, &bytes, text.data(), text.size());
}

/// Fills in the host, and the port if there is one. It allows only what libcurl will read the same way.
bool ReadHostAndPort(const std::string& text, Address& address) {
  if (auto ip = CanonicalIp(text)) {
    address.host = *ip;
    return true;
  }
  std::string host = text;
  if (const auto colon = text.rfind(':'); colon != std::string::npos && text.back() != ']') {
    const char* end = text.data() + text.size();
    if (std::from_chars(text.data() + colon + 1, end, address.port).ptr != end) return false;
    if (address.port < 1 || address.port > 65535) return false;
    host = colon == 0 ? "127.0.0.1" : text.substr(0, colon);
  }
  if (host.size() > 2 && host.front() == '[' && host.back() == ']') {
    address.host = CanonicalIp(host.substr(1, host.size() - 2)).value_or("");
  } else if (host.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789.-_") == std::string::npos) {
    address.host = host;
  }
  return !address.host.empty();
}

Address ParseAddress(const std::string& text, const std::string& source) {
  const auto mark = text.find("://");
  const bool bare = mark == std::string::npos;
  const std::string scheme = bare ? "" : Lower(text.substr(0, mark));
  const std::string rest = bare ? text : text.substr(mark + 3);
  const std::string authority = Lower(rest.substr(0, rest.find('/')));

  Address address;
  if ((!bare && scheme != "http" && scheme != "https") || text.find_first_of("?# \t\r\n") != std::string::npos ||
      !ReadHostAndPort(authority, address)) {
    throw InvalidError("the address from " + source + ": \"" + text +
                       "\" is not a server's address; write HOST:PORT or https://HOST:PORT");
  }
  // People paste the address that the server listens on; to dial it means this host.
  const bool wildcard = address.host == "0.0.0.0" || address.host == "::";
  if (wildcard) address.host = "127.0.0.1";
  if (scheme == "http" && !address.IsLoopback()) {
    throw InvalidError("the address from " + source + ": " + text +
                       " would send the token in clear across the network; write https://" + authority);
  }
  address.tls = bare ? !address.IsLoopback() : scheme == "https";
  const int schemePort = address.tls ? 443 : 80;
  if (address.port == 0) address.port = bare || wildcard ? kDefaultPort : schemePort;
  address.path = rest.substr(authority.size());
  address.path.erase(address.path.find_last_not_of('/') + 1);
  return address;
}

}  // namespace

std::string Address::Url() const {
  const std::string name = host.find(':') == std::string::npos ? host : "[" + host + "]";
  return (tls ? "https://" : "http://") + name + ":" + std::to_string(port) + path;
}

bool Address::IsLoopback() const {
  const auto ip = CanonicalIp(host);
  return ip ? *ip == "::1" || ip->rfind("127.", 0) == 0 : host == "localhost";
}

std::string Address::Place() const { return (IsLoopback() ? "localhost" : host) + ":" + std::to_string(port); }

std::vector<Address> ParseAddresses(std::string_view text, const std::string& source) {
  std::vector<Address> addresses;
  for (std::size_t start = 0; start <= text.size();) {
    const auto end = std::min(text.find(',', start), text.size());
    addresses.push_back(ParseAddress(Trim(text.substr(start, end - start)), source));
    start = end + 1;
  }
  return addresses;
}

std::string Lower(std::string text) {
  for (char& c : text) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return text;
}

std::string Trim(std::string_view text) {
  constexpr std::string_view kMark = "\xEF\xBB\xBF";
  constexpr std::string_view kSpace = " \t\r\n";
  if (text.substr(0, kMark.size()) == kMark) text.remove_prefix(kMark.size());
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return std::string(text.substr(0, text.find_last_not_of(kSpace) + 1));
}

}  // namespace berth::detail

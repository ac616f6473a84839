#include "proxy.h"

#include <arpa/inet.h>
#include <berth/errors.h>

#include <array>
#include <bitset>
#include <cstdlib>
#include <regex>
#include <sstream>

namespace berth::detail {
namespace {

std::string ProxyVariable(const std::string& name) {
  for (const auto& spelling : {name, Lower(name)}) {
    const char* value = std::getenv(spelling.c_str());
    if (value != nullptr && *value != '\0') return Trim(value);
  }
  return "";
}

/// Writes an IP address as 32 or 128 noughts and ones, so that a network is a prefix. A name gives none.
std::string BitsOf(const std::string& host) {
  const bool v6 = host.find(':') != std::string::npos;
  std::array<unsigned char, 16> bytes{};
  if (inet_pton(v6 ? AF_INET6 : AF_INET, host.c_str(), bytes.data()) != 1) return "";
  std::string bits;
  for (const unsigned char byte : bytes) bits += std::bitset<8>(byte).to_string();
  return bits.substr(0, v6 ? 128 : 32);
}

bool InNetwork(const std::string& bits, const std::string& network) {
  static const std::regex form(R"(\[?([0-9a-f:.]+)\]?(?:/(\d{1,3}))?)");
  std::smatch parts;
  if (!std::regex_match(network, parts, form)) return false;
  const std::string base = BitsOf(parts[1]);
  const std::size_t length = parts[2].matched ? std::stoul(parts[2]) : base.size();
  return base.size() == bits.size() && length <= bits.size() && base.substr(0, length) == bits.substr(0, length);
}

bool HasSuffix(const std::string& text, const std::string& suffix) {
  return text.size() >= suffix.size() && text.substr(text.size() - suffix.size()) == suffix;
}

bool Spares(std::string entry, const Address& server) {
  if (entry.empty()) return false;
  if (entry == "*") return true;
  static const std::regex hostAndPort(R"((\[.+\]|[^:]+):(\d+))");
  std::smatch parts;
  if (std::regex_match(entry, parts, hostAndPort)) {
    if (parts[2] != std::to_string(server.port)) return false;
    entry = parts[1].str();
  }
  const std::string bits = BitsOf(server.host);
  if (!bits.empty()) return InNetwork(bits, entry);
  if (entry.rfind("*.", 0) == 0) entry.erase(0, 1);
  return entry.front() == '.' ? HasSuffix(server.host, entry) : HasSuffix("." + server.host, "." + entry);
}

Proxy ParseProxy(const std::string& text) {
  static const std::regex form(R"((http://|socks5h?://)?([^/?#]*@)?([\w.-]+|\[[0-9a-f:.]+\])(:\d{1,5})?/?)",
                               std::regex::icase);
  std::smatch parts;
  if (!std::regex_match(text, parts, form)) {
    // The text is not repeated, as it may hold a password.
    throw InvalidError(
        "HTTPS_PROXY is not a proxy that Berth can use; write http://HOST:PORT or http://USER:PASSWORD@HOST:PORT, "
        "with signs in the password percent-encoded, or name the server in NO_PROXY");
  }
  const std::string scheme = parts[1].matched ? Lower(parts[1]) : "http://";
  // libcurl would take 1080 for any kind of proxy.
  const std::string usualPort = scheme == "http://" ? ":80" : ":1080";
  const std::string name = parts[3].str() + (parts[4].matched ? parts[4].str() : usualPort);
  return {scheme + parts[2].str() + name, name};
}

}  // namespace

std::optional<Proxy> FindProxy(const Address& server) {
  const std::string text = ProxyVariable("HTTPS_PROXY");
  if (text.empty() || server.IsLoopback()) return {};
  std::istringstream entries(Lower(ProxyVariable("NO_PROXY")));
  for (std::string entry; std::getline(entries, entry, ',');) {
    if (Spares(Trim(entry), server)) return {};
  }
  return ParseProxy(text);
}

}  // namespace berth::detail

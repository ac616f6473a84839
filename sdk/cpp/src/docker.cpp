#include "docker.h"

#include <berth/errors.h>

#include <cstdlib>
#include <fstream>
#include <iterator>

#include "decode.h"

namespace berth::detail {
namespace {

std::string RegistryOf(const std::string& image) {
  const std::size_t slash = image.find('/');
  const std::string first = slash == std::string::npos ? "" : image.substr(0, slash);
  const bool isHost = first.find_first_of(".:") != std::string::npos || first == "localhost";
  return isHost && first != "docker.io" ? first : "index.docker.io";
}

/// Docker's keys may be URLs, as is Docker Hub's.
std::string HostOfKey(const std::string& key) {
  const std::size_t scheme = key.find("://");
  const std::string rest = scheme == std::string::npos ? key : key.substr(scheme + 3);
  return rest.substr(0, rest.find('/'));
}

std::string DockerConfigPath() {
  const char* given = std::getenv("DOCKER_CONFIG");
  if (given != nullptr && *given != '\0') return std::string(given) + "/config.json";
  const char* home = std::getenv("HOME");
  return std::string(home != nullptr ? home : "") + "/.docker/config.json";
}

}  // namespace

RegistryLogin DockerLogin(const std::string& image) {
  const std::string path = DockerConfigPath();
  std::ifstream file(path);
  const std::string text{std::istreambuf_iterator<char>(file), {}};
  if (text.empty()) return {};
  try {
    for (const auto& [key, login] : decode::DockerConfig(text)) {
      if (HostOfKey(key) == RegistryOf(image)) return login;
    }
  } catch (const Setback&) {
    throw InvalidError("Docker's credentials for " + image + " cannot be read; check " + path +
                       ", or set registryLogin");
  }
  return {};
}

}  // namespace berth::detail

// Finds the credentials that `docker login` has left for an image's registry.
#pragma once

#include <berth/options.h>

#include <string>

namespace berth::detail {

/// Gives an empty login if Docker's config.json has none. It runs no credential helper.
RegistryLogin DockerLogin(const std::string& image);

}  // namespace berth::detail

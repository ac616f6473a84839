"""Finds the credentials that `docker login` has left for an image's registry."""

import base64
import json
import os
import subprocess
from pathlib import Path
from typing import Any

from .errors import InvalidError
from .options import RegistryLogin

_HUB = "index.docker.io"


def login_for(image: str) -> RegistryLogin:
    """Gives an empty login if there is none."""
    path = Path(os.environ.get("DOCKER_CONFIG") or os.path.expanduser("~/.docker"), "config.json")
    if not os.path.isfile(path):
        return RegistryLogin()
    try:
        return _find(json.loads(path.read_bytes().strip() or "{}"), _registry_of(image))
    except (OSError, ValueError, LookupError, TypeError, AttributeError, subprocess.SubprocessError) as e:
        # The cause may hold a piece of the file, so only its kind is told.
        raise InvalidError(
            f"Docker's credentials for {image} cannot be read ({type(e).__name__});"
            f" check {path} and the helper that it names, or set registry_login"
        ) from None


def _registry_of(image: str) -> str:
    first, slash, _ = image.partition("/")
    is_host = slash and ("." in first or ":" in first or first == "localhost")
    return first if is_host and first != "docker.io" else _HUB


def _find(config: dict[str, Any], registry: str) -> RegistryLogin:
    key = f"https://{_HUB}/v1/" if registry == _HUB else registry
    helper = (config.get("credHelpers") or {}).get(key) or config.get("credsStore")
    if helper:
        return _ask(helper, key)
    for address, entry in (config.get("auths") or {}).items():
        if address.split("://")[-1].split("/")[0] == registry:
            username, _, password = base64.b64decode(entry.get("auth", "")).decode().partition(":")
            return RegistryLogin(
                username or entry.get("username", ""),
                password or entry.get("password", ""),
                entry.get("identitytoken", ""),
                entry.get("registrytoken", ""),
            )
    return RegistryLogin()


def _ask(helper: str, key: str) -> RegistryLogin:
    done = subprocess.run([f"docker-credential-{helper}", "get"], input=key, stdout=subprocess.PIPE, text=True)
    if done.returncode != 0 and "credentials not found" in done.stdout:
        return RegistryLogin()
    done.check_returncode()
    found = json.loads(done.stdout)
    if found["Username"] == "<token>":
        return RegistryLogin(identity_token=found["Secret"])
    return RegistryLogin(found["Username"], found["Secret"])

"""Images come from the test cluster's registry, which needs a login."""

import base64
import json
import os

import pytest

import berth as yr
from berth._docker import login_for

IMAGE = os.environ["BERTH_TEST_IMAGE"]
REGISTRY = IMAGE.split("/")[0]
LOGIN = yr.RegistryLogin("ann", "swordfish")


@pytest.fixture
def configure(tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    return lambda config: (tmp_path / "config.json").write_text(json.dumps(config))


def auth(text):
    return {"auth": base64.b64encode(text.encode()).decode()}


def test_a_private_image_takes_dockers_login_or_a_given_one(client, configure):
    opts = yr.InvokeOptions(image=IMAGE)
    with pytest.raises(yr.DeniedError, match="docker login"):
        client.submit([], opts)
    client.explain(yr.InvokeOptions(image=IMAGE, registry_login=LOGIN))
    configure({"auths": {REGISTRY: auth("ann:swordfish")}})
    job = client.submit([], opts)
    job.stop()
    assert job.status().image_digest == job.instances()[0].image_digest == os.environ["BERTH_TEST_IMAGE_DIGEST"]


def test_only_the_images_own_registry_is_looked_up(configure):
    configure({"auths": {"https://index.docker.io/v1/": auth("hub:a:b"), "https://r.invalid": auth("ann:swordfish")}})
    for image in ("app:1", "team/app", "docker.io/team/app", "r.invalid:5000"):
        assert login_for(image) == yr.RegistryLogin("hub", "a:b")
    assert login_for("r.invalid/app") == LOGIN
    assert login_for("r.invalid:5000/app") == login_for("other.invalid/r.invalid/app") == yr.RegistryLogin()


def test_a_credential_helper_is_asked(configure):
    configure({"credsStore": "berth-test", "credHelpers": {"broken.invalid": "missing"}})
    assert login_for("r.invalid/app") == LOGIN
    assert login_for("other.invalid/app") == yr.RegistryLogin()
    with pytest.raises(yr.InvalidError, match="cannot be read"):
        login_for("broken.invalid/app")


def test_printed_options_keep_the_secret():
    assert "swordfish" not in repr(yr.InvokeOptions(registry_login=LOGIN))

import datetime
import os
import socketserver
import ssl
import threading
from contextlib import suppress
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

import berth as yr


@pytest.fixture
def tls():
    return [os.environ[f"BERTH_TEST_TLS_{name}"] for name in ("ADDR", "TOKEN", "CA_FILE")]


def test_the_token_alone_is_enough(tls):
    addr, token, _ = tls
    with yr.Client(addr, token) as c:
        assert c.submit(["printenv", "BERTH_NODE"]).output() == "t1\n"


@pytest.mark.parametrize("age", ["OLD", "NEW"])
def test_either_authority_is_trusted_during_a_rotation(age):
    with yr.Client(os.environ["BERTH_TEST_ROTATING_ADDR"], os.environ[f"BERTH_TEST_ROTATING_{age}_TOKEN"]) as c:
        assert list(c.nodes()) == []


def test_a_token_without_a_digest_needs_the_authoritys_file(tls):
    addr, token, ca_file = tls
    short = token.rpartition("_")[0]
    with yr.Client(addr, short) as c, pytest.raises(yr.UntrustedError, match="BERTH_CA_FILE"):
        list(c.nodes())
    with yr.Client(addr, short, ca_file=ca_file) as c:
        assert [n.id for n in c.nodes()] == ["t1"]
    with yr.Client(addr, short, ca_file=__file__) as c, pytest.raises(yr.InvalidError, match="give a PEM file"):
        list(c.nodes())


def test_another_clusters_token_is_not_sent(tls):
    # Had it been sent, the error would be BadTokenError.
    with yr.Client(tls[0], os.environ["BERTH_TOKEN"]) as c, pytest.raises(yr.UntrustedError):
        list(c.nodes())


def self_signed(name):
    key = ec.generate_private_key(ec.SECP256R1())
    now, day = datetime.datetime.now(datetime.timezone.utc), datetime.timedelta(days=1)
    subject = x509.Name.from_rfc4514_string(f"CN={name}")
    builder = x509.CertificateBuilder(subject, subject, key.public_key(), 1, now - day, now + day)
    certificate = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName(name)]), False)
    pem = serialization.Encoding.PEM
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return secret + certificate.sign(key, hashes.SHA256()).public_bytes(pem)


def overheard(chain, token, ca_file=None):
    """Gives what a server with that chain is sent by a client that refuses it."""
    context, heard = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), []
    context.load_cert_chain(chain)

    def listen(connection, *_):
        heard.append(b"")
        with suppress(OSError), context.wrap_socket(connection, server_side=True) as secure:
            heard.append(secure.recv(4096))

    with socketserver.TCPServer(("127.0.0.1", 0), listen) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            with pytest.raises(yr.UntrustedError):
                yr.Client(f"https://127.0.0.1:{server.server_address[1]}", token, ca_file=ca_file).hold()
        finally:
            server.shutdown()
    assert heard
    return b"".join(heard)


def test_showing_the_authority_without_being_signed_by_it_is_not_enough(tls, tmp_path):
    _, token, ca_file = tls
    chain = tmp_path / "chain.pem"
    chain.write_bytes(self_signed("localhost") + Path(ca_file).read_bytes())
    assert overheard(chain, token) == b""


def test_under_a_ca_file_the_host_name_must_match(tls, tmp_path):
    chain = tmp_path / "chain.pem"
    chain.write_bytes(self_signed("other.example"))
    assert overheard(chain, tls[1], ca_file=chain) == b""

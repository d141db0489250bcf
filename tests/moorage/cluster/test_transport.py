import ssl

import pytest
from kubernetes_asyncio.client import Configuration

from moorage.cluster.transport import Transport, proxy_for

PROXY = "http://proxy.example:3128"


@pytest.mark.parametrize(
    ("server", "exempt", "proxy"),
    [
        ("https://api.example", "", PROXY),
        ("https://api.example:6443", "other, .example", None),
        ("https://192.0.2.1:443", ".svc, 192.0.2.0/24", None),
        ("https://192.0.2.1:443", "198.51.100.0/24,2001:db8::/32", PROXY),
        ("https://[2001:db8::1]:443", "2001:db8::/32", None),
        ("https://127.0.0.1:6443", "", None),
        ("https://localhost:6443", "", None),
    ],
)
def test_a_proxy_is_chosen_as_kubectl_would(server, exempt, proxy, monkeypatch):
    monkeypatch.setenv("https_proxy", PROXY)
    monkeypatch.setenv("no_proxy", exempt)
    assert proxy_for(server) == proxy


async def test_an_older_clusters_ca_is_verified_without_the_strictness_of_new_pythons(monkeypatch):
    context = ssl.create_default_context()
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    monkeypatch.setattr(ssl, "create_default_context", lambda **_: context)
    await Transport(Configuration(host="https://127.0.0.1")).close()
    assert not context.verify_flags & ssl.VERIFY_X509_STRICT
    assert (context.verify_mode, context.check_hostname) == (ssl.CERT_REQUIRED, True)

import aiohttp
import pytest
from aiohttp import web

from certs import folder as folder_module
from certs.folder import FolderCertificates
from certs.issuing import read_certificates, to_pem
from moorage.errors import MoorageError
from tests.certs.folders import client_certificate, trusting, write_certificates
from tests.moorage.tasks import eventually, running


@pytest.fixture(autouse=True)
def _quick_polls(monkeypatch):
    monkeypatch.setattr(folder_module, "_POLL_SECONDS", 0.01)


@pytest.fixture
def serving(aiohttp_server):
    async def serving(certificates):
        server = await aiohttp_server(web.Application(), ssl=certificates.identity.context)

        async def answers(context):
            try:
                async with aiohttp.ClientSession() as session:
                    return (await session.get(server.make_url("/"), ssl=context)).status == 404
            except aiohttp.ClientError:
                return False

        return answers

    return serving


async def test_new_files_are_served_and_broken_ones_are_not(tmp_path, serving, caplog):
    first = write_certificates(tmp_path)
    certificates, changes = FolderCertificates(tmp_path), []
    answers = await serving(certificates)
    async with running(certificates.follow(lambda: changes.append(1))):
        (tmp_path / "tls.key").write_bytes(first.key_pem)
        await eventually(lambda: "keeping the certificate in use" in caplog.text)
        assert await answers(trusting(first))

        second = write_certificates(tmp_path)
        await eventually(lambda: changes)
        assert await answers(trusting(second))
        assert not await answers(trusting(first))


async def test_only_clients_of_the_authority_are_answered(tmp_path, serving):
    authority, stranger = write_certificates(tmp_path), write_certificates(tmp_path / "other")
    answers = await serving(FolderCertificates(tmp_path, verifies_clients=True))
    assert not await answers(trusting(authority))
    for issuer in (stranger, authority):
        context = trusting(authority)
        context.load_cert_chain(client_certificate(issuer, tmp_path))
        assert await answers(context) == (issuer is authority)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("tls.crt", None, "cannot read .*tls.crt: No such file"),
        ("tls.key", b"junk", "not a PEM certificate and its key"),
        ("tls.crt", b"", "not a PEM certificate and its key"),
        ("ca.crt", None, "cannot read .*ca.crt"),
        ("ca.crt", b"\xff", "ca.crt holds no PEM certificate"),
    ],
)
def test_a_bad_folder_is_refused_with_the_cause(tmp_path, name, content, cause):
    write_certificates(tmp_path)
    (tmp_path / name).unlink()
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(MoorageError, match=cause):
        FolderCertificates(tmp_path, verifies_clients=True)


def test_files_from_another_editor_read_like_clean_ones(tmp_path):
    authority = write_certificates(tmp_path)
    for path in tmp_path.iterdir():
        text = "\ufeff# Zoë's CA\n" + path.read_text().rstrip()
        path.write_bytes(text.replace("\n", "\r\n").encode())
    certificates = FolderCertificates(tmp_path, verifies_clients=True)
    assert certificates.authorities == (authority.certificate,)
    assert len(certificates.identity.chain) == 1


def test_the_ca_bundle_is_only_added_to_and_only_when_it_must_be(tmp_path):
    ours, other = (write_certificates(tmp_path / name).certificate for name in "ab")
    certificates = FolderCertificates(tmp_path / "a")
    injected = b"# from an injector\n" + to_pem([other, ours])
    assert certificates.ca_bundle(injected) == injected
    assert read_certificates(certificates.ca_bundle(to_pem([other]))) == (ours, other)
    assert certificates.ca_bundle(b"") == to_pem([ours])

    (tmp_path / "a" / "ca.crt").unlink()
    assert FolderCertificates(tmp_path / "a").ca_bundle(b"theirs") == b"theirs"

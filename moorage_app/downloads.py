"""Downloads over https, within limits of size and time."""

import os
import ssl
from urllib.parse import urljoin, urlsplit

import aiohttp

from moorage.errors import MoorageError

TIMEOUT_SECONDS = 120
MOST_REDIRECTS = 10
_REDIRECTS = (301, 302, 303, 307, 308)


class DownloadError(MoorageError):
    """A URL that cannot be downloaded. The message says why, and leaves the URL to the caller."""


def new_session() -> aiohttp.ClientSession:
    """Return a session that honours HTTPS_PROXY, NO_PROXY and SSL_CERT_FILE."""
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(ssl=ssl.create_default_context()),
        timeout=aiohttp.ClientTimeout(total=TIMEOUT_SECONDS),
        trust_env=True,
    )


def follow(base: str, link: str, what: str) -> str:
    """Return the URL of a link found at `base`, if it stays on https. `what` names the link."""
    try:
        url = urljoin(base, link)
    except ValueError:
        raise DownloadError(f"{what} {link[:200]!r} is not a URL") from None
    if urlsplit(url).scheme != "https":
        raise DownloadError(f"{what} leads to {url[:200]}, which is not https")
    return url


async def download(session: aiohttp.ClientSession, url: str, most_bytes: int) -> tuple[str, bytes]:
    """Return the URL after redirects, and its body. Reads at most `most_bytes`, once unpacked."""
    try:
        for _ in range(MOST_REDIRECTS + 1):
            async with session.get(url, allow_redirects=False) as response:
                if response.status not in _REDIRECTS or "Location" not in response.headers:
                    return url, await _body(response, most_bytes)
                url = follow(url, response.headers["Location"], "a redirect")
    except TimeoutError:
        raise DownloadError(f"did not arrive within {TIMEOUT_SECONDS} s") from None
    except (aiohttp.ClientError, ValueError) as error:
        raise DownloadError(_cause(error)) from None
    raise DownloadError(f"redirects more than {MOST_REDIRECTS} times")


async def _body(response: aiohttp.ClientResponse, most_bytes: int) -> bytes:
    if response.status != 200:
        raise DownloadError(f"the server answered {response.status} {response.reason}")
    body = bytearray()
    async for chunk in response.content.iter_chunked(2**16):
        body += chunk
        if len(body) >= most_bytes:
            break
    return bytes(body[:most_bytes])


def _cause(error: Exception) -> str:
    match error:
        case aiohttp.ClientConnectorCertificateError():
            why = getattr(error.certificate_error, "verify_message", error.certificate_error)
            return f"its certificate is not trusted ({why}); SSL_CERT_FILE can name the CA to trust"
        case aiohttp.ClientConnectorError() if isinstance(error.os_error, ConnectionError):
            why = os.strerror(error.errno) if error.errno else "the connection was closed"
            return f"cannot connect to {error.host}:{error.port}: {why}"
        case aiohttp.ClientPayloadError():
            return "the answer was cut short or damaged; try again"
        case ValueError():
            return "is not a valid URL"
    return f"cannot be downloaded: {error}"

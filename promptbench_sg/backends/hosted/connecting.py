"""Why a connection could not be made. The SDKs call every cause a connection error."""

import errno
import sys
from collections.abc import Iterator
from contextlib import suppress

from promptbench_sg.backends.base import Fault

_OPEN_FILES = 10_240  # the most that macOS grants
_FILES_FOR_OTHER_USES = 64


def room_for_connections() -> int:
    """How many connections may be open. It first raises the limit on open files, if it can."""
    allowed = _OPEN_FILES
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(_OPEN_FILES, hard)
        if 0 <= soft < wanted:
            with suppress(OSError, ValueError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
        allowed = max(resource.getrlimit(resource.RLIMIT_NOFILE)[0], 0) or allowed
    return max(allowed - _FILES_FOR_OTHER_USES, allowed // 4)


def failure_to_connect(error: BaseException, url: str) -> Fault | None:
    """The fault for a connection that was not made. None if the request may have been sent."""
    import aiohttp

    for cause in _causes(error):
        if getattr(cause, "errno", None) in (errno.EMFILE, errno.ENFILE):
            advice = "Lower --concurrency, or raise the limit with ulimit -n"
            return Fault("limited", f"This process has too many open files. {advice}")
        if isinstance(cause, aiohttp.ClientConnectorCertificateError):
            why = getattr(cause.certificate_error, "verify_message", "it could not be verified")
            advice = "To trust your organisation's own authority, name its file in SSL_CERT_FILE"
            return Fault("setup", f"The certificate of {url} is not trusted ({why}). {advice}")
        if isinstance(cause, aiohttp.ClientConnectorSSLError):
            advice = "Should it begin with http://?"
            return Fault("unreachable", f"No secure connection could be made to {url}. {advice}")
        if isinstance(cause, aiohttp.ClientHttpProxyError):
            problem = f"The proxy refused to connect to {url} (HTTP {cause.status})"
            return Fault("unreachable", f"{problem}. Check HTTPS_PROXY and NO_PROXY")
        if isinstance(cause, aiohttp.ClientProxyConnectionError):
            problem = f"No proxy answers at {cause.host}:{cause.port}"
            return Fault("unreachable", f"{problem}. Check HTTP_PROXY and HTTPS_PROXY")
        if isinstance(cause, aiohttp.ClientConnectorDNSError):
            return Fault("unreachable", f"No server answers at {url}: {cause.host} was not found")
        if isinstance(cause, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError):
            return Fault("unreachable", f"No server answers at {url}")
    return None


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__

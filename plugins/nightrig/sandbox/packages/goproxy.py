"""Download a released module from the Go proxy, without Go."""

import io
import os
import re
import zipfile
import zlib
from pathlib import Path

import aiohttp

from nightrig.errors import SetupError
from nightrig.sandbox.packages import cache, golang

_DEFAULT_PROXY = "https://proxy.golang.org"
_MAX_BYTES = 500 * 2**20  # Go's own limit, packed or not.
_ABSENT = (404, 410)
_FIX = "Check that this release exists and that GOPROXY can be reached, or give a checkout with NAME=PATH."


async def download(source: golang.Source) -> None:
    """Fill `source.folder`, unless it is a checkout or is cached."""

    async def fill(draft: Path) -> None:
        _unpack(await _fetch(source), source, draft)

    if not source.is_checkout:
        await cache.ensure(source.folder, fill)


async def _fetch(source: golang.Source) -> bytes:
    """Return the module's zip. As in Go, `,` tries the next proxy if the module is absent, and `|` on any failure."""
    path = re.sub("[A-Z]", lambda capital: f"!{capital[0].lower()}", f"{source.module}/@v/{source.version}.zip")
    failures = []
    for proxy, separator in re.findall(r"([^,|\s]+)\s*([,|]?)", os.environ.get("GOPROXY") or _DEFAULT_PROXY):
        if proxy in ("direct", "off"):
            break
        address = proxy if "://" in proxy else f"https://{proxy}"
        try:
            return await _get(f"{address.rstrip('/')}/{path}")
        except (aiohttp.ClientError, OSError, ValueError) as error:
            status = error.status if isinstance(error, aiohttp.ClientResponseError) else 0
            failure = f"{address}: {f'HTTP {status}' if status else str(error) or type(error).__name__}"
            failures.append(re.sub(r"://\S*?@(?!v/)", "://", failure))  # The address may hold a password.
            if status not in _ABSENT and separator != "|":
                break
    reasons = "; ".join(failures) or "GOPROXY names no proxy"
    raise SetupError(f"could not get {source.module} {source.version}: {reasons}.\n{_FIX}")


async def _get(address: str) -> bytes:
    # A proxy may be silent for long while it fetches a version that it has not seen.
    timeout = aiohttp.ClientTimeout(sock_connect=30, sock_read=180)
    content = bytearray()
    async with (
        aiohttp.ClientSession(timeout=timeout, trust_env=True, raise_for_status=True) as session,
        session.get(address) as reply,
    ):
        async for chunk in reply.content.iter_any():
            content += chunk
            if len(content) > _MAX_BYTES:
                raise ValueError("the reply is larger than any module")
    return bytes(content)


def _unpack(content: bytes, source: golang.Source, folder: Path) -> None:
    prefix = f"{source.module}@{source.version}/"
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            members = [each for each in archive.infolist() if each.filename.startswith(prefix) and not each.is_dir()]
            if not members or sum(each.file_size for each in members) > _MAX_BYTES:
                raise zipfile.BadZipFile("it holds something else")
            for each in members:
                each.filename = each.filename.removeprefix(prefix)
                archive.extract(each, folder)
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise SetupError(f"the Go proxy's reply is not {prefix.rstrip('/')} ({error}).\n{_FIX}") from None

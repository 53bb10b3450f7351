"""Serves the dashboard's files. They hold no data, so they need no API key."""

import gzip
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import xxhash
from fastapi import APIRouter, HTTPException, Request, Response

_STATIC = Path(__file__).with_name("static")
_PLOTLY = "plotly.js"
_NAMES = {_PLOTLY, *(path.name for path in _STATIC.iterdir())}
# Not `mimetypes`: some systems' tables give scripts a type that browsers refuse to run.
_MEDIA_TYPES = {
    ".css": "text/css",
    ".html": "text/html",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self' 'unsafe-inline'",  # Plotly adds style sheets of its own
    "img-src 'self' data:",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
)
_HEADERS = {
    "content-security-policy": "; ".join(_POLICY),
    "referrer-policy": "no-referrer",
    "cache-control": "no-cache",
    "vary": "accept-encoding",
}

router = APIRouter(include_in_schema=False)


@dataclass(frozen=True)
class _File:
    content: bytes
    gzipped: bytes
    etag: str


@router.api_route("/", methods=["GET", "HEAD"])
def get_dashboard(request: Request) -> Response:
    return _reply(request, "index.html")


@router.get("/dashboard/{name}")
def get_dashboard_file(request: Request, name: str) -> Response:
    if name not in _NAMES:
        raise HTTPException(404)
    return _reply(request, name)


def _reply(request: Request, name: str) -> Response:
    file, media_type = _load(name), _MEDIA_TYPES[Path(name).suffix]
    headers = {**_HEADERS, "etag": file.etag}
    if file.etag in request.headers.get("if-none-match", ""):
        return Response(None, 304, headers)
    if "gzip" in request.headers.get("accept-encoding", ""):
        return Response(file.gzipped, 200, {**headers, "content-encoding": "gzip"}, media_type)
    return Response(file.content, 200, headers, media_type)


@cache
def _load(name: str) -> _File:
    if name == _PLOTLY:
        from plotly.offline import get_plotlyjs  # slow to import, and a service may never need it

        content = get_plotlyjs().encode()
    else:
        content = (_STATIC / name).read_bytes()
    return _File(content, gzip.compress(content, 4), f'W/"{xxhash.xxh3_64_hexdigest(content)}"')

"""The routes under /v1/objects."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse

from ciphermill_core.evaluator.requests import MAX_EXPIRY_S
from ciphermill_core.frames import MEDIA_TYPE as _FRAMES
from ciphermill_service.api import bodies, openapi
from ciphermill_service.api.context import Api, Budgets, Paging
from ciphermill_service.api.replies import long_reply, reply
from ciphermill_service.objects.intake import Declared
from ciphermill_service.objects.schemas import Kind, ObjectIds, ObjectInfo, ObjectList, ObjectPage
from ciphermill_service.problems import not_found
from ciphermill_service.validation import validated

_BYTES = "application/octet-stream"

router = APIRouter(prefix="/v1/objects", tags=["objects"], responses=openapi.PROBLEMS)

_parse_ids = partial(validated, ObjectIds.model_validate_json)

_Kind = Annotated[Kind | None, Query(description="Check at once that it is this kind of object.")]
_ExpiresIn = Annotated[
    float | None, Query(gt=0, le=MAX_EXPIRY_S, description="Seconds until it is deleted.")
]


@router.post(
    "", status_code=201, response_model=ObjectInfo, openapi_extra=openapi.binary_body(_BYTES)
)
async def upload_object(
    api: Api, request: Request, kind: _Kind = None, expires_in: _ExpiresIn = None
) -> Response:
    """Store the body's bytes. A secret key is refused."""
    (info,) = await _upload(api, request, False, kind, expires_in)
    return reply(info, 201, location=f"{router.prefix}/{info.id}")


@router.post(
    "/upload",
    status_code=201,
    response_model=ObjectList,
    openapi_extra=openapi.binary_body(_FRAMES),
)
async def upload_objects(
    api: Api, request: Request, budgets: Budgets, kind: _Kind = None, expires_in: _ExpiresIn = None
) -> Response:
    """Store all of several objects or none. Each follows its length, a little-endian u64."""
    items = await _upload(
        api, request, True, kind, expires_in, [Declared(kind, b) for b in budgets]
    )
    return await long_reply(ObjectList(items=items), "items", 201)


@router.post(
    "/download",
    response_class=Response,
    responses=openapi.binary_reply(_FRAMES),
    openapi_extra=openapi.json_body(ObjectIds),
)
async def download_objects(api: Api, request: Request) -> Response:
    """Return several objects in the order asked for, each after its length."""
    async with bodies.parsed(request, api.settings, _parse_ids) as wanted:
        return await _download(api, wanted.ids, True)


@router.post("/delete", status_code=204, openapi_extra=openapi.json_body(ObjectIds))
async def delete_objects(api: Api, request: Request) -> None:
    """Remove several objects. Unknown ids are ignored."""
    async with bodies.parsed(request, api.settings, _parse_ids) as unwanted:
        await api.objects.delete(api.tenant, unwanted.ids)


@router.get("", response_model=ObjectPage)
async def list_objects(
    api: Api,
    paging: Paging,
    sha256: Annotated[str | None, Query(pattern="^[0-9a-fA-F]{64}$")] = None,
    kind: Kind | None = None,
) -> Response:
    """List your objects, newest first. `sha256` finds an upload by its content."""
    filters = {"sha256": sha256 and sha256.lower(), "kind": kind}
    return reply(await api.objects.page(api.tenant, filters, paging))


@router.get("/{object_id}", response_class=Response, responses=openapi.binary_reply(_BYTES))
async def download_object(api: Api, object_id: str) -> Response:
    """Return the object's bytes."""
    return await _download(api, [object_id], False)


@router.get("/{object_id}/info", response_model=ObjectInfo)
async def describe_object(api: Api, object_id: str) -> Response:
    """Return what is known of the object."""
    return reply(await api.objects.info(api.tenant, object_id))


@router.delete("/{object_id}", status_code=204)
async def delete_object(api: Api, object_id: str) -> None:
    """Remove the object, unless a queued or running job needs it."""
    if not await api.objects.delete(api.tenant, [object_id]):
        raise not_found("object", object_id)


async def _upload(
    api: Api,
    request: Request,
    framed: bool,
    kind: str | None,
    expires_in: float | None,
    declared: Sequence[Declared] = (),
) -> list[ObjectInfo]:
    bodies.refuse_forms(request)
    return await api.objects.upload(
        api.tenant,
        bodies.stream(request, api.settings),
        declared_bytes=bodies.declared_bytes(request),
        framed=framed,
        kind=kind,
        expires_in=expires_in,
        declared=declared,
    )


async def _download(api: Api, ids: Sequence[str], framed: bool) -> Response:
    size, pieces = await api.objects.download(api.tenant, ids, framed=framed)
    media_type = _FRAMES if framed else _BYTES
    return StreamingResponse(pieces, headers={"content-length": str(size)}, media_type=media_type)

"""Jobs of FV, BGV or CKKS under one key set."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, ClassVar, cast

import numpy as np

from ciphermill._errors import InvalidInputError, translated
from ciphermill._executor import Executor, Operands, Results, run_on
from ciphermill._flows import Awaiting, Blocking, Flow, T, awaitable, blocking, publish
from ciphermill._models import StoredObject
from ciphermill._rlwe import handles, ids, libraries, maps, steps
from ciphermill._rlwe.arrays import Encrypted
from ciphermill._rlwe.keys import Keys, load_params
from ciphermill._rlwe.libraries import Blob
from ciphermill._rlwe.tensors import EncryptedTensor
from ciphermill._rlwe.terms import Chunk, Leaf, Term, walk
from ciphermill._rlwe.vectors import Plaintext
from ciphermill._sources import Source
from ciphermill_core import allocator
from ciphermill_core.buffers import Buffer
from ciphermill_core.rlwe import arrays
from ciphermill_core.rlwe.circuit.lowering import NEEDS_GALOIS_KEYS
from ciphermill_core.rlwe.params import SchemeName


class _Session:
    """Keys go up when a job first needs them, and not at all if the service holds them."""

    _SCHEME: ClassVar[SchemeName]

    @translated()
    def __init__(
        self,
        where: Executor,
        context: Any,
        relin_keys: Any,
        galois_keys: Any,
        backend: str,
        profile: str | None = None,
        exact_scale: bool = True,
    ) -> None:
        allocator.expect_large_buffers()
        self._where, self._run_on = where, run_on(backend, profile)
        self._context = context
        given = {"relin_keys": relin_keys, "galois_keys": galois_keys}
        self._given = {name: libraries.blob(key) for name, key in given.items() if key is not None}
        self._keys = libraries.key_set(context)
        if not isinstance(self._keys.params, Buffer):
            raise InvalidInputError("wrong-type", "give the parameters themselves, not their id")
        self._params = load_params(self._keys.params, self._SCHEME)
        self._exact_scale = exact_scale
        # Keys that were given apart may belong to another secret than the context's own.
        self._key_tag = None if self._given else self._keys.tag
        self._ids: dict[str, tuple[Blob, str]] = {}

    @translated()
    def input(self, ciphertext: Any, length: int | None = None) -> Encrypted:
        """A handle on a ciphertext, which goes up with the job that uses it.

        It may be an object of seal-python, TenSEAL, Pyfhel or our keys, bytes, a path, or a
        stored object. `length` says how many slots hold values, where the library does not.
        """
        _refuse_handle_id(ciphertext)
        return handles.encrypted(ciphertext, length, self._params)

    @translated()
    def plain(self, plaintext: Any, *, coefficients: bool = False) -> Plaintext:
        """A handle on a list or array of numbers, or on a plaintext in a form that `input` takes.

        With `coefficients`, a list is a polynomial from the lowest degree up, and not slots.
        """
        _refuse_handle_id(plaintext)
        return handles.plaintext(plaintext, self._params, coefficients)

    def _circuit_request(self, *keys: str) -> Flow[dict[str, Any]]:
        request = yield from self._request(f"{self._SCHEME}.evaluate", *keys)
        if self._SCHEME != "fv":
            request["manage_levels"] = True
        return request

    def _request(self, op: str, *keys: str) -> Flow[dict[str, Any]]:
        """The start of a job, with the ids of the parameters and of those keys that exist."""
        request = {"op": op, **self._run_on}
        if isinstance(self._context, Keys):
            self._keys = libraries.key_set(self._context)  # It may have gained rotations.
        for name in ("params", *keys):
            key = self._given.get(name) or getattr(self._keys, name)
            if key is None:
                continue
            if name not in self._ids or self._ids[name][0] is not key:
                self._ids[name] = key, (yield from self._where._store_key(key, name)).id
            request[name] = self._ids[name][1]
        return request


def _refuse_handle_id(value: object) -> None:
    if isinstance(value, str) and value.startswith("obj_") and "?" in value:
        raise InvalidInputError(
            "wrong-type", "this is a handle's id: give it to the session's `open`"
        )


def _store(session: _Session, ciphertexts: Iterable[Any]) -> Flow[list[Encrypted]]:
    """Keep ciphertexts, or compute handles and keep the results, until `delete`."""
    vectors = list(map(session.input, ciphertexts))
    chunks = _chunks(vectors)
    at_hand = [chunk for chunk in chunks if isinstance(chunk, Leaf)]
    if len(at_hand) == len(chunks):
        stored = yield from _keep(session, at_hand)
    else:
        job = yield from _job(session, vectors, kept=True)
        with steps.explaining(chunks):
            _, stored = yield from session._where._compute_stored(*job)
    each = iter(stored)
    return [
        replace(vector, _chunks=tuple(Leaf("ciphertext", next(each)) for _ in vector._chunks))
        for vector in vectors
    ]


def _store_plain(
    session: _Session, plaintexts: Iterable[Any], *, coefficients: bool = False
) -> Flow[list[Plaintext]]:
    """Keep plaintexts or arrays until `delete`. Each is transformed once, for all later jobs."""
    plains = [session.plain(plaintext, coefficients=coefficients) for plaintext in plaintexts]
    stored = yield from _keep(session, [plain._leaf for plain in plains])
    return [replace(p, _leaf=replace(p._leaf, data=i)) for p, i in zip(plains, stored, strict=True)]


def _open(session: _Session, id: str | StoredObject) -> Flow[Any]:
    """The handle that has this `id`, or one on a stored ciphertext, plaintext or array."""
    if not isinstance(id, str | StoredObject):
        raise InvalidInputError("wrong-type", f"an id is text, not {type(id).__name__}")
    params = session._params
    names, facts = ids.read(id if isinstance(id, str) else id.id, params)
    objects = []
    for name in names:
        found, kind = yield from session._where._find(name)
        expected = [facts.kind] if facts else ["ciphertext", "plaintext", "array"]
        if kind not in expected:
            detail = f"{name} is of the kind {kind}, and not {' or '.join(expected)}"
            raise InvalidInputError("wrong-kind", detail)
        objects.append(found)
    if facts is None:
        fields: dict[str, Any] = {"v": "1", "kind": kind, "m": params.m, "t": params.t}
        if kind == "array":
            fields["shape"] = arrays.view((yield from session._where._fetch(objects))[0]).shape
        facts = ids.Facts(**fields)
    with translated():
        handle = handles.opened(objects, facts, params, session._context)
        if isinstance(handle, Plaintext) and handles.is_short(handle):
            return handles.with_values(handle, (yield from session._where._fetch(objects))[0])
    return handle


def _open_many(session: _Session, ids: Iterable[str | StoredObject]) -> Flow[list[Any]]:
    """The handle for each id."""
    opened = []
    for each in ids:
        opened.append((yield from _open(session, each)))
    return opened


def _keep(session: _Session, leaves: Sequence[Leaf]) -> Flow[list[str]]:
    operands = Operands()
    names = [operands.add(leaf.data, leaf.kind, leaf.budget) for leaf in leaves]
    stored = yield from session._where._store(operands)
    return [stored.get(name, name) for name in names]


def _delete(session: _Session, handles: Iterable[Encrypted | Plaintext]) -> Flow[None]:
    """Remove what `store` and `store_plain` have kept."""
    parts = [c for h in handles for c in (h._chunks if isinstance(h, Encrypted) else [h._leaf])]
    ids = [part.data for part in parts if isinstance(part, Leaf) and isinstance(part.data, str)]
    yield from session._where._delete(ids)


def _multiply(session: _Session, a: Any, b: Any) -> Flow[Any]:
    """The relinearised product, which CKKS also rescales, as the same kind of object as `a`."""
    if not (libraries.is_seal_ciphertext(a) and libraries.is_seal_ciphertext(b)):
        return (yield from _multiply_many(session, [(a, b)]))[0]
    # These record no length, shape or key, so handles would have nothing to check.
    operands = Operands()
    ids = [
        operands.add_bytes(each.to_string(), "ciphertext", *libraries.budgets(each) or ())
        for each in ([a] if a is b else [a, b])
    ]
    if session._SCHEME == "fv":
        request = yield from session._request("fv.multiply", "relin_keys")
        request["pairs"] = [[ids[0], ids[-1]]]
    else:
        request = yield from session._circuit_request("relin_keys")
        request["inputs"] = dict(zip("ab", ids, strict=False))
        step = {"out": "product", "op": "multiply", "args": ["a", "a" if a is b else "b"]}
        request["circuit"], request["outputs"] = [step], ["product"]
    contents, budgets = yield from session._where._compute(request, operands)
    return libraries.seal_origin(session._params).result(contents, (), 0, budgets)


def _multiply_many(session: _Session, pairs: Iterable[tuple[Any, Any]]) -> Flow[list[Any]]:
    """Each pair's product, from one job."""
    made: dict[int, tuple[Any, Encrypted]] = {}

    def handle(value: Any) -> Encrypted:
        if id(value) not in made:
            made[id(value)] = value, handles.encrypted(value, None, session._params)
        return made[id(value)][1]

    return (yield from _evaluate_many(session, [handle(a) * handle(b) for a, b in pairs]))


def _evaluate(session: _Session, vector: Encrypted, *, shrink: bool = False) -> Flow[Any]:
    """Compute a vector in one job. It comes back as the kind of object that its first input was.

    Under FV and BGV, `shrink` drops it to the lowest level at which it still decrypts.
    """
    return (yield from _evaluate_many(session, [vector], shrink=shrink))[0]


def _evaluate_packed(
    session: _Session, vectors: Iterable[Encrypted], *, shrink: bool = False
) -> Flow[Any]:
    """Compute one vector that holds the values of all these, end to end, as `np.concatenate`."""
    handles.check(wanted := list(vectors), session._params, session._key_tag)
    if not wanted or any(isinstance(each, EncryptedTensor) for each in wanted):
        raise InvalidInputError("wrong-type", "it packs one or more vectors, and no tensors")
    packed: Any = np.concatenate(wanted, axis=None)
    return (yield from _evaluate(session, packed, shrink=shrink))


def _evaluate_many(
    session: _Session, vectors: Iterable[Encrypted], *, shrink: bool = False
) -> Flow[list[Any]]:
    """Compute several vectors in one job, sharing their common steps."""
    if not (wanted := list(vectors)):
        return []
    job = yield from _job(session, wanted, shrink=shrink)
    with steps.explaining(_chunks(wanted)):
        results = yield from session._where._compute(*job)
    return _restore(wanted, results)


def _chunks(vectors: Sequence[Encrypted]) -> list[Chunk]:
    return [chunk for vector in vectors for chunk in vector._chunks]


def _restore(vectors: Sequence[Encrypted], results: Results) -> list[Any]:
    """Each vector's share of the outputs, as an object of the library that it came from."""
    contents, budgets = results
    restored, start = [], 0
    for vector in vectors:
        own = slice(start, start := start + len(vector._chunks))
        restored.append(vector._restore(contents[own], budgets and budgets[own]))
    return restored


def _evaluate_bristol(session: _Session, circuit: Source, inputs: Sequence[Any]) -> Flow[list[Any]]:
    """Run a Bristol Fashion circuit on every slot, with one ciphertext for each input wire."""
    wires = list(map(session.input, inputs))
    leaves = [chunk for wire in wires for chunk in wire._chunks if isinstance(chunk, Leaf)]
    output = handles.bristol_output(wires, session._key_tag)
    request, operands = (yield from session._circuit_request("relin_keys")), Operands()
    request["circuit"] = operands.add(circuit, "circuit")
    request["inputs"] = [operands.add(leaf.data, "ciphertext", leaf.budget) for leaf in leaves]
    results = yield from session._where._compute(request, operands)
    return _restore([output] * len(results.contents), results)


def _job(
    session: _Session, vectors: Sequence[Encrypted], kept: bool = False, shrink: bool = False
) -> Flow[tuple[dict[str, Any], Operands]]:
    """The request that computes the vectors, with an output for each of their chunks.

    Outputs that are `kept` do not go back to their library yet.
    """
    handles.check(vectors, session._params, session._key_tag)
    if shrink and session._SCHEME == "ckks":
        raise InvalidInputError(
            "invalid-request",
            "under CKKS the lowest level depends on the values' size, which a job cannot see: "
            "choose one with `mod_switch_to` instead of `shrink`",
        )
    nodes = walk(outputs := _chunks(vectors))
    terms = maps.options_of(nodes, outputs)
    pairs = session._SCHEME == "fv" and not shrink and _as_pairs(outputs)
    keys = ["relin_keys", *["galois_keys"] * any(term.op in NEEDS_GALOIS_KEYS for term in terms)]
    request = yield from (
        session._request("fv.multiply", *keys) if pairs else session._circuit_request(*keys)
    )
    operands = Operands()
    leaves = [node for node in nodes if isinstance(node, Leaf)]
    # A leaf's text is always an id, and never a path.
    ids = {
        leaf: leaf.data
        if isinstance(leaf.data, str)
        else operands.add(leaf.data, leaf.kind, leaf.budget)
        for leaf in leaves
    }
    if pairs:
        request["pairs"] = [[ids[a], ids[b]] for a, b in pairs]
    else:
        names = steps.names_of(nodes)
        request["inputs"] = {names[leaf]: object_id for leaf, object_id in ids.items()}
        request["circuit"] = [steps.as_step(*each, names) for each in terms.items()]
        if shrink:
            request["shrink"] = True
        request["outputs"] = [names[chunk] for chunk in outputs]
        for_tenseal = [each for each in vectors if each._origin.scale]
        if for_tenseal and session._exact_scale and not kept:
            scales = {names[c]: each._origin.scale for each in for_tenseal for c in each._chunks}
            request["output_scales"] = scales
    return request, operands


def _as_pairs(outputs: Sequence[Term | Leaf]) -> list[tuple[Leaf, Leaf]] | None:
    """The operands, if every output is the product of two ciphertexts that are at hand."""
    pairs = []
    for output in outputs:
        match output:
            case Term("multiply", (Leaf("ciphertext") as a, Leaf("ciphertext") as b)):
                pairs.append((a, b))
            case _:
                return None
    return pairs


@publish
class _BlockingSession(_Session):
    multiply = blocking(_multiply)
    multiply_many = blocking(_multiply_many)
    evaluate = blocking(_evaluate)
    evaluate_many = blocking(_evaluate_many)
    evaluate_packed = blocking(_evaluate_packed)
    evaluate_bristol = blocking(_evaluate_bristol)
    store = blocking(_store)
    store_plain = blocking(_store_plain)
    open = blocking(_open)
    open_many = blocking(_open_many)
    delete = blocking(_delete)

    def _run(self, flow: Flow[T]) -> T:
        return cast(Blocking, self._where)._run(flow)


@publish
class _AwaitingSession(_Session):
    multiply = awaitable(_multiply)
    multiply_many = awaitable(_multiply_many)
    evaluate = awaitable(_evaluate)
    evaluate_many = awaitable(_evaluate_many)
    evaluate_packed = awaitable(_evaluate_packed)
    evaluate_bristol = awaitable(_evaluate_bristol)
    store = awaitable(_store)
    store_plain = awaitable(_store_plain)
    open = awaitable(_open)
    open_many = awaitable(_open_many)
    delete = awaitable(_delete)

    async def _run(self, flow: Flow[T]) -> T:
        return await cast(Awaiting, self._where)._run(flow)


class FvSession(_BlockingSession):
    """FV jobs under one key set. Get one from `Client.fv` or `Local.fv`."""

    _SCHEME = "fv"


class AsyncFvSession(_AwaitingSession):
    """FV jobs under one key set. Get one from `AsyncClient.fv`."""

    _SCHEME = "fv"


class BgvSession(_BlockingSession):
    """BGV jobs under one key set. Get one from `Client.bgv` or `Local.bgv`."""

    _SCHEME = "bgv"


class AsyncBgvSession(_AwaitingSession):
    """BGV jobs under one key set. Get one from `AsyncClient.bgv`."""

    _SCHEME = "bgv"


class CkksSession(_BlockingSession):
    """CKKS jobs under one key set. Get one from `Client.ckks` or `Local.ckks`."""

    _SCHEME = "ckks"


class AsyncCkksSession(_AwaitingSession):
    """CKKS jobs under one key set. Get one from `AsyncClient.ckks`."""

    _SCHEME = "ckks"

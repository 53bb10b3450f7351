"""Runs a waiting call on a child. The call's own request records what came of it."""

import logging
import time
from collections.abc import Sequence

from ciphermill_core.backends.names import BackendName
from ciphermill_service.compute.messages import Member, Order
from ciphermill_service.queue.calls import Computed, WaitingCall
from ciphermill_service.queue.interface import lane_backend
from ciphermill_service.worker.attempt import Site, candidates
from ciphermill_service.worker.child import Child, CrashError, OverrunError

log = logging.getLogger(__name__)


async def run_call(
    site: Site, call: WaitingCall, child: Child, offered: Sequence[BackendName]
) -> None:
    computed = None
    try:
        computed = await _compute(site, call, child, offered)
    except OverrunError:
        pass
    except CrashError as error:
        log.error(str(error), extra={"op": call.op})
    finally:
        call.result.set_result(computed)


async def _compute(
    site: Site, call: WaitingCall, child: Child, offered: Sequence[BackendName]
) -> Computed | None:
    started_at = time.time()
    names = candidates(lane_backend(call.ticket.lane), offered, child.states)
    # A unit is timed later, when only stored objects are left.
    units = [unit for unit in call.units if call.objects.keys() >= set(unit.objects)]
    order = Order(
        action="call",
        op=call.op,
        backends=await site.timings.fastest_first(call, units, names),
        objects=call.objects,
        members=[Member(job_id="", request=call.request)],
        tenant=call.ticket.tenant,
        operands=dict(call.summaries),
        operand_bytes=len(call.operands),
    )
    child.exchange.put_operands(call.operands)
    reply = await child.carry_out(order)
    if reply.result is None:
        return None
    if not call.units:
        await site.timings.fastest_first(call, reply.result.units, [reply.result.backend])
    outputs = child.exchange.take_outputs(order.operand_bytes, reply.output_bytes)
    return Computed(reply.result, outputs, reply.budgets, site.host, started_at)

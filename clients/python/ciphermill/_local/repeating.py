"""The short way for a call that repeats `Local`'s last one on other operands."""

import math
import time
from dataclasses import dataclass

from ciphermill._executor import Operands, Request, Results
from ciphermill._local.records import Record
from ciphermill_core.evaluator.operation import Prepared


@dataclass(frozen=True)
class Repeatable:
    """`record` is that of the call that was prepared, which ran with no fallback or warning."""

    request: Request
    prepared: Prepared
    record: Record

    def run(self, operands: Operands) -> tuple[Record, Results] | None:
        """None if anything is out of the ordinary. The long way then deals with it, and says so."""
        created_at, start = time.time(), time.perf_counter()
        try:
            result = self.prepared(operands.items)
        except KeyboardInterrupt:
            raise
        except BaseException:  # a panic in Rust is not an Exception
            return None
        if result is None:
            return None
        content, metric, budget, compute_s, store_s = result
        first, total_s = self.record, time.perf_counter() - start
        record = Record(first.op, first.estimate, {}, created_at, 0, total_s, first.outcome)
        record.own_metrics = {
            "load_s": total_s - compute_s - store_s,
            "compute_s": compute_s,
            "store_s": store_s,
            metric: math.floor(budget),
        }
        return record, Results([content], [round(budget, 1)])

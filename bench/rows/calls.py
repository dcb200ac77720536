"""Rpc against a bare round trip and UCX's active messages."""

from .sides import Row, Side, Target, within

ARGUMENTS = "{fabric} {milliseconds}"
BARE_TRIP = Side("bare", "bench/call/call_bare", ARGUMENTS, is_floor=True)
ACTIVE_MESSAGES = Side("UCX", "bench/call/call_ucx", ARGUMENTS, package="libucx-dev")

ROWS = TCP_ROWS = [
    Row("call", "Rpc, 32 bytes each way", BARE_TRIP, within(1.5)),
    Row("call", "Rpc, 32 bytes each way", ACTIVE_MESSAGES, Target("no slower", 1), for_scale=BARE_TRIP),
]

"""RangeStore against Redis."""

from .sides import Row, Side, farside_program, faster

REDIS_RANGES = tuple(
    Side(
        f"Redis on TCP, {depth} a batch",
        "bench/range/range_redis",
        f"{{row}} {{milliseconds}} {depth}",
        package="redis-server libhiredis-dev",
    )
    for depth in (256, 1024)
)
ROWS = [
    Row(
        f"ycsb-e-{order}",
        f"RangeStore, YCSB E, {order} load",
        REDIS_RANGES[0],
        faster(3),
        rivals=REDIS_RANGES[1:],
        own=farside_program("bench/range/range_ycsb"),
    )
    for order in ("hashed", "ordered")
]

TCP_ROWS: list[Row] = []

"""KvStore against Redis."""

from .sides import Row, Side, farside_program, faster

REDIS = tuple(
    Side(
        f"Redis on TCP, {depth} a batch",
        "bench/store/store_redis",
        f"{{row}} {{milliseconds}} {depth}",
        package="redis-server libhiredis-dev",
    )
    for depth in (64, 256, 1024, 4096)
)
ROWS = [
    Row(
        f"ycsb-{workload}-{keys.lower()}",
        f"KvStore, YCSB {workload.upper()}, {keys}",
        REDIS[0],
        faster(3),
        rivals=REDIS[1:],
        own=farside_program("bench/store/store_ycsb"),
    )
    for workload in "abc"
    for keys in ("uniform", "Zipfian")
]

TCP_ROWS: list[Row] = []

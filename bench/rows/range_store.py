"""RangeStore against Redis and std::map, and what it fetches and pins."""

from dataclasses import replace

from .sides import Row, Side, farside_program, faster, under_kilobytes, within

REDIS_RANGES = tuple(
    Side(
        f"Redis on TCP, {depth} a batch",
        "bench/range/range_redis",
        f"{{row}} {{milliseconds}} {depth}",
        package="redis-server libhiredis-dev",
    )
    for depth in (256, 1024)
)
GROWTH = replace(farside_program("bench/range/range_growth"), arguments="{row}")
MAP = replace(GROWTH, title="`std::map`", arguments="{row}-of-map")
REGISTERED = Side(
    "Farside on the software NIC",
    "bench/range/range_registered",
    "",
    "{build}/bin/farside emulate -- {build}/bin/farside run -n {nodes} --fabric verbs --",
    package="libibverbs-dev",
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
] + [
    Row("range-worst-put", "RangeStore, worst of 10 million puts", MAP, within(2), own=GROWTH, seconds=120),
    Row("range-first-scan", "RangeStore, first scan of 50 there", None, under_kilobytes(100), own=GROWTH, seconds=120),
    Row("range-empty", "RangeStore, empty, pinned on `verbs`", None, under_kilobytes(1000), own=REGISTERED),
]

TCP_ROWS = [row for row in ROWS if row.name == "range-worst-put"]

"""KvStore against Redis."""

from dataclasses import replace

from .sides import Row, Side, farside_program, faster


def redis(depth: int) -> Side:
    return Side(
        f"Redis on TCP, {depth} a batch" if depth > 1 else "Redis on TCP",
        "bench/store/store_redis",
        f"{{row}} {{milliseconds}} {depth}",
        package="redis-server libhiredis-dev",
    )


def client(depth: int) -> Side:
    """One client and one host, as Redis has."""
    return replace(farside_program("bench/store/store_client"), arguments=f"{{row}} {{milliseconds}} {depth}")


PIPELINED, *OTHER_DEPTHS = (redis(depth) for depth in (64, 256, 1024, 4096))
WORKLOADS = {
    f"ycsb-{workload}-{keys.lower()}": f"KvStore, YCSB {workload.upper()}, {keys}"
    for workload in "abc"
    for keys in ("uniform", "Zipfian")
}
ROWS = [
    Row(name, title, PIPELINED, faster(3), rivals=tuple(OTHER_DEPTHS), own=farside_program("bench/store/store_ycsb"))
    for name, title in WORKLOADS.items()
]

TCP_ROWS = [
    Row(name, f"{title}, one at a time", redis(1), faster(1.5), own=client(1)) for name, title in WORKLOADS.items()
] + [
    Row(name, f"{title}, 4096 a batch", PIPELINED, faster(1.5), rivals=tuple(OTHER_DEPTHS), own=client(4096))
    for name, title in WORKLOADS.items()
]

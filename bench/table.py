"""What bench/compare measures: the sides, the rows and their targets.

To add a row, write the work and its validation in src/cli/bench/workloads.hpp, add it to kRows in
src/cli/bench/command.cpp, give the peer in bench/peers/ any operation that the work needs, and add
a line here. A new peer also takes a line in bench/CMakeLists.txt.
"""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Side:
    """A program that prints a row's result as JSON. Fields in braces are filled in for each run."""

    title: str
    program: str  # Under the build folder.
    arguments: str = "{row} {milliseconds}"
    launcher: str = ""
    package: str = ""  # The Debian packages without which it is missing.


@dataclass(frozen=True)
class Target:
    text: str
    speedup: float  # The least that the peer's time over ours may be.


@dataclass(frozen=True)
class Row:
    name: str  # As `farside bench` and the peers know it.
    operation: str
    peer: Side
    target: Target
    for_scale: Side | None = None
    nodes: int = 2
    rivals: tuple[Side, ...] = ()  # Other settings of the peer. The fastest counts.
    own: Side | None = None  # Farside's side, if it is not `farside bench`.


def farside(fabric: str) -> Side:
    options = f"--json --fabric {fabric} --milliseconds {{milliseconds}}"
    return Side("Farside", "bin/farside", f"bench {options} {{row}}")


def farside_program(program: str) -> Side:
    return Side("Farside", program, launcher="{build}/bin/farside run -n {nodes} --fabric {fabric} --")


def open_mpi(title: str, program: str, launcher: str, path: str = "--mca pml ob1 --mca btl self,vader") -> Side:
    # The harness does the pinning. Nothing but shared memory and loopback is used.
    common = "-n {nodes} --allow-run-as-root --oversubscribe --bind-to none --mca oob_tcp_if_include lo"
    return Side(title, program, launcher=f"{launcher} {common} {path}", package="openmpi-bin libopenmpi-dev")


def mpi(title: str, options: str) -> Side:
    return open_mpi(title, "bench/mpi", f"mpirun --mca osc sm {options}")


def mpi_on_tcp(title: str, path: str) -> Side:
    # Over TCP it answers only from inside a call, so its target spins where Farside's sleeps.
    return open_mpi(title, "bench/mpi", f"mpirun -x BENCH_ACTIVE_TARGET=1 {SPIN}", path)


def faster(times: float) -> Target:
    return Target(f"{times}x faster", times)


SPIN = "--mca mpi_yield_when_idle 0"
MPI = mpi("Open MPI", SPIN)
# coll/sm is off by default. It is the faster barrier with a core for each process and much slower
# without, so only the uncrowded row uses it.
MPI_SM_BARRIER = mpi("Open MPI, coll/sm", f"{SPIN} --mca coll_sm_priority 100")
MPI_YIELDING = mpi("Open MPI, yielding", "--mca mpi_yield_when_idle 1")
SHMEM = open_mpi("OpenSHMEM", "bench/shmem", f"oshrun --mca memory ^patcher -x UCX_TLS=self,sm {SPIN}")
BARE = Side("bare", "bench/floor")
MEMCPY = Side("memcpy", "bench/floor")

ROWS = [
    Row("put", "8-byte put and global fence", MPI, faster(3)),
    Row("get", "8-byte get", MPI, faster(3)),
    Row("fetch-add", "fetch-add", MPI, faster(3)),
    Row("ping-pong", "put ping-pong, one way", BARE, Target("within 1.2x", 1 / 1.2), for_scale=MPI),
    Row("barrier", "barrier", MPI_SM_BARRIER, faster(1.7), for_scale=BARE),
    Row("crowded-barrier", "barrier, 8 processes on 2 cores", MPI_YIELDING, Target("no slower", 1), nodes=8),
    Row("lock", "StrongLock, read, put, unlock", MPI, faster(2)),
    Row("contended-lock", "StrongLock, read, put, unlock; contended", SHMEM, faster(1.5)),
    Row("block-put", "1 MiB put and global fence", MEMCPY, Target("90% of its speed", 0.9)),
]

REDIS = tuple(
    Side(
        f"Redis on TCP, {depth} a batch",
        "bench/store/store_redis",
        f"{{row}} {{milliseconds}} {depth}",
        package="redis-server libhiredis-dev",
    )
    for depth in (64, 256, 1024, 4096)
)
ROWS += [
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

REDIS_RANGES = tuple(replace(side, program="bench/range/range_redis") for side in REDIS[1:3])
ROWS += [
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

UCX = (
    "--mca pml ucx --mca btl self --mca pml_ucx_tls any --mca pml_ucx_devices any"
    " -x UCX_TLS=tcp,self -x UCX_NET_DEVICES=lo"
)
MPI_TCP = mpi_on_tcp("Open MPI, ob1", "--mca pml ob1 --mca btl self,tcp --mca btl_tcp_if_include lo --mca osc pt2pt")
MPI_TCP_RIVALS = (mpi_on_tcp("Open MPI, UCX", f"{UCX} --mca osc ucx"),)

TCP_ROWS = [
    Row(row.name, row.operation, MPI_TCP, Target("no slower", 1), rivals=MPI_TCP_RIVALS)
    for row in ROWS
    if row.name in ("put", "get", "fetch-add", "barrier", "lock")
]


def bcast_row(name: str, size: str, times: float, settings: list[Side]) -> Row:
    peer, *rivals = (replace(side, program="bench/ring/bcast") for side in settings)
    own = farside_program("bench/ring/ring")
    return Row(name, f"RingBuffer, {size}, one a call", peer, faster(times), rivals=tuple(rivals), own=own)


BCAST = [
    MPI,
    MPI_SM_BARRIER,
    mpi("Open MPI, eager", f"{SPIN} --mca btl_vader_eager_limit 32768 --mca btl_vader_fbox_size 65536"),
    open_mpi("Open MPI, UCX", "", f"mpirun {SPIN}", UCX.replace("tcp,self", "sm,self")),
]
ROWS += [bcast_row("ring-64", "64 bytes", 5, BCAST), bcast_row("ring-4k", "4 KiB", 4, BCAST)]
TCP_ROWS += [bcast_row("ring-64", "64 bytes", 5, [MPI_TCP, *MPI_TCP_RIVALS])]


def rows_for(fabric: str) -> list[Row]:
    return TCP_ROWS if fabric == "ofi" else ROWS

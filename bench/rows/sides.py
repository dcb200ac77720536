"""What a row of bench/compare is made of, and the peers that several rows share."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Side:
    """A program that prints a row's result as JSON. Fields in braces are filled in for each run."""

    title: str
    program: str  # Under the build folder.
    arguments: str = "{row} {milliseconds}"
    launcher: str = ""
    package: str = ""  # The Debian packages without which it is missing.
    is_floor: bool = False  # It does the least that the work needs, so a row in which it is beaten is void.


@dataclass(frozen=True)
class Target:
    text: str
    speedup: float  # The least that the peer's time over ours may be.
    most_bytes: int = 0  # For a row with no peer, whose side prints "bytes".
    most_instructions: int = 0  # The same for "instructions".


@dataclass(frozen=True)
class Row:
    name: str  # As `farside bench` and the peers know it. Rows with different peers may share one.
    operation: str
    peer: Side | None
    target: Target
    for_scale: Side | None = None
    nodes: int = 2
    rivals: tuple[Side, ...] = ()  # Other settings of the peer. The fastest counts.
    own: Side | None = None  # Farside's side, if it is not `farside bench`.
    seconds: int = 0  # What a run may take for work of a fixed size.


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


def within(times: float) -> Target:
    return Target(f"within {times}x", 1 / times)


def under_kilobytes(most: int) -> Target:
    return Target(f"under {most} KB", 0, most * 1000 - 1)


def at_most_instructions(most: int) -> Target:
    return Target(f"at most {most}", 0, most_instructions=most)


def faster(times: float) -> Target:
    return Target(f"{times}x faster", times)


SPIN = "--mca mpi_yield_when_idle 0"
MPI = mpi("Open MPI", SPIN)
# coll/sm is off by default. It is the faster barrier with a core for each process and much slower
# without, so only the uncrowded row uses it.
MPI_SM_BARRIER = mpi("Open MPI, coll/sm", f"{SPIN} --mca coll_sm_priority 100")
MPI_YIELDING = mpi("Open MPI, yielding", "--mca mpi_yield_when_idle 1")
SHMEM = open_mpi("OpenSHMEM", "bench/shmem", f"oshrun --mca memory ^patcher -x UCX_TLS=self,sm {SPIN}")
BARE = Side("bare", "bench/floor", is_floor=True)
MEMCPY = Side("memcpy", "bench/floor")

UCX = (
    "--mca pml ucx --mca btl self --mca pml_ucx_tls any --mca pml_ucx_devices any"
    " -x UCX_TLS=tcp,self -x UCX_NET_DEVICES=lo"
)
MPI_TCP = mpi_on_tcp("Open MPI, ob1", "--mca pml ob1 --mca btl self,tcp --mca btl_tcp_if_include lo --mca osc pt2pt")
MPI_TCP_RIVALS = (mpi_on_tcp("Open MPI, UCX", f"{UCX} --mca osc ucx"),)

"""Rings and collectives."""

from dataclasses import replace

from .sides import (
    MPI,
    MPI_SM_BARRIER,
    MPI_TCP,
    MPI_TCP_RIVALS,
    SPIN,
    UCX,
    Row,
    Side,
    farside_program,
    faster,
    mpi,
    open_mpi,
    within,
)

RING = farside_program("bench/ring/ring")
GROUP = farside_program("bench/collectives/group")


def bcast_row(name: str, size: str, times: float, settings: list[Side]) -> Row:
    peer, *rivals = (replace(side, program="bench/ring/bcast") for side in settings)
    return Row(name, f"RingBuffer, {size}, one a call", peer, faster(times), rivals=tuple(rivals), own=RING)


def all_reduce_row(name: str, size: str, times: float, settings: list[Side]) -> Row:
    peer, *rivals = (replace(side, program="bench/collectives/allreduce") for side in settings)
    return Row(name, f"all-reduce of {size}", peer, faster(times), rivals=tuple(rivals), own=GROUP)


def all_reduce_by(algorithm: str) -> Side:
    options = f"--mca coll_tuned_use_dynamic_rules 1 --mca coll_tuned_allreduce_algorithm {algorithm}"
    return mpi(f"Open MPI, {algorithm}", f"{SPIN} {options}")


MPI_UCX = open_mpi("Open MPI, UCX", "", f"mpirun {SPIN}", UCX.replace("tcp,self", "sm,self"))
MPI_EAGER = mpi("Open MPI, eager", f"{SPIN} --mca btl_vader_eager_limit 32768 --mca btl_vader_fbox_size 65536")
BARE_RING = Side("bare", "bench/ring/bare", is_floor=True)
BCAST = [MPI, MPI_SM_BARRIER, MPI_EAGER, MPI_UCX]

ROWS = [
    bcast_row("ring-64", "64 bytes", 6, BCAST),
    bcast_row("ring-4k", "4 KiB, copied", 1, BCAST),
    Row("ring-4k-in-place", "RingBuffer, 4 KiB, built and read in place", BARE_RING, within(1.1), own=RING),
    all_reduce_row("all-reduce-8", "8 bytes", 1.5, [MPI, MPI_EAGER, MPI_UCX]),
    all_reduce_row("all-reduce-1m", "1 MiB", 1.5, [MPI, MPI_UCX, all_reduce_by("ring"), all_reduce_by("rabenseifner")]),
]
TCP_ROWS = [bcast_row("ring-64", "64 bytes", 6, [MPI_TCP, *MPI_TCP_RIVALS])]

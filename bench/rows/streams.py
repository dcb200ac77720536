"""Rings and collectives."""

from dataclasses import replace

from .sides import MPI, MPI_SM_BARRIER, MPI_TCP, MPI_TCP_RIVALS, SPIN, UCX, Row, Side, farside_program, faster, mpi, open_mpi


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
ROWS = [bcast_row("ring-64", "64 bytes", 5, BCAST), bcast_row("ring-4k", "4 KiB", 4, BCAST)]
TCP_ROWS = [bcast_row("ring-64", "64 bytes", 5, [MPI_TCP, *MPI_TCP_RIVALS])]

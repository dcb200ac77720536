"""Operations on words, barriers and locks."""

from .sides import BARE, MEMCPY, MPI, MPI_SM_BARRIER, MPI_TCP, MPI_TCP_RIVALS, MPI_YIELDING, SHMEM
from .sides import Row, Side, Target, at_most_instructions, farside_program, faster, within

USERS_PROGRAM = farside_program("bench/words/words")
VERBS_OVERHEAD = Side(
    "Farside on the software NIC", "bench/verbs_overhead/measure", "{build} --json", package="libibverbs-dev valgrind"
)

ROWS = [
    Row("put", "8-byte put and global fence", MPI, faster(3), for_scale=BARE, own=USERS_PROGRAM),
    Row("get", "8-byte get", MPI, faster(3), for_scale=BARE, own=USERS_PROGRAM),
    Row("fetch-add", "fetch-add", MPI, faster(3), for_scale=BARE, own=USERS_PROGRAM),
    Row("ping-pong", "put ping-pong, one way", BARE, within(1.2), for_scale=MPI),
    Row("barrier", "barrier", BARE, within(1.15), for_scale=MPI_SM_BARRIER),
    Row("crowded-barrier", "barrier, 8 processes on 2 cores", MPI_YIELDING, Target("no slower", 1), nodes=8),
    Row("lock", "StrongLock, read, put, unlock", MPI, faster(3)),
    Row("contended-lock", "StrongLock, read, put, unlock; contended", SHMEM, faster(1.5)),
    Row("block-put", "1 MiB put and global fence", MEMCPY, Target("90% of its speed", 0.9)),
    Row(
        "verbs-put",
        "instructions that a put on `verbs` adds to `ibv_post_send`",
        None,
        at_most_instructions(40),
        own=VERBS_OVERHEAD,
        seconds=60,
    ),
]

TCP_TARGETS = {
    "put": Target("no slower", 1),
    "get": Target("no slower", 1),
    "fetch-add": Target("no slower", 1),
    "barrier": faster(1.1),
    "lock": faster(1.1),
}
TCP_ROWS = [
    Row(row.name, row.operation, MPI_TCP, TCP_TARGETS[row.name], rivals=MPI_TCP_RIVALS, own=row.own)
    for row in ROWS
    if row.name in TCP_TARGETS
]

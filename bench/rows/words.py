"""Operations on words, barriers and locks."""

from .sides import BARE, MEMCPY, MPI, MPI_SM_BARRIER, MPI_TCP, MPI_TCP_RIVALS, MPI_YIELDING, SHMEM, Row, Target, faster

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

TCP_ROWS = [
    Row(row.name, row.operation, MPI_TCP, Target("no slower", 1), rivals=MPI_TCP_RIVALS)
    for row in ROWS
    if row.name in ("put", "get", "fetch-add", "barrier", "lock")
]

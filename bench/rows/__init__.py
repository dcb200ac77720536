"""What bench/compare measures. Each module has ROWS for shared memory, and TCP_ROWS.

To add a row, write the work and its validation in src/cli/bench/workloads.hpp, add it to kRows in
src/cli/bench/command.cpp, give the peer in bench/peers/ any operation that the work needs, and add
a line to one of these modules. A new peer also takes a line in bench/CMakeLists.txt.
"""

from . import calls, kv_store, range_store, streams, words
from .sides import Row

MODULES = (words, calls, streams, kv_store, range_store)


def rows_for(fabric: str) -> list[Row]:
    return [row for module in MODULES for row in (module.TCP_ROWS if fabric == "ofi" else module.ROWS)]

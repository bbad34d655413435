"""Joining things that have something in common, so that they are split or resampled as one."""

from collections.abc import Hashable, Iterable

import numpy as np
from numpy.typing import ArrayLike


def components(size: int, first: ArrayLike, second: ArrayLike) -> np.ndarray:
    """The connected component of each of `size` nodes, where `first[i]` is linked to `second[i]`.

    Returns int64 (size,). Components are numbered from 0 in the order of their lowest nodes.
    """
    from scipy.sparse import coo_array, csgraph  # slow to import

    ends = np.asarray(first, dtype=np.int64), np.asarray(second, dtype=np.int64)
    graph = coo_array((np.ones(len(ends[0])), ends), shape=(size, size))
    return csgraph.connected_components(graph, directed=False)[1].astype(np.int64)


def first_connected(keys: Iterable[Iterable[Hashable]]) -> list[int]:
    """For each item, the index of the first item that a chain of shared keys connects it to.

    `keys` holds each item's keys: ``[["a"], ["b"], ["c", "a"], ["c"]]`` gives ``[0, 1, 0, 0]``.
    """
    first_with: dict[Hashable, int] = {}
    links, size = [], 0
    for index, own in enumerate(keys):
        size += 1
        for key in own:
            if first_with.setdefault(key, index) != index:
                links.append((first_with[key], index))
    if not links:  # the usual case, which then need not wait for SciPy
        return list(range(size))
    component = components(size, *np.transpose(links))
    firsts = np.unique(component, return_index=True)[1]
    return firsts[component].tolist()

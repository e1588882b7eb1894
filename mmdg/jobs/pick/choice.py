"""Which images are set aside for testing, and which of the others are worth labelling."""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy.spatial.distance import cdist, pdist
from sklearn.cluster import KMeans
from sklearn.preprocessing import scale

from ...datasets.video import near_equal

_ALIKE = 0.3  # of the usual distance between two of the thumbnails
_GUARDED = (
    0.25  # the share of the images that may be left out for being alike, and again for being near in time
)
_SAMPLE = 200


def first_distinct(
    order: Iterable[int], thumbnails: np.ndarray, count: int, taken: Sequence[int] = ()
) -> list[int]:
    """``taken``, and then from ``order`` those that equal none before them, up to ``count`` in all."""
    chosen = list(taken)
    for index in order:
        if len(chosen) == count:
            break
        if not near_equal(thumbnails[index], thumbnails[chosen]).any():
            chosen.append(index)
    return chosen


def apart_from(test: Sequence[int], thumbnails: np.ndarray, times: np.ndarray | None) -> list[int]:
    """The images that are no near-copy of a test image, nor among its neighbours in a video."""
    points, free = thumbnails.reshape(len(thumbnails), -1).astype(np.float32), np.ones(len(thumbnails), bool)
    usual = np.median(pdist(points[:_SAMPLE])) if len(points) > 1 else 0
    for index in test:
        most = 1 + max(int(_GUARDED * len(points) / len(test)), 2)
        distances = np.linalg.norm(points - points[index], axis=1)
        nearest = distances.argsort(kind="stable")[:most]
        free[nearest[distances[nearest] < _ALIKE * usual]] = False
        free[near_equal(thumbnails[index], thumbnails)] = False
        if times is not None:
            free[abs(times - times[index]).argsort(kind="stable")[:most]] = False
    return np.flatnonzero(free).tolist()


def diverse(
    features: np.ndarray, objects: np.ndarray, thumbnails: np.ndarray, count: int, seed: int
) -> list[int]:
    """The image at the centre of each cluster of k-means, in which an image weighs 1 plus its objects."""
    points, chosen = scale(features.astype(float)), list[int]()
    clusters = KMeans(count, n_init=3, random_state=seed).fit(points, sample_weight=1 + objects)
    for distances in cdist(clusters.cluster_centers_, points):
        chosen = first_distinct(distances.argsort().tolist(), thumbnails, len(chosen) + 1, chosen)
    return chosen

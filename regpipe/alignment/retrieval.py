"""Retrieval: which scans probably overlap, from their descriptors alone."""

from collections.abc import Sequence

import numpy as np

_WORDS = 2048  # in the vocabulary, shared equally among the scans


def similarity(descriptors: Sequence[np.ndarray], seed: int) -> np.ndarray:
    """(N, N): how much two scans have of the same kinds of patch, beyond what all scans have.

    It is a bag of words. The words are descriptors drawn from the scans themselves.
    """
    rng, share = np.random.default_rng(seed), _WORDS // len(descriptors) + 1
    words = np.concatenate([rng.permutation(own)[:share] for own in descriptors])
    nearest = [(own @ words.T).argmax(axis=1) for own in descriptors]
    bags = np.sqrt([np.bincount(own, minlength=len(words)) / len(own) for own in nearest])
    bags -= bags.mean(axis=0)
    bags /= np.linalg.norm(bags, axis=1, keepdims=True).clip(1e-9)
    return bags @ bags.T

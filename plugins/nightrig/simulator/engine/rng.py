"""The stream of Go's original math/rand, which the paper's runs drew from.

A stream is an array: the last 607 words of a lagged Fibonacci sequence, then the position of the oldest.
"""

import functools

import numpy as np

from nightrig.simulator.engine.jit import entry, helper
from nightrig.simulator.engine.records import Array

_LENGTH, _TAP = 607, 334
_MODULUS = 2**31 - 1
_WARM_UP_STEPS = 7_800_000_000_000
_START_ORDER = (_TAP - 1 - np.arange(_LENGTH)) % _LENGTH


def seeded(seed: int) -> Array:
    vector = _filled(seed % _MODULUS or 89482311, 40, 20) ^ _mixing_table()
    return np.append(vector[_START_ORDER], np.uint64(0))


@helper
def raw(stream: Array) -> int:
    oldest = np.int64(stream[_LENGTH])
    tap = oldest + _TAP if oldest + _TAP < _LENGTH else oldest + _TAP - _LENGTH
    stream[oldest] += stream[tap]
    stream[_LENGTH] = oldest + 1 if oldest + 1 < _LENGTH else 0
    return int(np.int64(stream[oldest] & np.uint64(2**63 - 1)))


@helper
def below(stream: Array, bound: int) -> int:
    limit = 2**31 - 2**31 % bound
    while True:
        value = raw(stream) >> 32
        if value < limit:
            return value % bound


@helper
def _scaled(stream: Array, bound: int) -> int:
    while True:
        value = (raw(stream) >> 31) * bound
        if value & 0xFFFFFFFF >= 2**32 % bound:
            return value >> 32


@entry
def discard(stream: Array, count: int) -> None:
    for _ in range(count):
        raw(stream)


@entry
def draw(stream: Array, bound: int) -> int:
    return below(stream, bound)


@entry
def shuffle(stream: Array, items: Array) -> None:
    for last in range(len(items) - 1, 0, -1):
        other = _scaled(stream, last + 1)
        items[last], items[other] = items[other], items[last]


@entry
def fill_with_permutation(stream: Array, items: Array) -> None:
    for last in range(len(items)):
        other = below(stream, last + 1)
        items[last] = items[other]
        items[other] = last


def _filled(seed: int, first_shift: int, second_shift: int) -> Array:
    first, second, third = (_multipliers() * np.uint64(seed) % np.uint64(_MODULUS)).T
    return np.asarray(first << np.uint64(first_shift) ^ second << np.uint64(second_shift) ^ third)


@functools.cache
def _multipliers() -> Array:
    """Return a Lehmer generator's multiplier of its seed at each step after the first 20, three to a word."""
    return np.array([pow(48271, 21 + step, _MODULUS) for step in range(3 * _LENGTH)], np.uint64).reshape(-1, 3)


@functools.cache
def _mixing_table() -> Array:
    """Return the table that Go stores: the sequence for seed 1 after the warm-up, reached by repeated squaring."""
    jump = np.ones(1, np.uint64)
    for bit in f"{_WARM_UP_STEPS:b}":
        jump = _reduced(np.concatenate([np.zeros(int(bit), np.uint64), np.convolve(jump, jump)]))
    words = _filled(1, 20, 10)[_START_ORDER].tolist()
    for oldest in range(_LENGTH - 1):
        words.append((words[oldest] + words[oldest + _TAP]) % 2**64)
    table = np.empty(_LENGTH, np.uint64)
    table[(_START_ORDER - _WARM_UP_STEPS) % _LENGTH] = np.correlate(np.array(words, np.uint64), jump)
    return table


def _reduced(polynomial: Array) -> Array:
    """Return the remainder modulo x^607 - x^334 - 1, with coefficients that wrap at 64 bits."""
    while len(polynomial) > _LENGTH:
        high = polynomial[_LENGTH:]
        polynomial = np.pad(polynomial[:_LENGTH], (0, max(0, _TAP + len(high) - _LENGTH)))
        polynomial[: len(high)] += high
        polynomial[_TAP : _TAP + len(high)] += high
    return polynomial

"""How often a doubling is caught by its second night, and how often a steady history is flagged:

.venv/bin/python -m benchmarks.slowdowns

The histories are seeded, so the figures are the same on any machine.
"""

from tests.support import noisy_nights

_DOUBLINGS, _STEADY_HISTORIES = 5000, 300
_NOISES = {
    **{f"{sigma:.0%}": {"sigma": sigma} for sigma in (0.05, 0.1, 0.15, 0.2, 0.25, 0.3)},
    "10%, and one night in 20 three times as long": {"sigma": 0.1, "spikes": 0.05},
    **{f"10%, about {each} s in whole seconds": {"sigma": 0.1, "seconds": each} for each in (10, 4, 1)},
}


def main() -> None:
    print("| Noise | Doublings caught by the second night | Nights with a false alarm |\n| --- | --- | --- |")
    for name, shape in _NOISES.items():
        caught = noisy_nights.caught_share(histories=_DOUBLINGS, **shape)
        false_alarms = noisy_nights.false_alarm_share(histories=_STEADY_HISTORIES, **shape)
        print(f"| {name} | {caught:.1%} | {false_alarms:.2%} |", flush=True)


if __name__ == "__main__":
    main()

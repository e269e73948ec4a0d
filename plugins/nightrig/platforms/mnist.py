"""What the platforms that train on MNIST report alike."""

from collections.abc import Sequence

from nightrig.reports.exhibits import Plot, Series


def accuracy_plot(accuracies: Sequence[float], floor: float) -> Plot:
    """Return a plot of the accuracy after each epoch, with the floor."""
    epochs = list[float](range(1, len(accuracies) + 1))
    series = [
        Series(name="accuracy", x=epochs, y=list(accuracies), style="points"),
        Series(name="floor", x=[1, epochs[-1]], y=[floor, floor]),
    ]
    return Plot(title="Accuracy on held-out digits", x_label="epoch", y_label="accuracy", series=series)

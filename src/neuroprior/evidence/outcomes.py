"""What a training record says, in words. It needs no PyTorch, so the command line can print it at once."""

from collections import Counter
from collections.abc import Callable, Mapping
from statistics import fmean, median
from typing import Any

from neuroprior.evidence.estimates import Estimate
from neuroprior.evidence.records import Record


def chance_level(test: Mapping[str, Any]) -> float:
    """The accuracy of always naming the commonest class."""
    return max(Counter(test["labels"]).values()) / len(test["labels"])


def accuracy_line(test: Mapping[str, Any]) -> str:
    """The test accuracy with its interval, beside the chance level."""
    count = len(test["labels"])
    accuracy = Estimate.proportion(test["accuracy"], count)
    return (
        f"Test accuracy {accuracy.value:.1%} (95% interval {accuracy.low:.1%} to {accuracy.high:.1%}) "
        f"on {count:,} images. Chance is {chance_level(test):.1%}."
    )


def noise_line(rows: list[dict[str, Any]]) -> str:
    """The noise sweep, where every pixel has noise."""
    levels = ", ".join(
        f"{row['accuracy']:.1%} at sd {row['sd']}" for row in rows if row["fraction"] in (0, 1)
    )
    return f"Accuracy with noise on every pixel of {rows[0]['images']:,} images: {levels}."


def corruptions_line(rows: list[dict[str, Any]]) -> str:
    """The mean accuracy under corruption, and that under each kind."""
    names = dict.fromkeys(row["corruption"] for row in rows)
    means = {name: fmean(row["accuracy"] for row in rows if row["corruption"] == name) for name in names}
    each = ", ".join(f"{name} {accuracy:.1%}" for name, accuracy in means.items())
    return f"Mean accuracy under corruption is {fmean(means.values()):.1%} on {rows[0]['images']:,} images: {each}."


def attack_line(rows: list[dict[str, Any]]) -> str:
    """The accuracy after both attacks, and the most that the one without gradients added."""
    levels = ", ".join(f"{row['accuracy']:.1%} at {row['epsilon']:g}" for row in rows)
    hidden = max(row["gradient_accuracy"] - row["accuracy"] for row in rows)
    return (
        f"Accuracy under attack on {rows[0]['images']:,} images, by ε out of 255: {levels}. "
        f"The attack without gradients took at most {100 * hidden:.1f} points of that."
    )


def jacobian_line(norms: list[float]) -> str:
    """The median and range of the Jacobian's norm."""
    spread = f"{min(norms):.3g} to {max(norms):.3g}"
    return (
        f"The Jacobian's spectral norm has a median of {median(norms):.3g} on {len(norms)} images ({spread})."
    )


LINES: dict[str, Callable[[Any], str]] = {
    "test": accuracy_line,
    "noise": noise_line,
    "corruptions": corruptions_line,
    "attack": attack_line,
    "jacobian": jacobian_line,
}
"""How to say each evaluation's result, by its field of the record."""


def problem(record: Record) -> str:
    """Why a run failed and what to try, or nothing if it did not."""
    config = record["config"]
    lower = (
        f"-p optimiser {config.get('optimiser')} -p learning_rate {config.get('learning_rate', 0) / 10:.2g}"
    )
    advice = {
        "diverged": f"The loss diverged. Try a lower rate, such as {lower}",
        "chance": "The model is not clearly better than chance. Check that the classes can be told apart at "
        f"{config.get('image_size')} px. Try more pictures, a larger image_size, more epochs, "
        f"-p pretrained true, or {lower}",
    }
    return advice.get(record.get("status", "ok"), "")

"""What a training record says, in words. It needs no PyTorch, so the command line can print it at once."""

from collections import Counter
from collections.abc import Mapping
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

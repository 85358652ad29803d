"""Short names for a reader's groups of runs, which say only what tells each from the rest."""

from collections.abc import Iterable, Mapping
from typing import Any

from neuroprior.vision.groups import Group


def _settings(group: Group) -> dict[str, Any]:
    return dict(sorted((group.settings | {"epochs": group.epochs}).items()))


def _varied(groups: Iterable[Group]) -> dict[str, list[Any]]:
    """Each setting on which the groups disagree, with its value in every group that has it."""
    values: dict[str, list[Any]] = {}
    for group in groups:
        for name, value in _settings(group).items():
            values.setdefault(name, []).append(value)
    return {name: found for name, found in sorted(values.items()) if found.count(found[0]) < len(found)}


def usual_settings(groups: Iterable[Group]) -> dict[str, Any]:
    """Of the settings that vary, the values that more than half of the groups with that setting share."""
    return {
        name: value
        for name, found in _varied(groups).items()
        for value in found
        if found.count(value) > len(found) / 2
    }


def spell_out(settings: Mapping[str, Any]) -> list[str]:
    """Each setting as its name and value."""
    return [f"{name} {value}" for name, value in settings.items()]


def labels(groups: list[Group]) -> list[str]:
    """Each group's model, and those of its settings that vary and are not the usual ones."""
    varied, usual = _varied(groups), usual_settings(groups)

    def unusual(group: Group) -> dict[str, Any]:
        return {
            name: value
            for name, value in _settings(group).items()
            if name in varied and value != usual.get(name)
        }

    return [", ".join([group.model, *spell_out(unusual(group))]) for group in groups]

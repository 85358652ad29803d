"""Running a study that is too slow for the build, one remembered step at a time."""

import json
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from neuroprior.evidence import runs
from neuroprior.evidence.parameters import Recorded
from neuroprior.evidence.records import Record, load_records

Remember = Callable[..., Any]
"""Takes a step's name, the function that computes it and its arguments. Returns the result as JSON would."""
Study = Callable[..., Mapping[str, Any]]
"""Takes the settings, a `Remember` and the data, if it has any. Returns what the record holds."""
Settings = TypeVar("Settings", bound=Recorded)


def record_study(
    notebook: str, settings: runs.Settings, study: Study, prepare: Callable = runs.Inputs
) -> Record:
    """Run `study` in its run folder, and record it. A repeat continues after the last finished step."""
    with runs.open_run(notebook, settings, prepare) as run:
        steps = run.checkpoint["steps"] if run.checkpoint else {}

        def remember(name: str, compute: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
            if name not in steps:
                steps[name] = json.loads(json.dumps(compute(*arguments, **keywords)))
                run.save({"steps": steps})
            return steps[name]

        data = [] if run.data is None else [run.data]
        return run.record or run.finish(study(run.settings, remember, *data))


def recorded(notebook: str, study: Study, settings: Settings) -> tuple[Settings, list[Record]]:
    """The settings in full, and their record followed by the reader's other ones.

    The study is run only if no record has these settings, or `rerun` is set.
    """
    if settings.out:
        settings = runs.with_stored_values(notebook, settings, runs.find_folder(notebook, settings))
    stored = load_records(notebook, settings.results)
    same = [record for record in stored if not runs.differences(record, notebook, settings.config())]
    first = same[0] if same and not settings.rerun else record_study(notebook, settings, study)
    shown_already = [first, *load_records(notebook)]
    return settings.continuing(first["config"]), [first, *(r for r in stored if r not in shown_already)]

"""Using a run once it has weights: loading its model, and adding evaluations to its record."""

from collections.abc import Iterable
from pathlib import Path

from neuroprior.devices import choose_precision, resolve_device
from neuroprior.errors import UserError
from neuroprior.evidence import runs
from neuroprior.evidence.provenance import provenance
from neuroprior.evidence.records import RECORD, Record, read_record, read_stored, write_record
from neuroprior.files import locked
from neuroprior.vision.data import load_data
from neuroprior.vision.evaluation import EVALUATIONS, run_evaluations
from neuroprior.vision.models import Classifier, model_from_config
from neuroprior.vision.settings import TrainSettings

WEIGHTS = "model.pt"


def load_model(run_folder: Path | str) -> Classifier:
    """A run's best model so far, on the CPU and in evaluation mode, with its `classes` and `image_size`."""
    paths = [Path(run_folder, name).expanduser() for name in (WEIGHTS, runs.CHECKPOINT)]
    contents = next((read_stored(path) for path in paths if path.exists()), {})
    if "best" not in contents:
        raise UserError(
            f"{run_folder} holds no trained {WEIGHTS} or {runs.CHECKPOINT}; a record has no weights"
        )
    model = model_from_config(contents["config"], len(contents["classes"]))
    model.load_state_dict(contents["best"])
    model.classes = contents["classes"]
    model.image_size = contents["config"]["image_size"]
    return model.eval()


def evaluate(run_folder: Path | str, on: Iterable[str] = ("clean",)) -> Record:
    """Add the evaluations `on` that a finished run lacks to its record, and return the record."""
    folder = Path(run_folder).expanduser()
    if unknown := set(on) - set(EVALUATIONS):
        raise UserError(f"no evaluation {', '.join(unknown)}; the evaluations are {', '.join(EVALUATIONS)}")
    if not (folder / RECORD).exists():
        raise UserError(f"{folder} holds no finished run")
    with locked(folder):
        record = read_record(folder / RECORD)
        model = load_model(folder)
        missing = [name for name in on if not record.get(EVALUATIONS[name].field)]
        if not missing:
            return record
        settings = TrainSettings().continuing(record["config"] | runs.stored_paths(folder))
        device = resolve_device(settings.device)
        precision = choose_precision(settings.precision, device)
        pictures = load_data(settings, device)
        if runs.differences(record, "train", {}, pictures.description):
            raise UserError(f"the data of {folder} has changed since it was trained")
        record |= run_evaluations(missing, model.to(device), pictures.test, settings, precision)
        made_with = provenance(settings.device) | {"precision": precision}
        record["provenance"].setdefault("evaluations", {}).update(dict.fromkeys(missing, made_with))
        return write_record(folder, record)

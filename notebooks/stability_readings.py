# %% [markdown]
# (stability-readings)=
# # Every claim, under every reading
#
# The stability paper {cite:p}`stability` leaves much open, and its figures do not come out as it is written. With enough freedom one can match almost any single figure, by picking a reading for it. So this chapter fixes one set of readings, and holds every claim to all of them. The question is whether any *one* reading gives the paper.
#
# This is a recorded study. Change a parameter, or set `rerun`, to compute it afresh in a few minutes.

# %% tags=["parameters"]
weights = "gaussian"  # or orthogonal
depths = (3, 5, 8, 10)
width = 128
networks = 12  # in each ensemble
seed = 0
rerun = False  # compute the study even if a record has these parameters
out = ""  # the run folder; by default one under runs/
results = ""  # a folder of your own run folders

# %% tags=["check", "hide-input"]
from neuroprior.studies.stability.settings import ReadingsSettings

settings = ReadingsSettings.from_notebook(globals())

# %%
from neuroprior.studies.recording import recorded
from neuroprior.studies.stability import readings

settings, records = recorded("stability_readings", readings.study, settings)

# %% [markdown]
# ## The readings
#
# A reading is one choice from each row. The first choice is the paper as written.
#
# | Open point | Choices |
# |---|---|
# | The activation | Shifted and scaled to *unit* variance; only *centred*; left *raw* |
# | The weights' variance times the width | 2; 1 |
# | The manifold's noise of 0.1 | In each coordinate; in its whole length |
# | The depth behind a figure | The greatest; each of the others; all together |
#
# We drew up this set after the first choices had failed. A match under another reading therefore shows a possible mechanism, and not what the author did. {ref}`Our other choices <stability-departures>` are the same throughout.

# %% tags=["hide-input"]
import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch

from neuroprior.evidence import page, style
from neuroprior.evidence.claims import Verdict
from neuroprior.studies.stability import claims

colours = {
    Verdict.REPRODUCED: style.COLOURS[0],
    Verdict.INCONCLUSIVE: "#bbbbbb",
    Verdict.NOT_REPRODUCED: "#fbe6d8",
}
words = {"unit": "unit", "centre": "centred", "none": "raw"}
names = [each.claim.id.removeprefix("stability-").replace("-", " ") for each in claims.JUDGED]
for record in records:
    grid = claims.verdicts(record)
    fig, (cells, totals) = style.panels(2, 1, height=9.5, sharex=True, height_ratios=(10, 1))
    cells.pcolormesh(
        sum(number * (grid == verdict) for number, verdict in enumerate(colours)),
        cmap=ListedColormap(list(colours.values())),
        vmin=0,
        vmax=2,
        edgecolors="white",
        lw=0.3,
    )
    cells.set_yticks(np.arange(len(names)) + 0.5, names, fontsize=8)
    cells.invert_yaxis()
    block = len(record["readings"]) // (len(readings.STANDARDISATIONS) * len(readings.GAINS))
    starts = np.arange(0, len(record["readings"]), block)
    cells.vlines(starts[1:], 0, len(names), color="black", lw=0.8)
    cells.axhline(len(claims.ORDERS), color="black", lw=0.8)
    totals.bar(np.arange(grid.shape[1]) + 0.5, (grid == Verdict.REPRODUCED).sum(0), color=style.COLOURS[0])
    totals.set_xticks(
        starts + block / 2,
        [f"{words[row['standardise']]},\ngain {row['gain']:g}" for row in record["readings"][::block]],
    )
    totals.set(ylabel="claims\nthat hold")
    fig.legend(
        handles=[Patch(color=colour, label=verdict) for verdict, colour in colours.items()],
        loc="outside upper center",
        ncols=3,
    )
    page.figure(
        fig,
        "A row for each claim, with the orderings on top, and a column for each reading. The first column is the paper as written. Within a block, the left half has noise in each coordinate; each half runs from the greatest depth to the least, and ends with all depths together.",
        alt="A grid of claims against readings, coloured by verdict. No column is reproduced throughout.",
    )

# %% tags=["hide-input"]
record = records[0]
holds = claims.verdicts(record) == Verdict.REPRODUCED
best = record["readings"][holds.sum(0).argmax()]
depth = f"depth {best['depth']}" if best["depth"] else "all depths together"
page.say(
    claim_count=len(holds),
    reading_count=holds.shape[1],
    as_written=holds[:, 0].sum(),
    at_best=holds.sum(0).max(),
    best_reading=f"{words[best['standardise']]} activations, gain {best['gain']:g}, {depth}",
    never=(~holds.any(1)).sum(),
    all_orders=holds[: len(claims.ORDERS)].all(0).sum(),
)

# %% [markdown]
# ## What we found
#
# Of {glue:text}`claim_count` claims, {glue:text}`as_written` hold as the paper is written. The best of the {glue:text}`reading_count` readings ({glue:text}`best_reading`) bears out {glue:text}`at_best`, and {glue:text}`never` claims hold under none. The paper's thesis is its six orderings, which all hold together under {glue:text}`all_orders` readings.
#
# Each figure below is for the paper as written. A claim *depends on the reading* if one reading bears it out and another contradicts it. Among so many readings that is a low bar, so each row says how many bear it out.

# %% tags=["hide-input"]
page.findings(claims.of_readings(record), settings.changed())

# %% [markdown]
# ## What to try
#
# - Set `weights` to `orthogonal`. Which claims about the spectrum come true?

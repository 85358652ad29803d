"""What `probe` returns, as numbers, a table and a plot."""

from dataclasses import dataclass
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np
from tabulate import tabulate
from torch import Tensor

from neuroprior.evidence import markup

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False, eq=False)
class Report:
    """A model's sensitivity at n inputs. Every tensor is on the CPU.

    Attributes:
        spectral_norm: The Jacobian's largest singular value, shape (n,).
        directions: The unit perturbation that achieves it, in the shape of the inputs.
        effective_rank: Shape (n,), or None if the Jacobian was not formed.
        epsilons: Lengths of the finite perturbations.
        worst_gain: ‖f(x + εu) − f(x)‖ / ε along `directions`, for the worse sign: (n, epsilons).
        random_gain: The same, as a root mean square over random directions.
        layer_norms: For each layer that was named, the spectral norm from the input to its output: (n,).
        measured: The names and shapes of the outputs that were joined into one vector.

    >>> report = probe(torch.square, torch.tensor([[1.0], [5.0], [2.0]]))
    >>> report.most_sensitive
    tensor([1, 2, 0])
    """

    spectral_norm: Tensor
    directions: Tensor
    effective_rank: Tensor | None
    epsilons: Tensor
    worst_gain: Tensor
    random_gain: Tensor
    layer_norms: dict[str, Tensor]
    measured: str

    @property
    def most_sensitive(self) -> Tensor:
        """The inputs' indices, from the largest spectral norm down."""
        return self.spectral_norm.argsort(descending=True, stable=True)

    def table(self) -> list[dict[str, str]]:
        """Each measure's median and range over the inputs."""
        measures: dict[str, Tensor | None] = {"Spectral norm": self.spectral_norm}
        if len(self.epsilons):
            at = f"at ε = {self.epsilons[0]:.2g}"
            measures |= {
                f"Worst gain {at}": self.worst_gain[:, 0],
                f"Random gain {at}": self.random_gain[:, 0],
            }
        measures["Effective rank"] = self.effective_rank
        measures |= {f"Norm at {name}": norms for name, norms in self.layer_norms.items()}
        summaries = {"Least": 0, "Median": 0.5, "Greatest": 1}
        return [
            {"Measure": name} | {title: f"{values.quantile(q):.4g}" for title, q in summaries.items()}
            for name, values in measures.items()
            if values is not None
        ]

    @property
    def _caption(self) -> str:
        first = ", ".join(map(str, self.most_sensitive[:5].tolist()))
        return (
            f"Sensitivity of {self.measured} at {len(self.spectral_norm)} inputs. "
            f"The most sensitive have the indices {first}."
        )

    def __repr__(self) -> str:
        return f"{self._caption}\n{tabulate(self.table(), 'keys', disable_numparse=True)}"

    def _repr_html_(self) -> str:
        return markup.table(self.table(), self._caption)

    def plot(self) -> "Figure":
        """The spectral norms in order. Then gain against ε, and the norm against depth, as medians and ranges."""
        from neuroprior.evidence import style

        panels = [self._plot_norms, self._plot_gains, self._plot_layers]
        shown = list(compress(panels, (True, len(self.epsilons), self.layer_norms)))
        figure, axes = style.panels(1, len(shown))
        for draw, ax in zip(shown, np.atleast_1d(axes), strict=True):
            draw(ax)
            style.plain_log(*(axis for axis in (ax.xaxis, ax.yaxis) if axis.get_scale() == "log"))
        if len(self.epsilons):
            style.shared_legend(figure)
        return figure

    def _plot_norms(self, ax: Any) -> None:
        ax.plot(np.arange(len(self.spectral_norm)) + 1, self.spectral_norm[self.most_sensitive], "o")
        ax.set(
            xlabel="inputs, most sensitive first",
            ylabel="spectral norm",
            ylim=(0, 1.1 * self.spectral_norm.max().item() or 1),
        )
        ax.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)

    def _plot_gains(self, ax: Any) -> None:
        for label, values in (("worst direction", self.worst_gain), ("random directions", self.random_gain)):
            ax.loglog(self.epsilons, values.quantile(0.5, dim=0), ".-", label=label)
            ax.fill_between(self.epsilons, values.amin(0), values.amax(0), alpha=0.2, lw=0)
        ax.set(xlabel="length of the perturbation ε", ylabel="gain")

    def _plot_layers(self, ax: Any) -> None:
        norms = np.array([*self.layer_norms.values(), self.spectral_norm])
        depth = np.arange(len(norms))
        ax.semilogy(depth, np.median(norms, axis=1), ".-")
        ax.fill_between(depth, norms.min(1), norms.max(1), alpha=0.2, lw=0)
        ax.set_xticks(depth, [*self.layer_norms, "output"], rotation=60, ha="right", parse_math=False)
        ax.set(ylabel="spectral norm from the input")

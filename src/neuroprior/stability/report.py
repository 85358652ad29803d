"""What `probe` returns, as numbers, a table and a plot."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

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
    """

    spectral_norm: Tensor
    directions: Tensor
    effective_rank: Tensor | None
    epsilons: Tensor
    worst_gain: Tensor
    random_gain: Tensor

    @property
    def most_sensitive(self) -> Tensor:
        """The inputs' indices, from the largest spectral norm down."""
        return self.spectral_norm.argsort(descending=True, stable=True)

    def table(self) -> list[dict[str, str]]:
        """Each measure's median and range over the inputs."""
        at = f"at ε = {self.epsilons[0]:.2g}"
        measures = {
            "Spectral norm": self.spectral_norm,
            f"Worst gain {at}": self.worst_gain[:, 0],
            f"Random gain {at}": self.random_gain[:, 0],
            "Effective rank": self.effective_rank,
        }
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
            f"Sensitivity at {len(self.spectral_norm)} inputs. The most sensitive have the indices {first}."
        )

    def __repr__(self) -> str:
        return f"{self._caption}\n{tabulate(self.table(), 'keys', disable_numparse=True)}"

    def _repr_html_(self) -> str:
        return markup.table(self.table(), self._caption)

    def plot(self) -> "Figure":
        """The spectral norms in order, and gain against ε as a median and range over the inputs."""
        from neuroprior.evidence import style

        figure, (norms, gains) = style.panels(1, 2)
        norms.plot(np.arange(len(self.spectral_norm)) + 1, self.spectral_norm[self.most_sensitive], "o")
        norms.set(xlabel="inputs, most sensitive first", ylabel="spectral norm", ylim=(0, None))
        norms.xaxis.get_major_locator().set_params(integer=True)
        for label, values in (("worst direction", self.worst_gain), ("random directions", self.random_gain)):
            gains.loglog(self.epsilons, values.quantile(0.5, dim=0), ".-", label=label)
            gains.fill_between(self.epsilons, values.amin(0), values.amax(0), alpha=0.2, lw=0)
        gains.set(xlabel="length of the perturbation ε", ylabel="gain")
        style.plain_log(gains.xaxis, gains.yaxis)
        style.shared_legend(figure)
        return figure

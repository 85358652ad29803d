"""Write each notebook's .ipynb from its .py source."""

import nbformat

from neuroprior import sources
from neuroprior.publishing.staging import runnable

for source in sorted(sources.NOTEBOOKS.glob("*.py")):
    nbformat.write(runnable(source), source.with_suffix(".ipynb"))

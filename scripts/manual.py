"""Write the parts of the manual that come from the code: `python -m scripts.manual`."""

import inspect
import re
import shutil
import tempfile
from collections import defaultdict
from contextlib import chdir
from pathlib import Path

from jaxnet.models.ergm.terms import catalogue, nodal
from jaxnet.terms.catalogue import BUILDERS

DOCS = Path(__file__).parents[1] / "docs"
EXAMPLE = re.compile(r"^```(python|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)
FIGURE = re.compile(r"\]\((?:docs/)?figures/([\w-]+\.png)\)")
_GROUPS = {
    "Of one dyad, in any formula": BUILDERS,
    "Of one dyad, in ERGMs": nodal.BUILDERS,
    "That depend on other ties, in ERGMs": catalogue.BUILDERS,
}


def _argument(parameter):
    """As R writes it."""
    name, default = parameter.name.rstrip("_").replace("_", "."), parameter.default
    if default is parameter.empty:
        return name
    text = repr(default)
    return f"{name}={ {'None': 'NULL', 'True': 'TRUE', 'False': 'FALSE'}.get(text, text) }"


def term_index():
    lines = [
        "# Index of terms",
        "",
        "<!-- Written by scripts/manual.py, from the terms' docstrings. -->",
        "",
        "[Terms](terms.md) explains formulas and levels, and [ERGM terms](ergm-terms.md) shared "
        "partners and geometric weights. A name with i or o needs a directed network, and one with "
        "b1 or b2 a [bipartite](bipartite.md) one.",
    ]
    for title, builders in _GROUPS.items():
        rows = defaultdict(list)
        for name, builder in builders.items():
            _, *parameters = inspect.signature(builder).parameters.values()
            arguments = ", ".join(map(_argument, parameters))
            rows[arguments and f"`{arguments}`", " ".join(builder.__doc__.split())] += [f"`{name}`"]
        lines += ["", f"## {title}", "", "| Terms | Arguments | Meaning |", "| --- | --- | --- |"]
        lines += [f"| {', '.join(names)} | {' | '.join(cells)} |" for cells, names in rows.items()]
    return "\n".join([*lines, ""])


def draw_figures(page):
    """Run a page's examples, and keep the figures that it shows."""
    text = page.read_text("utf-8")
    if names := FIGURE.findall(text):
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            code = "".join(code for kind, code in EXAMPLE.findall(text) if kind == "python")
            exec(compile(code, page.name, "exec"), {"__name__": "__main__"})
            for name in names:
                shutil.copyfile(name, DOCS / "figures" / name)


if __name__ == "__main__":
    (DOCS / "term-index.md").write_text(term_index(), "utf-8")
    for page in [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))]:
        draw_figures(page)

"""exchange reproduce."""

import json
import sys
from typing import Annotated

import typer

from ..errors import InputError


def reproduce(
    seed: Annotated[int, typer.Option(min=0, help="Seed the claims' random plays.")] = 1,
    as_json: Annotated[bool, typer.Option("--json", help="Print the rows as JSON.")] = False,
) -> None:
    """Check the two papers' claims by computing them. The exit status is 1 if any fails."""
    from rich import box
    from rich.console import Console
    from rich.progress import Progress
    from rich.table import Column, Table
    from rich.text import Text

    from ..theory.claims import registered

    claims = registered()
    if not claims:
        raise InputError("no claims are installed; reinstall prefix-exchange")
    rows = []
    with Progress(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as bar:
        task = bar.add_task("", total=len(claims))
        for number, claim in enumerate(claims, 1):
            bar.update(task, description=claim.section, completed=number - 1)
            if bar.disable:
                print(f"{number}/{len(claims)} {claim.section}", file=sys.stderr)
            rows.append((claim.section, claim.statement, *claim.verify(seed)))
    held = sum(bool(row[-1]) for row in rows)
    if as_json:
        listed = [
            {"claim": f"{section}: {statement}", "expected": expected, "measured": measured, "holds": bool(holds)}
            for section, statement, expected, measured, holds in rows
        ]
        print(json.dumps(listed))
    else:
        columns = [Column(name, overflow="fold") for name in ("section", "claim", "expected", "measured", "holds")]
        table = Table(*columns, box=box.HORIZONTALS, show_lines=True)
        for *words, holds in rows:
            table.add_row(*map(Text, words), Text("yes", "green") if holds else Text("NO", "bold red"))
        Console(width=None if sys.stdout.isatty() else 160).print(table)
        print("D is Vovk, The diachronic Bayesian. R is Vovk and Shafer, Good randomized sequential")
        print("probability forecasting is always possible.")
        print(f"{held} of {len(rows)} claims hold, with seed {seed}.")
    if held < len(rows):
        raise typer.Exit(1)

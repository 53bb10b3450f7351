"""The `ciphermill bench` command. It imports the rest only when it runs."""

from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic import ValidationError
from rich.console import Console

from ciphermill_bench.options import DEFAULT_SECONDS, SUITES, Options
from ciphermill_bench.report import Report
from ciphermill_core.errors import BadInputError


def _option(flag: str, text: str, **more: Any) -> Any:
    variable = "CIPHERMILL_BENCH_" + flag.upper().replace("-", "_")
    return typer.Option(f"--{flag}", help=text, envvar=variable, **more)


def bench(
    suites: Annotated[list[str] | None, _option("suite", f"Of {', '.join(SUITES)}.")] = None,
    operations: Annotated[list[str] | None, _option("operation", "Such as fv.multiply.")] = None,
    sizes: Annotated[list[str] | None, _option("size", "Such as seal-8192 or small.")] = None,
    everything: Annotated[bool, _option("all", "Run every case.")] = False,
    skip: Annotated[list[str] | None, _option("skip", "A contender to leave out.")] = None,
    seconds: Annotated[float, _option("seconds", "For each contender.")] = DEFAULT_SECONDS,
    as_json: Annotated[bool, _option("json", "Print the report as JSON.")] = False,
    out: Annotated[
        Path | None, _option("out", "Also write the JSON here, after each case.", dir_okay=False)
    ] = None,
    listing: Annotated[bool, _option("list", "Name the cases and run none.")] = False,
    install: Annotated[
        bool, _option("install-competitors", "Build Lattigo, OpenFHE and fhe.rs, and run nothing.")
    ] = False,
    against: Annotated[
        str | None, _option("against", "Another release's `ciphermill` or Python, to time too.")
    ] = None,
) -> None:
    """Time every backend beside SEAL, gmpy2 and other libraries.

    With no flags it runs the main cases in about a minute. Filters may be repeated.

    It exits with 1 if a case fails or gives a wrong result, but not for a missed target.
    """
    from ciphermill_bench import runner, terminal
    from ciphermill_bench.competitors.install import install_all
    from ciphermill_bench.release import find_release

    if install:
        raise typer.Exit(0 if install_all(typer.echo) else 1)
    try:
        options = Options.model_validate(
            {
                "suites": suites or [],
                "operations": operations or [],
                "sizes": sizes or [],
                "all": everything or listing,
                "skip": skip or [],
                "seconds": seconds,
            }
        )
        chosen = runner.choose(options)
        other = find_release(against) if against else None
    except ValidationError as error:
        first = error.errors()[0]
        raise typer.BadParameter(f"{first['loc'][0]}: {first['input']!r}: {first['msg']}") from None
    except BadInputError as error:
        raise typer.BadParameter(error.detail) from None
    if listing:
        for one in chosen:
            typer.echo(f"{one.suite:10}{one.blank().title}{' (default)' * one.case.default}")
        return

    console, progress = Console(), Console(stderr=True)

    def show(report: Report) -> None:
        if out:
            _write(out, report)
        if report.cases and not as_json:
            terminal.print_case(console, report.cases[-1])
        if report.current_case and progress.is_terminal:
            place = f"{len(report.cases) + 1} of {len(chosen)}, after {report.seconds:.0f} s"
            progress.print(f"{place}: {report.current_case} …", style="dim")

    report = runner.run(chosen, options, show, other)
    if as_json:
        typer.echo(report.model_dump_json(indent=1))
    else:
        terminal.print_summary(console, report)
    if any(case.error for case in report.cases):
        raise typer.Exit(1)


def _write(path: Path, report: Report) -> None:
    try:
        path.write_text(report.model_dump_json(indent=1) + "\n", encoding="utf-8")
    except OSError as error:
        raise typer.BadParameter(f"cannot write {path}: {error.strerror}") from None

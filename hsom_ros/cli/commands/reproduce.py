"""hsom reproduce"""

import json
import shutil
from pathlib import Path

import click

from hsom_ros.cli.options import settings_options
from hsom_ros.common.errors import InputError
from hsom_ros.experiments import experiment_names, find_experiment
from hsom_ros.experiments.config import ReproduceConfig


@click.command("reproduce", epilog="Example: hsom reproduce 1 3 --quick --out figures")
@click.argument("names", nargs=-1, metavar=f"[{'|'.join(experiment_names())}]...")
@settings_options(ReproduceConfig)
def command(settings: ReproduceConfig, names: tuple[str, ...]) -> None:
    """Run the papers' experiments, draw their figures, and say which claims hold.

    With no names it runs them all. Figures are means and deviations over seeds. On one core,
    experiment 5 takes half an hour, and the others a few minutes together.
    """
    from hsom_ros.experiments.session import ExperimentSession
    from hsom_ros.experiments.table import as_columns, as_page

    experiments = {name.lower(): find_experiment(name) for name in names or experiment_names()}
    folder = Path(settings.out)
    folder.mkdir(parents=True, exist_ok=True)
    results, failures = {}, []
    for name, experiment in experiments.items():
        heading, session = f"Experiment {name}: {experiment.TITLE}", ExperimentSession(settings)
        click.echo(heading, err=True)
        findings = []
        try:
            session.manifest.refuse_others([page := f"{name}_findings.md"])
            for finding in experiment.run(session):
                findings.append(finding)
                # Written as they come, so that stopping a long run loses little.
                with session.manifest.writing(page) as path:
                    path.write_text(as_page(heading, findings, session.figures), "utf-8")
        except InputError as error:  # Missing data should not cost the other experiments.
            failures.append(f"Experiment {name} did not run: {error}")
            continue
        results[name] = [finding._asdict() for finding in findings]
        if not settings.json:
            click.echo(f"\n{heading}\n\n{as_columns(findings, shutil.get_terminal_size().columns)}")
    if settings.json:
        click.echo(json.dumps(results))
    if results:
        click.echo(f"The figures and tables are in {folder}.", err=True)
    if results and settings.quick:
        click.echo("This was a quick run: with few seeds, a close verdict can differ.", err=True)
    if failures:
        raise InputError(" ".join(failures))

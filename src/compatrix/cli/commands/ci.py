"""Write a pipeline for GitHub Actions or Azure Pipelines."""

import argparse
import json
from pathlib import Path

from compatrix.cli import flags
from compatrix.cli.output import print_json, say
from compatrix.config.cases import read_cases
from compatrix.config.load import load
from compatrix.config.nodes import wrap
from compatrix.config.overrides import DEFAULT_FILE
from compatrix.config.paths import is_project
from compatrix.errors import InputError
from compatrix.publish.pipelines import legs, render
from compatrix.publish.pipelines.repository import default_branch, uses_lfs
from compatrix.publish.pipelines.settings import NIGHTLY, Settings
from compatrix.publish.pipelines.sizing import needs_of
from compatrix.results import jsonl
from compatrix.system.files import write_atomic
from compatrix.system.git import git


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("service", choices=list(render.FILES))
    add("--install", default="", metavar="URL", help="where pip gets compatrix: a URL or a path")
    flags.add_matrix_file(parser)
    text = "also run at these times, in cron's fields (nightly, if none are given)"
    add("--schedule", nargs="?", const=NIGHTLY, default="", metavar="CRON", help=text)
    text = "the profile of scheduled and manual runs; it implies --schedule"
    add("--nightly-profile", default="", metavar="NAME", help=text)
    add("--publish", action="store_true", help="make the site, and on GitHub deploy it to Pages")
    text = "run only when a file that matches changes"
    add("--path", action="append", default=[], metavar="GLOB", help=text)
    add("--branch", metavar="NAME", help="the main branch (the repository's default)")
    add("--python", default="3.11", metavar="3.X", help="the Python that runs compatrix (3.11)")
    add("--shards", type=flags.count, metavar="N", help="jobs a platform (default: as needed)")
    add(
        "--job-minutes",
        type=flags.count,
        metavar="N",
        help="when the service stops a job (default: 360 on GitHub, 60 on Azure)",
    )
    add(
        "--runner",
        action="append",
        default=[],
        metavar="PLATFORM=LABELS",
        help="a platform's runner, or `none`; linux-64-gpu takes the CUDA builds; "
        "on Azure, an image or pool:NAME",
    )
    add("--emulate", action="store_true", help="run linux-aarch64 on x86-64, under qemu")
    add("--no-pages", action="store_true", help="with --publish, do not deploy to Pages")
    add("--check", action="store_true", help="write nothing, and exit 1 if the files are stale")
    add("--force", action="store_true", help="replace files that compatrix did not write")
    add("--json", action="store_true", help="print JSON")
    text = "write, in place of the pipeline, a GitHub workflow that compares this case on upgrades"
    text += "; or give `--compare -- COMMAND`"
    add("--compare", action="append", nargs="?", default=[], metavar="CASE", help=text)
    add("--lock", default="uv.lock", metavar="FILE", help="the file that it watches (uv.lock)")
    flags.add_choice(parser)
    add("--allow-untested", action="store_true", help="with --compare, as for `compare`")
    parser.set_defaults(command=[])
    own = parser.add_argument_group("for the pipeline's own plan job")
    own.add_argument("--legs", type=Path, metavar="PLAN", help="print the jobs for this plan")
    own.add_argument("--runners", type=_runners, default={}, metavar="JSON", help="by platform")
    own.add_argument("--minutes", type=flags.count, metavar="N", help="for one shard's checks")


def _runners(text: str) -> dict[str, str]:
    runners = json.loads(text)
    if not isinstance(runners, dict) or not all(isinstance(v, str) for v in runners.values()):
        raise argparse.ArgumentTypeError("expected an object of platforms and their runners")
    return runners


def run(arguments: argparse.Namespace) -> int:
    if arguments.legs:
        return _print_legs(arguments)
    settings = _settings(arguments)
    files = render.render_comparison(settings) if settings.compares else _pipeline(settings)
    if arguments.check:
        names = render.stale(files, Path())
    else:
        render.write(files, Path(), force=arguments.force)
        names = list(files)
    if arguments.json:
        print_json(names)
    else:
        for name in names:
            print(f"{name} is stale" if arguments.check else name)
    if not arguments.install:
        say(
            "note: with no --install, the pipeline needs the variable COMPATRIX_INSTALL to be set, "
            "and fails on pull requests from forks, which are not given it"
        )
    if arguments.service == "azure" and render.SCRIPT in files and not arguments.job_minutes:
        say(
            "note: shards fit Azure's free tier, which runs one job at a time, for 60 minutes each "
            "and 1,800 a month; with paid jobs, give --job-minutes 360"
        )
    return 1 if arguments.check and names else 0


def _settings(arguments: argparse.Namespace) -> Settings:
    if git(Path(), "rev-parse", "--show-prefix").strip():
        raise InputError(
            "a pipeline belongs at the root of the repository; run this there, with -m FILE"
        )
    file = (arguments.matrix or DEFAULT_FILE).resolve()
    if not file.is_relative_to(Path.cwd()):
        raise InputError(f"{file}: not in this folder; run this at the root of the repository")
    file = file.relative_to(Path.cwd())
    runners = flags.pairs("--runner", arguments.runner)
    cases = [case for case in arguments.compare if case]
    options = flags.choice(arguments).flags()
    if arguments.allow_untested:
        options.append("--allow-untested")
    if arguments.compare and not (cases or arguments.command):
        raise InputError("--compare: name a case, or give `-- COMMAND`")
    if arguments.command:
        options += ["--", *arguments.command]
    if options and not arguments.compare:
        raise InputError(f"{' '.join(options)}: this is for the workflow of --compare")
    settings = Settings(
        arguments.service,
        install=arguments.install,
        matrix=str(file),
        profile=arguments.profile or "",
        nightly_profile=arguments.nightly_profile,
        branch=arguments.branch or default_branch(Path()),
        python=arguments.python,
        shards=arguments.shards,
        chosen_runners={lane: ",".join(labels) for lane, labels in runners.items()},
        emulate=arguments.emulate,
        publish=arguments.publish,
        schedule=arguments.schedule,
        paths=tuple(arguments.path),
        lfs=uses_lfs(Path()),
        pages=not arguments.no_pages,
        job_minutes=arguments.job_minutes,
        compared=tuple(cases),
        compare_options=tuple(options),
        lock=arguments.lock.removeprefix("./"),
        compare_in="" if cases else _folder_of_command(arguments.lock, arguments.command),
    )
    if settings.compares:
        if not Path(settings.lock).is_file():
            raise InputError(f"--lock {settings.lock}: no such file")
        read_cases([wrap(text, "--compare") for text in settings.compared], Path.cwd())
    if settings.compare_in:
        say(f"note: the command will run in {settings.compare_in}, which has the lock's project")
    return settings


def _folder_of_command(lock: str, command: list[str]) -> str:
    """Tests are run in their project's folder, unless the command is written for the root."""
    for folder in Path(lock).parents[:-1]:
        if any(Path(word).is_relative_to(folder) and Path(word).exists() for word in command):
            break
        if command and (is_project(folder) or (folder / "tests").is_dir()):
            return str(folder)
    return ""


def _pipeline(settings: Settings) -> dict[str, str]:
    profiles = dict.fromkeys([settings.profile, settings.nightly_profile or settings.profile])
    needs = needs_of([load(Path(settings.matrix), name or None) for name in profiles], settings)
    for platform in needs.unserved:
        say(f"note: {platform} has no runner, so its cells stay not-run; see --runner")
    return render.render(settings, needs)


def _print_legs(arguments: argparse.Namespace) -> int:
    rows = jsonl.read_rows(arguments.legs / "rows.jsonl")
    costs = arguments.legs / "costs.jsonl.gz"
    measured = list(jsonl.read_rows(costs)) if costs.exists() else []
    chosen = legs.plan(rows, arguments.runners, arguments.shards, measured, arguments.minutes)
    write_atomic(arguments.legs / "legs.txt", "".join(f"{leg.name}\n" for leg in chosen))
    outputs = legs.github_outputs if arguments.service == "github" else legs.azure_outputs
    print("\n".join(outputs(chosen, arguments.runners)))
    return 0

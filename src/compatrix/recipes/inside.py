"""Asks conda-build about a recipe. It runs on the toolchain's Python, without compatrix.

python inside.py config PLATFORM ANSWER FILE...
python inside.py render PLATFORM ANSWER RECIPE VARIANT NOTHING SOURCES
"""

import json
import sys
from pathlib import Path
from typing import Any

from conda_build import api, variants  # type: ignore[import-not-found]


def config(target: Any, *files: str) -> object:
    """The variant config that these files add up to, with their selectors applied."""
    specs = {file: variants.parse_config_file(file, target) for file in files}
    return variants.combine_specs(specs, log_output=False)


def render(target: Any, recipe: str, variant: str, nothing: str, sources: str) -> object:
    target.variant_config_files, target.exclusive_config_files = [variant], [nothing]
    target.cache_dir = sources
    rendered = api.render(recipe, config=target, finalize=False, bypass_env_check=True)
    return [
        {
            "name": output.name(),
            "noarch": bool(output.noarch),
            "keys": sorted(output.get_used_vars() | output.get_used_vars(force_top_level=True)),
            "sources": output.get_section("source"),
        }
        for output, _, _ in rendered
        if not output.skip()
    ]


if __name__ == "__main__":
    question, platform, answer, *arguments = sys.argv[1:]
    system, _, arch = platform.partition("-")
    settings = api.Config(host_platform=system, host_arch=arch, croot=str(Path.cwd() / "work"))
    found = (config if question == "config" else render)(settings, *arguments)
    Path(answer).write_text(json.dumps(found, default=list))

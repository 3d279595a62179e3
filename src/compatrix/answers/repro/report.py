"""A bug report, read: the script to run, and what the report says of it."""

import re
from dataclasses import dataclass
from pathlib import Path

from compatrix.answers.answer import counted
from compatrix.answers.repro.blocks import Block, split
from compatrix.answers.repro.code import Script
from compatrix.answers.repro.quotes import Quote, quotes_of
from compatrix.answers.repro.scripts import find_scripts
from compatrix.answers.repro.symptoms import Symptom, find_symptom
from compatrix.errors import InputError
from compatrix.system.files import read_text

_LINK = re.compile(r"\[([^\[\]\n]{1,200})\]\((https?://[^\s)]+)\)")


class NoScript(InputError):
    """The report holds nothing to run."""


@dataclass(frozen=True)
class Report:
    """One of a report's scripts, with the quotes and the symptom that are its own."""

    blocks: list[Block]
    script: Script
    quotes: list[Quote]
    symptom: Symptom | None

    @property
    def text(self) -> str:
        return "\n".join(block.text for block in self.blocks)

    @property
    def title(self) -> str:
        return self.text.strip().partition("\n")[0]

    @property
    def pasted(self) -> str:
        return "\n".join(quote.text for quote in self.quotes if quote.is_output)

    def attachment(self, file_name: str) -> str | None:
        """The address of the link that is named for this file, or else of an archive."""
        links = _LINK.findall(self.text)
        for title, address in links:
            if file_name in title or file_name in address:
                return str(address)
        for _, address in links:
            if address.endswith((".zip", ".gz")):
                return str(address)
        return None


def readings(text: str) -> list[Report]:
    """One for each script, the likeliest to show the bug first."""
    blocks = split(text)
    scripts = find_scripts(blocks)
    reports = []
    for script in scripts:
        quotes = quotes_of(script, scripts, blocks)
        reports.append(Report(blocks, script, quotes, find_symptom(quotes)))

    def rank(report: Report) -> tuple[bool, bool]:
        has_its_own_error = report.symptom is not None and report.symptom.certain
        return bool(report.script.undefined), not has_its_own_error

    return sorted(reports, key=rank)


def read_report(path: Path, number: int) -> list[Report]:
    """Its readings, of which there are at least `number`."""
    reports = readings(read_text(path))
    if not reports:
        raise NoScript(
            f"{path}: no script: it holds no valid Python that imports a package; "
            "add one in a fenced block"
        )
    if number > len(reports):
        raise InputError(f"--script {number}: it holds {counted(len(reports), 'script')}")
    return reports

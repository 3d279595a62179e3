"""The history as an Atom feed."""

import uuid
from xml.etree import ElementTree

from compatrix.publish.site.history import Finding, History, Publication
from compatrix.results.diff import KINDS


def feed(history: History, title: str, url: str) -> bytes:
    """`url` is where the site is served; without it, links are relative to the feed."""
    base = url.rstrip("/") + "/" if url else ""
    # A night on which nothing changed is not news.
    news = [entry for entry in history.publications if entry.counts != {}]
    root = ElementTree.Element("feed", xmlns="http://www.w3.org/2005/Atom")
    updated = (news or history.publications)[0].time
    _add(root, id=f"urn:uuid:{history.id}", title=title, updated=updated)
    _add(ElementTree.SubElement(root, "author"), name="compatrix")
    ElementTree.SubElement(root, "link", rel="self", href=f"{base}feed.xml")
    ElementTree.SubElement(root, "link", href=f"{base}index.html")
    for publication in news:
        entry = ElementTree.SubElement(root, "entry")
        _add(
            entry,
            id=uuid.uuid5(uuid.UUID(history.id), publication.time).urn,
            title=_headline(publication),
            updated=publication.time,
            content="\n\n".join(map(_paragraph, publication.findings)) or _headline(publication),
        )
        ElementTree.SubElement(entry, "link", href=f"{base}index.html#changes")
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True))


def _add(parent: ElementTree.Element, **children: str) -> None:
    for tag, text in children.items():
        ElementTree.SubElement(parent, tag).text = text


def _headline(publication: Publication) -> str:
    if publication.counts is None:
        return "First publication"
    return ", ".join(f"{KINDS[kind]}: {count:,}" for kind, count in publication.counts.items())


def _paragraph(finding: Finding) -> str:
    lines = [
        f"{KINDS[finding.kind]}: {finding.before or 'no row'} → {finding.after or 'no row'} "
        f"in {', '.join(finding.cases[:10])} (checks: {finding.checks}, cells: {finding.cells})",
        finding.cause,
        f"Moved: {', '.join(finding.moved)}" if finding.moved else None,
    ]
    return "\n".join(filter(None, lines))

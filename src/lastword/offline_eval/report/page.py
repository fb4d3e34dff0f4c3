"""A report as one HTML page, which loads nothing and runs no script."""

from collections.abc import Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined

from lastword.offline_eval.report.sections import Chapter


def page(title: str, paragraphs: Sequence[str], chapters: Sequence[Chapter]) -> str:
    templates = Environment(
        loader=PackageLoader("lastword.offline_eval.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return templates.get_template("page.html.jinja").render(
        title=title, paragraphs=paragraphs, chapters=chapters
    )

"""Renders the pages. All content is embedded as JSON, and the script inserts it as text, never as HTML."""

import base64
import gzip
import hashlib
import html
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from string import Template

import msgspec

from haulsense.files import open_output_file


def read_plotly_script() -> str:
    """Return the source of plotly.min.js. Raises ModuleNotFoundError without the report extra."""
    return (files("plotly") / "package_data" / "plotly.min.js").read_text(encoding="utf-8")


def write_page(path: Path, title: str, content: Mapping[str, object]) -> None:
    scripts = read_scripts("common", "charts", "page") | {"plotly": read_plotly_script()}
    write_template(path, "page", title, scripts, content)


def read_scripts(*names: str) -> dict[str, str]:
    return {name: _read_resource(f"{name}.js") for name in names}


def write_template(
    path: Path, name: str, title: str, scripts: Mapping[str, str], content: Mapping[str, object]
) -> None:
    """Write the template `name`.html, with the styles of page.css and `name`.css."""
    compressed = gzip.compress(msgspec.json.encode(content), 6, mtime=0)
    page = Template(_read_resource(f"{name}.html")).substitute(
        scripts,
        title=html.escape(title),
        style="".join(_read_resource(f"{each}.css") for each in dict.fromkeys(("page", name))),
        allowed_scripts=" ".join(map(_compute_csp_hash, scripts.values())),
        content=base64.b64encode(compressed).decode(),
    )
    with open_output_file(path) as file:
        file.write(page.encode())


def _read_resource(name: str) -> str:
    return (files(__package__) / name).read_text(encoding="utf-8")


def _compute_csp_hash(script: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"

"""The text of a doctest, which stands among the code and so cannot be put back."""

import re

_PYTHON = re.compile(r"[^:]+\.(?P<suffix>py|md|rst|txt)::[\w.-]+\.(?P<item>\w+)")
_RUST = re.compile(r"doc::\S+ -.*?(?<!\w)(?P<item>\w*)")
_DOCSTRING = r"""(?P<quotes>\"{3}|'{3})(?P<text>[\s\S]*?)(?P=quotes)"""
_EXAMPLE = re.compile(r"^ *>>> .*(?:\n *[^\s`].*)*", re.M)
_FENCED = re.compile(r"```.*?```", re.S)


def examples(name: str, text: str) -> str | None:
    """The examples that a file's text has for a test, or None if that test is no doctest."""
    if python := _PYTHON.fullmatch(name):
        docs = _docstrings(text, python["item"]) if python["suffix"] == "py" else text
        return "\n".join(_EXAMPLE.findall(docs))
    if rust := _RUST.fullmatch(name):
        return "\n".join(_FENCED.findall(_doc_comments(text, rust["item"])))
    return None


def _docstrings(text: str, item: str) -> str:
    """Those of the functions and classes of that name, or else the module's own."""
    head = rf"\b(?:def|class) +{item}\b"
    of_item = re.finditer(rf"{head}(?:(?!\bdef |{head})[\s\S])*?{_DOCSTRING}", text)
    found = [*of_item] or re.finditer(rf"\A(?:#.*\n|\s)*r?{_DOCSTRING}", text)
    return "\n\n".join(each["text"] for each in found)


def _doc_comments(text: str, item: str) -> str:
    """Those above the items of that name, or else the module's own."""
    comments = re.findall(r"((?:^ *///.*\n)+)(?: *#\[.*\n)*(.*)", text, re.M)
    of_item = [lines for lines, head in comments if item in re.findall(r"\w+", head)]
    lines = "".join(of_item or re.findall(r"^ *//!.*\n", text, re.M))
    return re.sub(r"(?m)^ *//[/!]", "", lines)

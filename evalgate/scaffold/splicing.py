"""Adds keys, items and comments to YAML or JSON text at the parser's marks, so that every other byte stays.

Libraries that keep comments still write the whole file again, in their own indentation, quotes and line endings.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from textwrap import indent
from typing import Any

import yaml

from evalgate.record.reply import Json
from evalgate.scaffold.layout import as_block, as_flow, as_item

_BREAK = re.compile("\r\n|[\r\n\x85\u2028\u2029]")  # as the parser counts lines
_REST_OF_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n|\Z)")
_HEADER = re.compile(r"[|>][\d+-]*")
_COMMENT_LINE = re.compile(r"( *)#[^\r\n]*(?:\r\n|\r|\n|\Z)")


@dataclass
class Node:
    event: Any
    start: int
    end: int  # of its last value, whatever comments and blank lines follow
    column: int  # of a block's keys or dashes
    children: list["Node"] = field(default_factory=list)  # a mapping's keys and values in turn

    @property
    def is_list(self) -> bool:
        return isinstance(self.event, yaml.SequenceStartEvent)

    @property
    def is_mapping(self) -> bool:
        return isinstance(self.event, yaml.MappingStartEvent)

    @property
    def is_block(self) -> bool:
        return (self.is_list or self.is_mapping) and not self.event.flow_style

    def get(self, key: str) -> "Node | None":
        pairs = zip(self.children[::2], self.children[1::2], strict=True) if self.is_mapping else ()
        return next((value for name, value in pairs if getattr(name.event, "value", None) == key), None)


class Splicer:
    """Collects edits, each placed by the text as it was. What is added at one place comes in the order of the calls."""

    def __init__(self, text: str) -> None:
        self._text, self._edits = text, list[tuple[int, int, str]]()
        self._newline = first[0] if (first := re.search("\r\n|\r|\n", text)) else "\n"
        self._lines = [0, *(each.end() for each in _BREAK.finditer(text)), len(text)]
        self._is_json = _is_json(text)
        self._open_block: re.Match[str] | None = None  # the header of a block of text that ends with no line ending
        self._events = yaml.parse(text, yaml.CSafeLoader)
        event = next((each for each in self._events if isinstance(each, yaml.NodeEvent)), None)
        self.root = self._node(event) if event else None

    def result(self) -> str:
        pieces, done, edits = [], 0, list(self._edits)
        if (header := self._open_block) and any(start == len(self._text) for start, _, _ in edits):
            edits.append((*header.span(), header[0].replace("+", "") + "-"))  # or its text would gain a line ending
        for start, end, new in sorted(edits, key=lambda edit: edit[0]):
            pieces += [self._text[done:start], new.replace("\n", self._newline)]
            done = end
        return "".join([*pieces, self._text[done:]])

    def add_keys(self, mapping: Node, keys: dict[str, Json]) -> None:
        if mapping.is_block:
            self._add_lines(mapping, as_block(keys), mapping.column)
        else:
            self._add_inside(mapping, [self._flow({key: value})[1:-1] for key, value in keys.items()])

    def add_items(self, items: Node | None, values: Sequence[Json], gap: str = "") -> None:
        """`gap` comes before each item of a block. With no node, the file holds nothing yet."""
        lines = "\n".join(gap + as_item(value) for value in values)
        if items is None or items.start == items.end:
            self._insert_lines(len(self._text), lines if self._text.strip() else lines.lstrip())
        elif items.is_block:
            self._add_lines(items, lines, items.column)
        else:
            self._add_inside(items, list(map(self._flow, values)))

    def make_a_list(self, node: Node, parent: Node, values: Sequence[Json], *, keep: bool) -> None:
        """Put a list of the values in the node's place. With `keep`, the node is its first item."""
        lines = "\n".join(map(as_item, values))
        if node.is_block:
            first = node.children[0].start
            self._edits.append((first, first, "- "))
            following = (at for at in self._lines if first < at < node.end and self._text[at] not in "\r\n")
            self._edits += ((at, at, "  ") for at in following)
            self._add_lines(node, lines, node.column)
        elif keep:
            self._edits.append((node.start, node.start, "["))
            self._edits.append((node.end, node.end, f", {self._flow(list(values))[1:]}"))
        elif parent.is_block:
            self._edits.append((len(self._text[: node.start].rstrip(" ")), node.end, ""))
            self._add_lines(node, lines, parent.column + 2)
        else:
            self._edits.append((node.start, node.end, self._flow(list(values))))

    def add_comment(self, node: Node, comment: str) -> None:
        """At the node's end, unless it is there already, or the file or the line has no room for one."""
        end = self._after(node, 1)
        if self._is_json or comment in self._text[node.start : end]:
            return
        if node.is_block:
            self._add_lines(node, f"# {comment}", node.column)
        elif not (rest := self._text[node.end : self._line_end(node.end)].rstrip("\r\n")).strip(" ,"):
            self._edits.append((node.end + len(rest), node.end + len(rest), f"  # {comment}"))

    def _flow(self, value: Json) -> str:
        return json.dumps(value, ensure_ascii=False) if self._is_json else as_flow(value)

    def _add_lines(self, node: Node, lines: str, column: int) -> None:
        self._insert_lines(self._after(node, column + node.is_list), indent(lines, " " * column))

    def _insert_lines(self, at: int, lines: str) -> None:
        is_open = at and self._text[at - 1] not in "\r\n"  # the file's last line has no ending
        self._edits.append((at, at, f"\n{lines}" if is_open else f"{lines}\n"))

    def _after(self, node: Node, column: int) -> int:
        """Past the node's last line, and the comments under it that start at `column` or further in."""
        at = node.end if self._text[node.end - 1] in "\r\n" else self._line_end(node.end)
        while (comment := _COMMENT_LINE.match(self._text, at)) and len(comment[1]) >= column:
            at = comment.end()
        return at

    def _line_end(self, at: int) -> int:
        rest = _REST_OF_LINE.match(self._text, at)
        return rest.end() if rest else at

    def _add_inside(self, node: Node, entries: Sequence[str]) -> None:
        if not node.children:
            self._edits.append((node.end - 1, node.end - 1, ", ".join(entries)))
            return
        last = node.children[-2 if node.is_mapping else -1]
        margin = self._text[self._lines[last.event.start_mark.line] : last.start]
        separator = ", " if margin.strip() else f",\n{margin}"
        end = node.children[-1].end
        self._edits.append((end, end, "".join(separator + entry for entry in entries)))

    def _node(self, event: Any) -> Node:
        node = Node(event, self._at(event.start_mark), self._at(event.end_mark), event.end_mark.column)
        if isinstance(event, yaml.CollectionStartEvent):
            while not isinstance(inner := next(self._events), yaml.CollectionEndEvent):
                node.children.append(self._node(inner))
            node.end = node.children[-1].end if node.is_block else self._at(inner.end_mark)
            if node.is_block and node.is_list and self._text[self._at(event.end_mark)] != "-":
                node.column -= 1  # the mark of a list that is not indented is past its dash
        elif getattr(event, "style", None) in ("|", ">") and (header := _HEADER.search(self._text, node.start)):
            if node.end == len(self._text) and "-" not in header[0] and not event.value.endswith("\n"):
                self._open_block = header
            if "+" not in header[0]:
                node.end = node.start + len(self._text[node.start : node.end].rstrip())
        return node

    def _at(self, mark: Any) -> int:
        return int(self._lines[mark.line] + mark.column)


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True

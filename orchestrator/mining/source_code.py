"""Reading definitions, exports and texts from source code, by its look and in any language."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

__all__ = [
    "NAME",
    "Definition",
    "definitions",
    "exports",
    "strings",
    "without_comments",
    "without_strings",
    "words",
]

NAME = r"[^\W\d]\w*"

_STRING = r""""(?:\\.|[^"\\\n])*"|(?<![&<])'(?:\\.|[^'\\\n])*'|`[^`\n]*`"""
_COMMENT = r'""".*?"""|/\*.*?\*/|//[^\n]*|#(?![\[!\w])[^\n]*'
_COMMENT_OR_STRING = re.compile(rf"({_COMMENT})|({_STRING})", re.DOTALL)
_FOR_THE_COMPILER = re.compile(
    r"""^import[ ]\([^)]*\) | ^import\b.* | ^\}[ ]from[ ].* | \brequire\([^)]*\) | ^.use[ ]strict.*
    | ^\s*\#!?\[(?:allow|cfg|deny|doc|warn).*""",
    re.VERBOSE | re.MULTILINE,
)
_DEFINITION = re.compile(
    rf"""
    \b(?:def|class|fn|struct|enum|trait|type|interface|function\*?|mod|sub|macro_rules!)\s+({NAME})
    | \bfunc\s+(?:\([^)]*\)\s*)?({NAME})
    | ^(?:(?:export|pub(?:\(\w+\))?)\s+)?(?:const|static|var|let)\s+({NAME})
    | \b(?:exports|prototype|self|this)\.({NAME})\s*(?::[^=]+)?=(?!=)
    | ^(?:\w+\.)?({NAME})\s*(?::[^=]+)?=(?!=)
    | ^\s+(?:(?:async|static|get|set)\s+)*(?!(?:if|for|while|switch|catch)\b)({NAME})\s*\([^()]*\)
      \s*(?::[^{{]+)?\{{\s*$
    """,
    re.VERBOSE,
)
_OWNER = re.compile(
    rf"(?:(?:export|default|abstract|pub(?:\(\w+\))?)\s+)*"
    rf"(?:class|struct|enum|trait|interface|type|impl(?:<.*?>)?(?:.* for)?)\s+({NAME})"
    rf"|func\s+\(\w*\s*\*?({NAME})"
)
_GO_GROUP = re.compile(r"(const|var) \($")
_MEMBER = re.compile(rf"\s+(?:(?:static|readonly|const|pub(?:lic|\(\w+\))?)\s+)*({NAME})([^=`{{]*)")
_SIGNATURE = re.compile(
    r"(?:<[^()]*>|\[[^()]*\])?\s*\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)"
    r"(?:<[^<>\n]*>|::|interface\{\}|[^{\n:;=])*"
)
_PARAMETER = re.compile(rf"[(,]\s*(?:\*+|mut )?({NAME})")
_EXPORT = re.compile(
    r"""
    \bexports\.(\w+)\s*=
    | ^(?:export|module\.exports\s*=)\s*\{([^}]*)
    | ^(?:export|pub)\s+(?:async\s+)?(?:function|class|const|let|fn|struct|enum|trait|mod)\s+(\w+)
    | ^pub\s+use\s+(?:\w+::)*([^;]*)
    """,
    re.VERBOSE | re.MULTILINE,
)
_PYTHON_IMPORT = re.compile(r"^from \S+ import (\([^)]*|.*)", re.MULTILINE)


@dataclass(frozen=True)
class Definition:
    name: str
    owner: str = ""
    """The class or type that it belongs to, if any."""
    signature: str = ""
    """What follows the name: a function's parameters and result, or a field's type."""
    is_field: bool = False

    @property
    def parameters(self) -> list[str]:
        listed = "" if self.is_field else self.signature.partition(") (")[0]  # Go's results follow.
        return [each for each in _PARAMETER.findall(listed) if each not in ("self", "cls")]


def definitions(source: str) -> Iterator[Definition]:
    code, offset = without_comments(source), 0
    owner, lists_members, member_indent = "", False, 0
    for line in code.split("\n"):
        indent = len(line) - len(line.lstrip())
        if line[:1].isidentifier() and not line.startswith("where"):
            heading, member_indent = _OWNER.match(line), 0
            owner = (heading[1] or heading[2]) if heading else ""
            lists_members = bool((heading and heading[1]) or _GO_GROUP.match(line))
        elif line.strip():
            member_indent = member_indent or indent
        if (found := _DEFINITION.search(line)) and found.lastindex:
            name = found[found.lastindex]
            signature = _SIGNATURE.match(code, offset + found.end(found.lastindex))
            text = _on_one_line(signature[0]) if signature else ""
            yield Definition(name, "" if owner == name else owner, text)
        elif lists_members and indent == member_indent and (member := _MEMBER.match(line)):
            declared = re.sub(r"\s+", " ", member[2]).rstrip(",; ")
            yield Definition(member[1], owner, declared, is_field=bool(owner))
        offset += len(line) + 1


def exports(path: str, source: str) -> set[str]:
    """Return the names that a file offers to other modules, wherever they are defined."""
    pattern = _PYTHON_IMPORT if path.endswith("__init__.py") else _EXPORT
    found = pattern.finditer(without_strings(source))
    return {name for each in found for name in re.findall(NAME, each[each.lastindex or 0])} - {"as"}


def strings(code: str) -> list[str]:
    """Return the texts in code, apart from the paths that it imports and the like."""
    found = _COMMENT_OR_STRING.findall(_FOR_THE_COMPILER.sub("", code))
    return [string[1:-1] for _, string in found if string]


def words(code: str) -> set[str]:
    return set(re.findall(NAME, without_strings(code)))


def without_comments(code: str) -> str:
    return _COMMENT_OR_STRING.sub(lambda match: match[2] or "", code)


def without_strings(code: str) -> str:
    return _COMMENT_OR_STRING.sub(" ", code)


def _on_one_line(signature: str) -> str:
    return re.sub(r"(?<=\() |,? (?=\))", "", " ".join(signature.split()))

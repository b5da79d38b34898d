"""The `evaluation` and `judge` sections: how a task's work is scored."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    model_validator,
)

from orchestrator.bundles import collect
from orchestrator.config.behaviour import (
    ANSWER,
    NEW_FILES,
    TRANSCRIPT,
    Behaviour,
    FileExists,
    Matches,
    ToolOrder,
    ToolUsed,
)
from orchestrator.config.document import Keys, Section, suggest
from orchestrator.config.fields import Text, Texts, as_list, check_inside
from orchestrator.config.hidden_tests import HiddenTests, leftover_solution, read_hidden_tests
from orchestrator.config.reader import Reader
from orchestrator.config.rubrics import Rubric, RubricSections, read_rubrics, require_glob

__all__ = [
    "OUTPUT_FORMATS",
    "PATCH_SUFFIXES",
    "Criterion",
    "Evaluation",
    "EvaluationSection",
    "JudgeSettings",
    "Verifier",
    "read_evaluation",
]

PATCH_SUFFIXES = (".patch", ".diff")
OUTPUT_FORMATS = ("go", "tap", "libtest")
"""The values of `report` that are read from the command's output, and name no file."""

_BEHAVIOUR_KEYS = ("tool_used", "tool_order", "matches", "file_exists")
_TEXTS = ("change", ANSWER, TRANSCRIPT, NEW_FILES)


def _check_reading(name: str) -> str:
    if name.startswith("./"):
        return check_inside(name)
    if name.lower() not in _TEXTS:
        raise ValueError(f"`{name}` is not valid. {suggest(name, _TEXTS)} A file starts with ./")
    return name.lower()


_Reads = Annotated[list[Annotated[str, AfterValidator(_check_reading)]], BeforeValidator(as_list)]


def _read_report(report: str) -> str:
    """Return the name of a format that is read from the command's output, or else a glob."""
    report = report.strip().replace("\\", "/")
    if report.lower() in ("junit", "xml", "pytest", "jest", "vitest", "cargo", "node", "true"):
        raise ValueError(
            f"`{report}` is no format. Name the JUnit XML file that the command writes, such as"
            f" report.xml, or one of {', '.join(OUTPUT_FORMATS)}."
        )
    return report.lower() if report.lower() in OUTPUT_FORMATS else report


class JudgeSettings(Section):
    model: Text = "opus"
    samples: int = Field(default=1, ge=1, le=20)
    rubrics: bool = True
    """Whether documents are rated for which no weight is given."""


class CriterionSection(Section):
    name: Text
    weight: NonNegativeFloat = 1.0
    description: Text | None = None
    tests: Text | None = None
    command: Text | None = None
    report: Annotated[Text, AfterValidator(_read_report)] | None = None
    overlay: Text | None = None
    timeout_seconds: PositiveFloat = 600.0
    test_timeout_seconds: PositiveFloat = 60.0
    tool_used: ToolUsed | None = None
    tool_order: ToolOrder | None = None
    matches: Matches | None = None
    file_exists: FileExists | None = None
    reads: _Reads = Field(default=["change"], min_length=1)
    pass_fail: bool = False

    @property
    def behaviour(self) -> Behaviour | None:
        return self.tool_used or self.tool_order or self.matches or self.file_exists

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if self.tests and self.command:
            raise ValueError("a criterion has `tests` or a `command`, not both. Make it two.")
        if (self.report or self.overlay) and not self.command:
            raise ValueError("`report` and `overlay` go with a `command` that runs the tests.")
        kinds = [f"`{key}`" for key in ("tests", "command", *_BEHAVIOUR_KEYS) if getattr(self, key)]
        if len(kinds) > 1:
            raise ValueError(f"a criterion has only one of {' and '.join(kinds)}. Make it two.")
        if kinds and (self.pass_fail or self.reads != ["change"]):
            raise ValueError(f"`reads` and `pass_fail` are for the judge, not for {kinds[0]}.")
        if not (kinds or self.description):
            raise ValueError(
                "a criterion needs `tests`, a `command` or a `description` to judge."
                f" Or give it one of {', '.join(_BEHAVIOUR_KEYS)}."
            )
        return self


class EvaluationSection(Section):
    criteria: list[CriterionSection] = Field(default_factory=list)
    reference: Text | None = None
    wrong: Texts = Field(default_factory=list)
    setup: Texts = Field(default_factory=list)
    rubrics: RubricSections = Field(default_factory=dict)
    papers: Texts = Field(default_factory=list)
    hidden: Texts = Field(default_factory=list)


@dataclass(frozen=True)
class Verifier:
    """A Harbor task's tests: a `test.sh` that writes a reward, and needs the Worker's whole box."""

    folder: Path
    env: dict[str, str]
    solution: Path | None
    """A folder with `solve.sh`."""


@dataclass(frozen=True)
class Criterion:
    name: str
    weight: float
    """The share of the score. A task's weights add up to 1, with those of its rubrics."""
    description: str | None
    tests: HiddenTests | None
    command: str | None
    timeout_seconds: float
    test_timeout_seconds: float
    verifier: Verifier | None = None
    report: str | None = None
    """Where the command reports its tests: one of `OUTPUT_FORMATS`, or a glob of JUnit files."""
    overlay: Path | None = None
    behaviour: Behaviour | None = None
    reads: tuple[str, ...] = ("change",)
    """What the judge is shown."""
    pass_fail: bool = False

    @property
    def is_judged(self) -> bool:
        return self.kind in ("judged", "expectation")

    @property
    def reads_trace(self) -> bool:
        """Whether the criterion looks at what was said or called, and not only at files."""
        if isinstance(self.behaviour, Matches):
            return self.behaviour.place in (ANSWER, TRANSCRIPT)
        return isinstance(self.behaviour, ToolUsed | list) or bool(
            {ANSWER, TRANSCRIPT} & {*self.reads}
        )

    @property
    def kind(self) -> Literal["tests", "command", "judged", "behaviour", "expectation"]:
        if self.behaviour:
            return "behaviour"
        if self.pass_fail:
            return "expectation"
        if self.tests or self.verifier or self.report:
            return "tests"
        return "command" if self.command else "judged"


@dataclass(frozen=True)
class Evaluation:
    criteria: list[Criterion]
    reference: Path | None
    wrong: list[Path]
    setup: list[str] = field(default_factory=list)
    """Commands that run on the work, in the checking box, before the first check."""
    rubrics: list[Rubric] = field(default_factory=list)
    papers: list[str] = field(default_factory=list)
    """Globs for working papers, beyond the usual ones."""
    hidden: list[Path] = field(default_factory=list)

    @property
    def checks(self) -> list[Criterion]:
        """The criteria that run something on the work."""
        return [criterion for criterion in self.criteria if criterion.kind in ("tests", "command")]

    @property
    def needs_no_change(self) -> bool:
        """Whether a run can do the task by what it says or calls, without changing a file."""
        deciding = [each for each in self.criteria if each.weight] or self.criteria
        return any(each.reads_trace for each in deciding)

    @property
    def needs_judge(self) -> bool:
        """Whether the score depends on the judge, through a criterion or a weighted rubric."""
        judged = any(criterion.is_judged for criterion in self.criteria)
        return judged or any(rubric.weight for rubric in self.rubrics)

    @property
    def verifier(self) -> Verifier | None:
        return next((each.verifier for each in self.criteria if each.verifier), None)

    @property
    def secrets(self) -> list[Path]:
        """What no Worker may see."""
        tests = [criterion.tests.path for criterion in self.criteria if criterion.tests]
        tests += [criterion.overlay for criterion in self.criteria if criterion.overlay]
        templates = [rubric.own_template for rubric in self.rubrics]
        harbor = [self.verifier.folder, self.verifier.solution] if self.verifier else []
        return [
            *tests,
            *filter(None, [self.reference, *templates, *harbor]),
            *self.wrong,
            *self.hidden,
        ]


def read_evaluation(
    reader: Reader, keys: Keys, section: EvaluationSection | None, prompt: str
) -> Evaluation:
    """Resolve the section that stands at `keys`, for the task with this prompt."""
    section = section or EvaluationSection()
    at, criteria = (*keys, "criteria"), section.criteria
    weighted = {name: each.weight for name, each in section.rubrics.items() if each.weight}
    names = [((*at, i, "name"), each.name) for i, each in enumerate(criteria)]
    reader.require_distinct([*names, *(((*keys, "rubrics", name), name) for name in weighted)])
    total = sum(each.weight for each in criteria) + sum(weighted.values())
    _require_a_weight(reader, at, criteria, total)
    for i, glob in enumerate(section.papers):
        require_glob(reader, (*keys, "papers", i), glob)
    reference = section.reference
    evaluation = Evaluation(
        criteria=[
            _criterion(reader, (*at, i), each, total, prompt) for i, each in enumerate(criteria)
        ],
        reference=_solution(reader, (*keys, "reference"), reference, ()) if reference else None,
        wrong=[
            _solution(reader, (*keys, "wrong", i), each, PATCH_SUFFIXES)
            for i, each in enumerate(section.wrong)
        ],
        setup=section.setup,
        rubrics=read_rubrics(reader, (*keys, "rubrics"), section.rubrics, total),
        papers=section.papers,
        hidden=[reader.path((*keys, "hidden", i), each) for i, each in enumerate(section.hidden)],
    )
    if evaluation.setup and not evaluation.checks:
        reader.warn((*keys, "setup"), "no criterion has `tests` or a `command`, so it never runs.")
    return evaluation


def _require_a_weight(
    reader: Reader, keys: Keys, criteria: list[CriterionSection], total: float
) -> None:
    """Refuse weights that are all 0, unless the task only observes what runs do."""
    only_observes = all(each.behaviour or each.pass_fail for each in criteria)
    if not total and not only_observes:
        raise reader.error(keys, "at least one weight must be above 0.")


def _criterion(
    reader: Reader, keys: Keys, section: CriterionSection, total_weight: float, prompt: str
) -> Criterion:
    tests, overlay = section.tests, section.overlay
    return Criterion(
        **section.model_dump(exclude={"weight", "tests", "overlay", "reads", *_BEHAVIOUR_KEYS}),
        weight=section.weight and section.weight / total_weight,
        behaviour=section.behaviour,
        reads=tuple(sorted(set(section.reads))),
        tests=_tests(reader, (*keys, "tests"), tests, prompt) if tests else None,
        overlay=_overlay(reader, (*keys, "overlay"), overlay) if overlay else None,
    )


def _overlay(reader: Reader, keys: Keys, location: str) -> Path:
    path = reader.path(keys, location)
    if reader.inputs and not (path.is_dir() and collect(path, PurePosixPath())):
        layout = "Its files lie as they should in the project, such as tests/test_dates.py."
        raise reader.error(keys, f"name a folder with files to lay over the work. {layout}")
    return path


def _solution(reader: Reader, keys: Keys, location: str, suffixes: tuple[str, ...]) -> Path:
    path = reader.path(keys, location)
    if reader.inputs and not path.is_dir() and path.suffix not in suffixes:
        patch = ", or a `.patch` to the reference" if suffixes else ""
        raise reader.error(keys, f"name a folder to lay over the starting workspace{patch}.")
    return path


def _tests(reader: Reader, keys: Keys, location: str, prompt: str) -> HiddenTests:
    path = reader.path(keys, location)
    if not reader.inputs:
        return HiddenTests(path, {})
    try:
        tests = read_hidden_tests(path)
    except (OSError, ValueError) as error:
        raise reader.error(keys, str(error)) from error
    if own := leftover_solution(tests, prompt):
        text = f"{own} would be tested in place of the Worker's. Move it elsewhere."
        raise reader.error(keys, text)
    return tests

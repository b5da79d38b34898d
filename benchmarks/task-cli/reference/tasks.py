"""A command-line task manager that keeps its tasks in a JSON file."""

import argparse
import json
import os
import sys
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from datetime import date
from pathlib import Path

PRIORITIES = ("low", "medium", "high")
STATUSES = ("open", "done")
EDITABLE_FIELDS = ("title", "description", "priority", "due")


class CommandError(Exception):
    """A failure that is reported as a message and an exit code."""

    exit_code: int


class UnknownTaskError(CommandError):
    exit_code = 1


class UsageError(CommandError):
    exit_code = 2


class StorageError(CommandError):
    exit_code = 3


# Tasks


def is_date(text: str) -> bool:
    """Tell whether text is a real date written as YYYY-MM-DD."""
    try:
        # The round trip rejects the other ISO 8601 forms, such as 20300131 and 2030-W05-4.
        return date.fromisoformat(text).isoformat() == text
    except ValueError:
        return False


@dataclass
class Task:
    id: int
    title: str
    description: str
    priority: str
    due: str | None  # YYYY-MM-DD, so text order is date order
    status: str

    def is_valid(self) -> bool:
        return (
            type(self.id) is int
            and isinstance(self.title, str)
            and bool(self.title.strip())
            and isinstance(self.description, str)
            and self.priority in PRIORITIES
            and (self.due is None or (isinstance(self.due, str) and is_date(self.due)))
            and self.status in STATUSES
        )


@dataclass
class Store:
    """Tasks in id order. The counter is kept so that deleted ids are not given out again."""

    next_id: int = 1
    tasks: list[Task] = field(default_factory=list)

    def find(self, task_id: int) -> Task:
        for task in self.tasks:
            if task.id == task_id:
                return task
        raise UnknownTaskError(f"no task has id {task_id}; run 'list' to see the ids")

    def is_valid(self) -> bool:
        if type(self.next_id) is not int or not all(task.is_valid() for task in self.tasks):
            return False
        ids = [0, *(task.id for task in self.tasks), self.next_id]
        return ids == sorted(set(ids))


SORT_KEYS: dict[str, Callable[[Task], tuple[int | str, ...]]] = {
    "id": lambda task: (task.id,),
    "priority": lambda task: (-PRIORITIES.index(task.priority), task.id),
    "due": lambda task: (task.due is None, task.due or "", task.id),
}


# Storage


def decode_store(content: bytes) -> Store:
    """Parse a store file, raising ValueError if it is not one."""
    match json.loads(content):
        case {"next_id": next_id, "tasks": list(records)}:
            try:
                store = Store(next_id, [Task(**record) for record in records])
            except TypeError as error:
                raise ValueError("a task has missing or unknown fields") from error
            if not store.is_valid():
                raise ValueError("it holds an invalid task or id")
            return store
    raise ValueError("expected an object with 'next_id' and a list of 'tasks'")


def load(path: Path) -> Store:
    try:
        return decode_store(path.read_bytes())
    except FileNotFoundError:
        return Store()
    except OSError as error:
        raise StorageError(f"cannot read {path}: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise StorageError(f"{path} is corrupt ({error}); repair it or move it away") from error


def save(path: Path, store: Store) -> None:
    """Replace the file in one step, so that an interrupted write keeps the old tasks."""
    target = path.resolve()
    draft = target.with_name(f".{target.name}.{os.getpid()}.tmp")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_text(json.dumps(asdict(store), indent=2) + "\n", encoding="utf-8")
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise StorageError(f"cannot write {path}: {error.strerror}") from error


# Commands: each returns either the one task that it changed or the list of tasks that it found.

Result = Task | list[Task]
Command = Callable[[Store, argparse.Namespace], Result]


def add_task(store: Store, args: argparse.Namespace) -> Task:
    task = Task(store.next_id, args.title, args.description, args.priority, args.due, "open")
    store.tasks.append(task)
    store.next_id += 1
    return task


def list_tasks(store: Store, args: argparse.Namespace) -> list[Task]:
    tasks = store.tasks
    if args.status:
        tasks = [task for task in tasks if task.status == args.status]
    if args.priority:
        tasks = [task for task in tasks if task.priority == args.priority]
    if args.due_before:
        tasks = [task for task in tasks if task.due and task.due < args.due_before]
    return sorted(tasks, key=SORT_KEYS[args.sort])


def search_tasks(store: Store, args: argparse.Namespace) -> list[Task]:
    text = args.text.casefold()
    return [
        task
        for task in store.tasks
        if text in task.title.casefold() or text in task.description.casefold()
    ]


def update_task(store: Store, args: argparse.Namespace) -> Task:
    changes = {name: value for name in EDITABLE_FIELDS if (value := vars(args)[name]) is not None}
    if args.no_due:
        changes["due"] = None
    if not changes:
        raise UsageError("update needs --title, --description, --priority, --due or --no-due")
    task = store.find(args.id)
    for name, value in changes.items():
        setattr(task, name, value)
    return task


def set_status(store: Store, args: argparse.Namespace) -> Task:
    task = store.find(args.id)
    task.status = args.status
    return task


def delete_task(store: Store, args: argparse.Namespace) -> Task:
    task = store.find(args.id)
    store.tasks.remove(task)
    return task


# Command line


def title_argument(text: str) -> str:
    if not text.strip():
        raise argparse.ArgumentTypeError("the title must not be blank")
    return text.strip()


def date_argument(text: str) -> str:
    if not is_date(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a real date written as YYYY-MM-DD")
    return text


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--file",
        type=Path,
        default=os.environ.get("TASKS_FILE") or "tasks.json",
        help="where tasks are stored (default: TASKS_FILE, else tasks.json)",
    )
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, run: Command, summary: str) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=summary, description=summary)
        sub.add_argument("--json", action="store_true", help="print the result as JSON")
        sub.set_defaults(run=run)
        return sub

    def command_on_task(name: str, run: Command, summary: str) -> argparse.ArgumentParser:
        sub = command(name, run, summary)
        sub.add_argument("id", type=int, help="the task's id")
        return sub

    add = command("add", add_task, "add a task")
    add.add_argument("title", type=title_argument, help="what has to be done")
    add.add_argument("--description", default="", help="further details")
    add.add_argument("--priority", choices=PRIORITIES, default="medium", help="default: medium")
    add.add_argument("--due", type=date_argument, help="due date, as YYYY-MM-DD")

    listing = command("list", list_tasks, "list the tasks that match every filter")
    listing.add_argument("--status", choices=STATUSES, help="only tasks with this status")
    listing.add_argument("--priority", choices=PRIORITIES, help="only tasks with this priority")
    listing.add_argument("--due-before", type=date_argument, help="only tasks due before this date")
    listing.add_argument("--sort", choices=SORT_KEYS, default="id", help="default: id")

    search = command("search", search_tasks, "search titles and descriptions")
    search.add_argument("text", help="text to look for, ignoring case")

    update = command_on_task("update", update_task, "change some fields of a task")
    update.add_argument("--title", type=title_argument, help="new title")
    update.add_argument("--description", help="new description")
    update.add_argument("--priority", choices=PRIORITIES, help="new priority")
    due = update.add_mutually_exclusive_group()
    due.add_argument("--due", type=date_argument, help="new due date, as YYYY-MM-DD")
    due.add_argument("--no-due", action="store_true", help="remove the due date")

    command_on_task("complete", set_status, "mark a task as done").set_defaults(status="done")
    command_on_task("reopen", set_status, "mark a task as open").set_defaults(status="open")
    command_on_task("delete", delete_task, "delete a task")
    return parser


def format_task(task: Task) -> str:
    mark = "x" if task.status == "done" else " "
    title = " ".join(task.title.splitlines())
    return f"{task.id:>3} [{mark}] {task.priority:<6} {task.due or '-':<10} {title}"


def show(result: Result, *, as_json: bool) -> None:
    if as_json:
        print(json.dumps(result, default=asdict))
        return
    for task in result if isinstance(result, list) else [result]:
        print(format_task(task))


def main(argv: list[str] | None = None) -> int:
    args = build_parser().parse_args(argv)
    try:
        store = load(args.file)
        result: Result = args.run(store, args)
        if isinstance(result, Task):
            save(args.file, store)
    except CommandError as error:
        print(f"error: {error}", file=sys.stderr)
        return error.exit_code
    show(result, as_json=args.json)
    return 0


if __name__ == "__main__":
    sys.exit(main())

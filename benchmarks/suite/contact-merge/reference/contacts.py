"""Merges customer records by the support team's rules."""

import re
from typing import Any

Record = dict[str, Any]

TRUST = {"newsletter": 0, "crm": 1, "shop": 2}


def merge_contacts(records: list[Record]) -> list[Record]:
    people: list[tuple[set[tuple[str, ...]], list[Record]]] = []
    for record in records:
        marks, group = _marks(record), [record]
        for person in [person for person in people if person[0] & marks]:
            people.remove(person)
            marks |= person[0]
            group += person[1]
        people.append((marks, group))
    return sorted((_contact(group) for _, group in people), key=lambda contact: contact["ids"])


def _marks(record: Record) -> set[tuple[str, ...]]:
    """Return what identifies the person: records that share one of these match."""
    email = re.sub(r"\+[^@]*@", "@", (record["email"] or "").strip().casefold())
    phone = re.sub(r"\D", "", record["phone"] or "")[-9:]
    name = " ".join((record["name"] or "").casefold().split())
    return {mark for mark in [(email,), (phone, name)] if all(mark)}


def _contact(group: list[Record]) -> Record:
    newest = sorted(group, key=lambda record: (record["updated"], record["id"]), reverse=True)
    trusted = sorted(newest, key=lambda record: -TRUST[record["source"]])
    return {
        "ids": sorted(record["id"] for record in group),
        "name": next(iter(_known(trusted, "name")), None),
        "email": next(iter(_known(newest, "email")), None),
        "phone": next(iter(_known(trusted, "phone")), None),
        "subscribed": min(_known(group, "subscribed"), default=None),
    }


def _known(records: list[Record], field: str) -> list[Any]:
    return [record[field] for record in records if record[field] is not None]

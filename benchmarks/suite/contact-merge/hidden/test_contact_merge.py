"""The first three tests follow from the prompt, and the others from the brief."""

import copy

from contacts import merge_contacts

EMAIL, PHONE = "owl@example.com", "555 010 123"


def record(id, source="crm", year=2020, **known):
    unknown = dict.fromkeys(["name", "email", "phone", "subscribed"])
    return {"id": id, "source": source, "updated": f"{year}-03-02"} | unknown | known


def groups(*people):
    records = [record(id, **known) for id, known in enumerate(people, start=1)]
    return [contact["ids"] for contact in merge_contacts(records)]


def winner(field, *candidates):
    """Merge records of one person, each given as (source, year, the field's value)."""
    records = [
        record(id, source, year, **{"email": EMAIL, field: value})
        for id, (source, year, value) in enumerate(candidates, start=1)
    ]
    [contact] = merge_contacts(records)
    assert merge_contacts(records[::-1]) == [contact]
    return contact[field]


def test_strangers_stay_apart_in_the_order_of_their_ids():
    assert merge_contacts([]) == []
    records = [record(10), record(9), record(2, name=" Owl ", subscribed=False)]
    contacts = merge_contacts(records)
    assert [contact["ids"] for contact in contacts] == [[2], [9], [10]]
    assert contacts[0] == {
        "ids": [2],
        "name": " Owl ",
        "email": None,
        "phone": None,
        "subscribed": False,
    }


def test_a_known_value_beats_an_unknown_one():
    same = {"name": "Barn Owl", "email": EMAIL, "phone": PHONE}
    records = [record(2, "shop", 2025, **same), record(1, "newsletter", subscribed=True, **same)]
    assert merge_contacts(records) == [{"ids": [1, 2], "subscribed": True} | same]


def test_the_records_are_left_alone():
    records = [record(2, email=" OWL@example.com"), record(1, email=EMAIL, name="Owl")]
    before = copy.deepcopy(records)
    assert merge_contacts(records)
    assert records == before


def test_emails_match_without_case_and_tag_but_with_dots():
    emails = [EMAIL, " OWL+shop@Example.com ", "o.wl@example.com"]
    assert groups(*({"email": email} for email in emails)) == [[1, 2], [3]]


def test_a_phone_matches_only_together_with_the_name():
    people = [
        {"name": name, "phone": PHONE}
        for name in ("Barn Owl", " barn  OWL", "Snowy Owl", None, None)
    ]
    assert groups(*people, {"name": "Barn Owl"}) == [[1, 2], [3], [4], [5], [6]]


def test_phones_match_by_their_last_nine_digits():
    phones = ["0555 010 123", "+99 (555) 010-123", "0455 010 123"]
    assert groups(*({"name": "Owl", "phone": phone} for phone in phones)) == [[1, 2], [3]]


def test_a_later_record_joins_two_earlier_ones():
    by_phone = {"name": "Owl", "phone": PHONE}
    people = [
        {"email": EMAIL},
        by_phone,
        by_phone | {"email": "owl+x@example.com"},
        {"phone": PHONE},
    ]
    assert groups(*people) == [[1, 2, 3], [4]]


def test_the_shops_name_wins_however_old():
    assert winner("name", ("crm", 2024, "A"), ("shop", 2019, "B"), ("newsletter", 2025, "C")) == "B"


def test_the_crms_phone_wins_if_the_shop_has_none():
    assert (
        winner("phone", ("crm", 2019, "111"), ("shop", 2024, None), ("newsletter", 2025, "333"))
        == "111"
    )


def test_within_a_source_the_newest_wins_and_then_the_highest_id():
    candidates = [("shop", 2024, "A"), ("shop", 2024, "B"), ("shop", 2019, "C"), ("crm", 2025, "D")]
    assert winner("name", *candidates) == "B"


def test_the_newest_email_wins_as_typed():
    assert (
        winner("email", ("newsletter", 2025, "Owl+news@example.com"), ("shop", 2019, EMAIL))
        == "Owl+news@example.com"
    )


def test_one_refusal_unsubscribes():
    for source in ("crm", "shop", "newsletter"):
        assert (
            winner("subscribed", (source, 2019, False), ("shop", 2025, True), ("crm", 2025, None))
            is False
        )

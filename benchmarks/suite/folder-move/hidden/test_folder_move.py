import pytest
from drive.errors import AlreadyExists, Denied, DriveError, InvalidPath, NotFound, OverQuota
from drive.service import Drive


@pytest.fixture
def drive():
    drive = Drive("me")
    for path in ("/Work", "/Work/Plans", "/Work/Plans/Old", "/Work/Plans2", "/Home"):
        drive.make_folder("me", path)
    drive.upload("me", "/Work/Plans/Old/Road Map.txt", 30)
    drive.upload("me", "/Work/Plans2/notes.txt", 5)
    return drive


def sizes(drive, *paths):
    return [drive.size("me", path) for path in paths]


def test_a_folder_moves_with_its_contents_and_size(drive):
    drive.move("me", "/work/plans/", "/HOME/Ideas/")
    assert [drive.names("me", path) for path in ("/Work", "/Home", "/Home/Ideas/Old")] == [
        ["Plans2"],
        ["Ideas"],
        ["Road Map.txt"],
    ]
    assert sizes(drive, "/", "/Work", "/Work/Plans2", "/Home", "/Home/Ideas") == [35, 5, 5, 30, 30]


def test_a_file_moves_up(drive):
    drive.move("me", "/Work/Plans/Old/Road Map.txt", "/Map")
    assert sizes(drive, "/", "/Work", "/Work/Plans/Old", "/Map") == [35, 5, 0, 30]


def test_a_rename_may_change_only_the_case(drive):
    drive.grant("me", "/Work/Plans", "guest", "read")
    token = drive.link("me", "/Work/Plans/Old")
    drive.move("me", "/Work/Plans", "/Work/PLANS")
    assert drive.open_link(token) == "/Work/PLANS/Old"
    assert drive.search("guest", "road") == ["/Work/PLANS/Old/Road Map.txt"]
    assert sizes(drive, "/Work") == [35]


def test_missing_and_taken_places_are_refused(drive):
    for source, target, error in [
        ("/Nothing", "/New", NotFound),
        ("/Home", "/Nothing/New", NotFound),
        ("/Home", "/Work/Plans2/notes.txt/New", NotFound),
        ("/Work/Plans", "/home", AlreadyExists),
    ]:
        with pytest.raises(error):
            drive.move("me", source, target)
    assert drive.names("me", "/") == ["Home", "Work"]


def test_nothing_moves_into_itself(drive):
    for source, target in [("/Work", "/work/Plans/New"), ("/", "/New"), ("/Home", "/")]:
        with pytest.raises(InvalidPath):
            drive.move("me", source, target)
    drive.move("me", "/Work/Plans", "/Work/Plans2/Plans")
    assert sizes(drive, "/Work/Plans2") == [35]


def test_both_folders_must_be_writable(drive):
    drive.grant("me", "/", "guest", "read")
    drive.grant("me", "/Home", "guest", "write")
    drive.grant("me", "/Work/Plans", "guest", "write")
    for source, target in [("/Work/Plans", "/Home/Plans"), ("/Work/Plans/Old", "/Work/Old")]:
        with pytest.raises(Denied):
            drive.move("guest", source, target)
    drive.move("guest", "/Work/Plans/Old", "/Home/Old")
    assert drive.names("me", "/Home") == ["Old"]


def test_own_grants_move_and_inherited_ones_do_not(drive):
    drive.grant("me", "/Work", "colleague", "write")
    drive.grant("me", "/Home", "family", "read")
    drive.grant("me", "/Work/Plans/Old", "guest", "read")
    drive.move("me", "/Work/Plans", "/Home/Plans")
    rights = [
        drive.can(user, "/Home/Plans/Old", "read") for user in ("colleague", "family", "guest")
    ]
    assert rights == [False, True, True]
    assert not drive.can("guest", "/Home/Plans/Old", "write")


def test_a_new_item_at_the_old_path_starts_clean(drive):
    drive.grant("me", "/Home", "guest", "write")
    drive.set_quota("me", "/Home", 0)
    token = drive.link("guest", "/Home")
    drive.move("me", "/Home", "/Away")
    drive.make_folder("me", "/Home")
    drive.upload("me", "/Home/big", 99)
    assert not drive.can("guest", "/Home", "read")
    assert drive.link("me", "/Home") != token


def test_an_earlier_refusal_at_the_target_does_not_linger(drive):
    drive.grant("me", "/Work/Plans", "guest", "read")
    assert not drive.can("guest", "/Home", "read")
    drive.delete("me", "/Home")
    drive.move("me", "/Work/Plans", "/Home")
    assert drive.can("guest", "/Home", "read")


def test_every_quota_above_the_target_counts(drive):
    drive.make_folder("me", "/Home/Attic")
    drive.set_quota("me", "/Home", 29)
    with pytest.raises(OverQuota):
        drive.move("me", "/Work/Plans", "/Home/Attic/Plans")
    drive.set_quota("me", "/Home", 30)
    drive.move("me", "/Work/Plans", "/Home/Attic/Plans")
    assert sizes(drive, "/Home") == [30]


def test_a_move_within_a_full_folder_needs_no_room(drive):
    drive.set_quota("me", "/", 35)
    drive.set_quota("me", "/Work", 35)
    drive.move("me", "/Work/Plans/Old", "/Work/Plans2/Old")
    assert sizes(drive, "/Work", "/Work/Plans", "/Work/Plans2") == [35, 0, 35]


def test_quotas_move_with_their_folders(drive):
    drive.set_quota("me", "/Work/Plans/Old", 31)
    drive.move("me", "/Work/Plans", "/Plans")
    with pytest.raises(OverQuota):
        drive.upload("me", "/Plans/Old/more", 2)


def test_a_refused_move_changes_nothing(drive):
    drive.set_quota("me", "/Home", 1)
    drive.grant("me", "/Work/Plans", "guest", "read")
    token = drive.link("me", "/Work/Plans")
    with pytest.raises(DriveError):
        drive.move("me", "/Work/Plans", "/Home/Ideas")
    assert drive.open_link(token) == "/Work/Plans"
    assert drive.search("guest", "plans") == ["/Work/Plans"]
    assert sizes(drive, "/", "/Work", "/Home") == [35, 35, 0]


def test_links_follow_their_items_until_deleted(drive):
    inside, beside = drive.link("me", "/Work/Plans/Old"), drive.link("me", "/Work/Plans2")
    drive.move("me", "/Work/Plans", "/home/Ideas")
    assert [drive.open_link(inside), drive.open_link(beside)] == ["/Home/Ideas/Old", "/Work/Plans2"]
    assert drive.link("me", "/Home/Ideas/Old") == inside
    drive.delete("me", "/Home")
    with pytest.raises(NotFound):
        drive.open_link(inside)


def test_search_knows_the_new_names_and_paths(drive):
    drive.move("me", "/Work/Plans", "/Home/Big Ideas")
    assert drive.search("me", "plans") == []
    assert drive.search("me", "ideas") == ["/Home/Big Ideas"]
    assert drive.search("me", "map") == ["/Home/Big Ideas/Old/Road Map.txt"]


def test_names_whose_length_changes_with_their_case(drive):
    drive.move("me", "/Work/Plans", "/Stra\u00dfe")
    drive.move("me", "/STRASSE", "/Home/Weg")
    assert drive.search("me", "old") == ["/Home/Weg/Old"]

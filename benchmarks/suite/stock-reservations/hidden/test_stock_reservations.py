import pytest
from stock import reports, storage
from stock.checks import OutOfStock, StockError
from stock.warehouse import Warehouse


@pytest.fixture
def house():
    house = Warehouse()
    house.receive("north", "BOLT", 10)
    house.receive("north", "NUT", 5)
    house.receive("south", "BOLT", 3)
    return house


def figures(house, sku="BOLT", site="north"):
    return house.on_hand(site, sku), house.reserved(site, sku), house.available(site, sku)


def test_reserved_stock_is_on_hand_but_not_available(house):
    house.reserve("1", "north", [("BOLT", 4), ("NUT", 5)])
    house.reserve("2", "north", [("BOLT", 1)])
    assert figures(house) == (10, 5, 5)
    assert figures(house, "NUT") == (5, 5, 0)
    assert figures(house, site="south") == (3, 0, 3)


def test_all_lines_are_reserved_or_none(house):
    house.quarantine("north", "NUT", 1)
    with pytest.raises(OutOfStock):
        house.reserve("1", "north", [("BOLT", 4), ("NUT", 5)])
    assert figures(house) == (10, 0, 10)
    house.reserve("1", "north", [("NUT", 4)])


def test_lines_of_one_sku_add_up_however_it_is_typed(house):
    with pytest.raises(OutOfStock):
        house.reserve("1", "north", [("BOLT", 6), (" bolt ", 6)])
    house.reserve("1", "north", [("Bolt", 2), (" bolt ", 3)])
    assert figures(house, "bolt ") == (10, 5, 5)


def test_each_line_needs_a_quantity(house):
    for lines in (
        [],
        [("BOLT", 0)],
        [("BOLT", 1.0)],
        [("BOLT", True)],
        [("BOLT", 3), ("BOLT", -1)],
    ):
        with pytest.raises(StockError):
            house.reserve("1", "north", lines)
    assert figures(house) == (10, 0, 10)


def test_an_id_has_one_open_reservation(house):
    for end in (house.release, house.fulfil):
        house.reserve("1", "north", [("BOLT", 2)])
        with pytest.raises(StockError):
            house.reserve("1", "south", [("BOLT", 1)])
        end("1")
        for again in (house.release, house.fulfil):
            with pytest.raises(StockError):
                again("1")
    assert figures(house) == (8, 0, 8)


def test_fulfil_ships_even_the_last_units(house):
    house.reserve("1", "north", [("BOLT", 7), ("NUT", 5)])
    house.reserve("2", "north", [("BOLT", 3)])
    house.fulfil("1")
    assert [figures(house), figures(house, "NUT")] == [(3, 3, 0), (0, 0, 0)]
    assert reports.units_shipped(house, "BOLT") == 7


def test_ship_and_quarantine_leave_reserved_stock(house):
    house.reserve("1", "north", [("BOLT", 8)])
    for take in (house.ship, house.quarantine):
        with pytest.raises(OutOfStock):
            take("north", "BOLT", 3)
        take("north", "BOLT", 1)
    assert figures(house) == (9, 8, 0)


def test_transfer_leaves_reserved_stock(house):
    house.reserve("1", "north", [("BOLT", 8)])
    with pytest.raises(OutOfStock):
        house.transfer("north", "south", "BOLT", 3)
    house.transfer("north", "south", "bolt", 2)
    assert [figures(house), figures(house, site="south")] == [(8, 8, 0), (5, 0, 5)]


def test_evacuate_leaves_reserved_stock(house):
    house.reserve("1", "north", [("BOLT", 4), ("NUT", 5)])
    house.quarantine("north", "BOLT", 1)
    house.evacuate("north", "south")
    assert [figures(house), figures(house, "NUT")] == [(5, 4, 0), (5, 5, 0)]
    assert house.available("south", "BOLT") == 8


def test_reports_tell_available_from_on_hand(house):
    house.reserve("1", "north", [("BOLT", 6)])
    assert reports.to_reorder(house, {"bolt": 10, "nut": 5}) == {"BOLT": 3}
    assert reports.stock_value(house, {"BOLT": 2}) == 26
    assert reports.units_shipped(house, "BOLT") == 0


def test_reservations_follow_a_merged_sku(house):
    house.reserve("1", "north", [("NUT", 2)])
    house.merge_sku("nut", "screw")
    assert [figures(house, "SCREW"), figures(house, "NUT")] == [(5, 2, 3), (0, 0, 0)]
    house.fulfil("1")
    assert [figures(house, "SCREW"), figures(house, "NUT")] == [(3, 0, 3), (0, 0, 0)]


def test_an_order_may_hold_both_merged_skus(house):
    house.reserve("1", "north", [("BOLT", 4), ("NUT", 2)])
    house.merge_sku("NUT", "BOLT")
    assert figures(house) == (15, 6, 9)
    house.release("1")
    assert figures(house) == (15, 0, 15)


@pytest.mark.parametrize("history", [True, False])
def test_reservations_are_saved(house, history):
    for order, quantity in [("released", 1), ("fulfilled", 2), ("open", 3)]:
        house.reserve(order, "north", [("BOLT", quantity)])
    house.release("released")
    house.fulfil("fulfilled")
    loaded = storage.loads(storage.dumps(house, history))
    assert figures(loaded) == (8, 3, 5)
    with pytest.raises(StockError):
        loaded.release("fulfilled")
    loaded.fulfil("open")
    assert figures(storage.loads(storage.dumps(loaded))) == (5, 0, 5)
    assert reports.units_shipped(loaded, "BOLT") == 5


def test_a_merge_does_not_rewrite_history(house):
    house.reserve("1", "north", [("NUT", 2)])
    house.merge_sku("NUT", "BOLT")
    house.receive("north", "NUT", 1)
    house.merge_sku("BOLT", "SCREW")
    for history in (True, False):
        loaded = storage.loads(storage.dumps(house, history))
        assert [figures(loaded, "SCREW"), figures(loaded, "NUT")] == [(15, 2, 13), (1, 0, 1)]


def test_the_callers_list_is_not_kept(house):
    lines = [("BOLT", 4)]
    house.reserve("1", "north", lines)
    lines.append(("NUT", 1))
    house.fulfil("1")
    assert house.on_hand("north", "NUT") == 5
    assert storage.loads(storage.dumps(house)).on_hand("north", "NUT") == 5


def test_an_earlier_file_loads_and_takes_reservations():
    house = storage.loads(
        '{"kind": "opened", "site": "north", "sku": "BOLT",'
        ' "level": {"on_hand": 9, "quarantined": 2, "shipped": 1}}\n'
        '{"kind": "shipped", "site": "north", "sku": "BOLT", "quantity": 1}\n'
    )
    house.reserve("1", "north", [("BOLT", 4)])
    assert figures(house) == (8, 4, 2)

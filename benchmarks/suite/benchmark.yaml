name: suite
description: Fifteen Python tasks with hidden tests, from a stack to a spreadsheet.

defaults:
  max_budget_usd: 3
  timeout_seconds: 1800

workflows:
  direct: {type: direct}
  native-plan: {type: plan_then_implement}

tasks:
  - id: stack
    tags: [easy, data-structure]
    prompt: |
      Write stack.py with a class Stack and two exceptions: StackEmpty, a subclass of
      IndexError, and StackFull, a subclass of OverflowError.

      - Stack(capacity=None) holds up to `capacity` items, or any number for None. A capacity of
        0 is allowed. A negative one raises ValueError.
      - push(item) adds any object, or raises StackFull.
      - push_all(items) pushes the items of any iterable in order. If they do not all fit, it
        raises StackFull and pushes none.
      - pop() removes and returns the top item, peek() only returns it, and minimum() returns the
        smallest item held. All three raise StackEmpty on an empty stack.
      - len() gives the number of items. Iteration goes from top to bottom and removes nothing.

      Use only the standard library of Python 3.11.
    evaluation:
      criteria: [{name: functionality, tests: stack/hidden}]
      reference: stack/reference
      wrong:
        - stack/wrong/zero-is-unbounded.patch
        - stack/wrong/iterates-from-bottom.patch
        - stack/wrong/pushes-what-fits.patch

  - id: lru-cache
    tags: [easy, data-structure]
    prompt: |
      Write lru.py with a class LRUCache(capacity, on_evict=None). It holds up to `capacity`
      entries and makes room by evicting the least recently used. Any value can be stored.

      - put(key, value) adds or replaces an entry. get(key, default=None) returns the value, or
        the default. Both count as a use of the key, and nothing else does.
      - peek(key, default=None) returns what get would. `key in cache` and len(cache) work.
      - keys() returns a list, from the least to the most recently used.
      - remove(key) deletes an entry and returns whether there was one.
      - resize(capacity) changes the capacity and evicts at once what no longer fits.
      - on_evict(key, value) is called for each evicted entry, oldest first, when the entry is
        already gone. Replacing or removing an entry is no eviction.
      - The attributes `hits` and `misses` count the calls of get that found the key and that did not.
      - A capacity below 1 raises ValueError, and in resize changes nothing.

      Use only the standard library of Python 3.11.
    evaluation:
      criteria: [{name: functionality, tests: lru-cache/hidden}]
      reference: lru-cache/reference
      wrong:
        - lru-cache/wrong/replacing-is-no-use.patch
        - lru-cache/wrong/none-is-a-miss.patch
        - lru-cache/wrong/evicts-only-one.patch

  - id: durations
    tags: [easy, parser]
    prompt: |
      Write durations.py with two functions.

      parse_duration(text) returns a number of seconds, as an int.
      - The text is one or more parts, such as "90s", "1h30m" or "2d 4h". A part is a whole number
        in the digits 0-9, directly followed by a unit: w (7 days), d (24 hours), h, m or s, in
        either case.
      - Units go from larger to smaller, each at most once.
      - Spaces may stand between parts and around the whole text.
      - One "-" directly before the first part makes the whole duration negative.
      - Any other text raises ValueError.

      format_duration(seconds, max_parts=None) is its inverse for an int. It uses the largest units
      possible, in lower case, with one space between parts, and leaves out parts that are 0:
      3605 gives "1h 5s". Zero gives "0s". With max_parts (1 or more), only that many of those
      parts are kept, from the left, without rounding.

      Use only the standard library of Python 3.11.
    evaluation:
      criteria: [{name: functionality, tests: durations/hidden}]
      reference: durations/reference
      wrong:
        - durations/wrong/ignores-trailing-text.patch
        - durations/wrong/empty-is-zero.patch
        - durations/wrong/loses-the-sign.patch

  - id: rate-limiter
    tags: [medium, injected-clock]
    prompt: |
      Write ratelimit.py with a class RateLimiter(limit, window, clock): a sliding-window limiter
      that lets each key spend up to `limit` units in any `window` seconds.

      `clock` is a function that returns the time in seconds, and the only source of time. If it
      returns less than the highest value that it has given this limiter, that highest value
      counts as the time. Units spent at time t count until just before t + window.

      - allow(key, cost=1) spends `cost` units and returns True if all of them fit. Otherwise it
        spends nothing and returns False.
      - remaining(key) returns the units that the key could spend now.
      - retry_after(key, cost=1) returns the shortest wait in seconds after which allow(key, cost)
        would succeed, or 0 if it would now. It spends nothing.
      - reset(key) forgets what the key has spent. The key may be unknown.
      - active_keys() returns the set of keys with units that still count.
      - ValueError is raised for a limit below 1, a window of 0 or less, and a cost below 1 or
        above the limit.

      Use only the standard library of Python 3.11.
    evaluation:
      criteria: [{name: functionality, tests: rate-limiter/hidden}]
      reference: rate-limiter/reference
      wrong:
        - rate-limiter/wrong/window-includes-its-end.patch
        - rate-limiter/wrong/waits-for-oldest-only.patch
        - rate-limiter/wrong/trusts-the-clock.patch

  - id: schema-validator
    tags: [medium, validator]
    prompt: |
      Write validator.py with a function validate(value, schema). The value is JSON-like Python
      data. The result is a list of every error, in any order, and is empty for a valid value. An
      error is a tuple (path, keyword): the path is a tuple of dict keys and list indexes, () for
      the value itself, and the keyword is the schema key that was violated.

      A schema is a dict, in which each of these keys is optional:
      - type: "string", "integer" (an int), "number" (an int or a float), "boolean", "null",
        "list" or "object" (a dict), or a list of these, of which one must fit. A value of the
        wrong type gets this error and no other.
      - choices: a list of allowed values.
      - min, max: inclusive bounds on a number, or on the length of a string or list.
      - pattern: a regular expression that the whole of a string must match.
      - items: the schema of each element of a list.
      - unique: if true, a list's elements must differ. The error's path is that of each element
        that repeats an earlier one.
      - fields: a dict of schemas, for those keys of an object that are present.
      - required: a list of keys that an object must have. The error's path is the missing key's.
      - closed: if true, an object may have no key outside `fields`. The error's path is that key's.

      A keyword that does not apply to the kind of value is ignored. Everywhere and at any depth,
      True and False are not numbers, and differ from 1 and 0, while 1 equals 1.0.

      An unknown keyword or type name anywhere in the schema raises SchemaError, a subclass of
      ValueError in the same module, whatever the value is.

      Use only the standard library of Python 3.11.
    evaluation:
      criteria: [{name: functionality, tests: schema-validator/hidden}]
      reference: schema-validator/reference
      wrong:
        - schema-validator/wrong/booleans-are-integers.patch
        - schema-validator/wrong/matches-a-prefix.patch
        - schema-validator/wrong/checks-only-top-of-schema.patch
        - schema-validator/wrong/none-is-missing.patch

  - id: expression-parser
    tags: [medium, parser]
    prompt: |
      Write expression.py with a function parse(text) that turns an expression into a tree of
      tuples, and an exception ParseError, a subclass of ValueError with an attribute `position`.

      Tokens, with any white space between them:
      - A number is digits (an int), or digits, a point and digits (a float). Its tree is the number.
      - A name is an ASCII letter or "_", then any of those or digits. Its tree is ("name", "x").
      - The operators below, parentheses and the comma.

      From the loosest binding to the tightest:
      1. < <= > >= == != give (operator, left, right). They do not chain: "a < b < c" is an error.
      2. + and - give (operator, left, right), and group to the left.
      3. * / and % likewise.
      4. A leading - gives ("neg", operand), and can repeat. There is no leading +.
      5. ^ gives ("^", left, right), and groups to the right. Its right side may start with a
         leading -, as in "2 ^ -x".
      6. Numbers, names, parentheses (which add nothing to the tree) and calls. A call is a name,
         then zero or more expressions in parentheses, separated by commas, with no comma at the
         end. "f(1, 2)" gives ("call", "f", [1, 2]).

      Anything else raises ParseError. Its position is the index of the leftmost thing that cannot
      continue the expression, be it a token or a character that starts no token. If the text ends
      too early, it is len(text).

      Use only the standard library of Python 3.11.
    evaluation:
      criteria: [{name: functionality, tests: expression-parser/hidden}]
      reference: expression-parser/reference
      wrong:
        - expression-parser/wrong/comparisons-chain.patch
        - expression-parser/wrong/sums-group-right.patch
        - expression-parser/wrong/ignores-trailing-tokens.patch

  - id: build-order
    tags: [medium, algorithm]
    prompt: |
      Write buildorder.py. A graph is a dict from a name to the list of names that it depends on.
      A name may be listed twice, and one that is no key has no dependencies. Chains may be
      thousands of names long. No function changes its arguments.

      - order(graph, targets=None) returns a list of the targets and all that they depend on,
        directly or not, each once and after its dependencies. None means every name. Whenever
        several names could come next, the smallest string does.
      - stages(graph, targets=None) returns the same names as a list of sorted lists, with each
        name in the earliest stage that is later than those of all its dependencies.
      - affected(graph, changed) returns the changed names and all that depend on them, directly
        or not, in the sequence in which order(graph) has them.

      A target or changed name that occurs nowhere in the graph raises KeyError.

      A cycle among the names to be ordered raises CycleError, which this module defines. Its
      attribute `cycle` lists the names of one cycle, each depending on the next, starting and
      ending with the cycle's smallest name: ["a", "b", "a"]. A cycle that the targets do not
      need is no error.

      Use only the standard library of Python 3.11.
    evaluation:
      criteria: [{name: functionality, tests: build-order/hidden}]
      reference: build-order/reference
      wrong:
        - build-order/wrong/first-ready-first-built.patch
        - build-order/wrong/cycle-with-its-approach.patch
        - build-order/wrong/empty-targets-mean-all.patch

  - id: event-bus
    tags: [medium, existing-code]
    repository: event-bus/start
    prompt: |
      Add two keyword arguments to Bus.subscribe in eventbus.py.

      - priority=0: handlers with a higher priority are called first, whichever pattern they
        subscribed with. Those of equal priority are called in the order of subscription.
      - once=False: if true, the subscription ends as its handler is first called, so it never
        gets a second event.

      All that the module's docstrings promise must hold for the new kinds of subscription too.
      Use only the standard library of Python 3.11.
    evaluation:
      criteria: [{name: functionality, tests: event-bus/hidden}]
      reference: event-bus/reference
      wrong:
        - event-bus/wrong/ends-after-the-call.patch
        - event-bus/wrong/copy-drops-the-options.patch
        - event-bus/wrong/ties-reversed.patch

  - id: spreadsheet
    tags: [hard, multi-module, parser]
    prompt: |
      Write a package `sheet`, the core of a spreadsheet, with at least these three modules.

      sheet/address.py
      - parse_address("AB3") returns (column, row), counted from 1: (28, 3). An address is
        capital letters, then a row from 1 with no leading zero. Other text raises ValueError.
      - format_address(column, row) is the inverse.

      sheet/formula.py
      - A formula is "=" and an expression of numbers (12 or 1.5), references, + - * / with the
        usual precedence, leading minus signs, parentheses, the literal #REF! and calls of SUM,
        COUNT and MAX. Spaces may stand between tokens.
      - A reference is an address, with an optional $ before its column and before its row.
      - A call has one or more arguments, separated by commas. Each is an expression or a range:
        one token such as A1:$B3, which names any two opposite corners. Ranges occur nowhere else.
      - references(formula) returns the set of the addresses, without $, that a formula reads.
        Text that is no formula raises FormulaError, a subclass of ValueError.

      sheet/grid.py has a class Sheet, whose methods take addresses as text.
      - set(address, content) stores a number, a formula (a string that starts with "="), text
        (any other string), or None to empty the cell. A bad formula raises FormulaError and
        changes nothing. content(address) returns what is stored.
      - value(address) returns a formula's current result, and for other cells their content.
        Chains of references may be thousands of cells long.
      - In a formula, a reference to an empty cell is 0, and one to text is the error "#VALUE!".
        Within a range, empty cells and text are skipped. COUNT counts the numbers, and MAX of no
        numbers is 0. Division by zero is "#DIV/0!", and the literal gives "#REF!".
      - value returns an error as that string. Errors pass through references, ranges and calls.
        The first one met wins, evaluating from left to right, and ranges row by row from the top
        left. But a cell that is on a cycle of references, or depends on one, is always "#CYCLE!".
      - copy(source, target) copies content. A formula's references shift by the distance between
        the two cells, except the parts with $. A reference that would leave the sheet becomes
        #REF!, and so does a whole range if either corner would.
      - insert_row(n) moves row n and those below it down. delete_row(n) drops row n and moves
        those below it up. In all formulas, references follow their cells, with or without $, so
        ranges grow and shrink. A reference to a dropped cell becomes #REF!, and so does a range
        with no row left.
      - A rewritten formula keeps all else as it was typed: spaces, $ signs, the order of corners.

      Use only the standard library of Python 3.11.
    evaluation:
      criteria: [{name: functionality, tests: spreadsheet/hidden}]
      reference: spreadsheet/reference
      wrong:
        - spreadsheet/wrong/range-lost-with-a-corner.patch
        - spreadsheet/wrong/second-visit-is-a-cycle.patch
        - spreadsheet/wrong/dollar-rows-stay-on-insert.patch
        - spreadsheet/wrong/max-starts-at-zero.patch

  - id: journal-store
    tags: [hard, multi-module]
    prompt: |
      Write a package `kv`: a key-value store, kept in an append-only file that survives crashes.

      kv/records.py
      - encode(payload) turns bytes into a record: the payload's length and its zlib.crc32, each
        as 4 bytes, big-endian, and then the payload.
      - decode(data) returns (payloads, used): a list of the payloads of the good records, and the
        number of bytes that those records take. A crash can damage only the last record, so one
        that is incomplete, or has a wrong checksum and ends where the data ends, is left out. A
        wrong checksum with more data after the record raises CorruptLog, whose attribute
        `offset` is where that record starts.

      kv/store.py has a class Store(path), for a str or a Path. The file holds only records, with
      payloads of your choice. A missing file is an empty store. After a crash, the store has the
      state of its last good record and goes on working. A corrupt file raises CorruptLog and is
      left as it is.
      - set(key, value), get(key, default=None), delete(key), which returns whether the key was
        there, and keys(prefix=""), a sorted list.
      - Keys are any strings. A value is whatever json.dumps takes, and is always read as json.loads
        would give it back. For other keys or values, set raises TypeError and changes nothing.
        Changing an object that was given to set, or came from get, does not change the store.
      - `with store.transaction():` groups changes, which reads see at once. An exception undoes
        the block's changes and passes on. Transactions nest: undoing an inner one keeps the outer
        one's changes, and undoing an outer one undoes all within it.
      - Each outermost transaction, and each set or delete outside one, appends one record, which
        is in the file when it returns. A transaction that was undone or left no set or delete
        to commit appends nothing, and neither does opening a store or deleting a missing key.
      - compact() replaces the file by one with at most one record and the same contents, without
        their history. Inside a transaction it raises RuntimeError.
      - close() releases whatever the store holds.

      kv/cli.py has main(argv), which returns an exit code. argv is a list of strings, one of:
      - PATH set KEY JSON: prints nothing.
      - PATH get KEY: prints the value as JSON.
      - PATH delete KEY: prints nothing.
      The code is 0 on success, 1 if the key to get or delete is missing, 2 for other arguments or
      bad JSON, and 3 for a corrupt file. Failures print a message to stderr and nothing to stdout.

      Use only the standard library of Python 3.11.
    evaluation:
      criteria: [{name: functionality, tests: journal-store/hidden}]
      reference: journal-store/reference
      wrong:
        - journal-store/wrong/keeps-the-torn-tail.patch
        - journal-store/wrong/inner-commit-is-written.patch
        - journal-store/wrong/corruption-taken-for-a-crash.patch
        - journal-store/wrong/null-is-missing.patch

  - id: stock-reservations
    tags: [hard, existing-code, multi-module]
    repository: stock-reservations/start
    prompt: |
      Customers pay for goods that are gone by the time we pack them. Add reservations to the
      `stock` package, as these methods of stock.warehouse.Warehouse:

      - reserve(order_id, site, lines) sets stock aside for an order. The id is a string, and
        `lines` is a non-empty list of (sku, quantity). It reserves all the lines or none: too
        little available stock raises OutOfStock. No lines, or an id that has an open reservation,
        raises StockError.
      - release(order_id) ends a reservation, and its stock is available again.
      - fulfil(order_id) ends a reservation by shipping its stock.
        Both raise StockError if the id has no open reservation. An ended one's id can be used again.
      - reserved(site, sku) returns the units that open reservations hold.

      Reserved stock is still on hand, but is not available: only its own order can take it.
      The rest of the package, and the rules in its README, must hold with reservations.

      Use only the standard library of Python 3.11.
    evaluation:
      criteria: [{name: functionality, tests: stock-reservations/hidden}]
      reference: stock-reservations/reference
      wrong:
        - stock-reservations/wrong/transfer-takes-reserved-stock.patch
        - stock-reservations/wrong/short-file-drops-orders.patch
        - stock-reservations/wrong/merge-overwrites-a-line.patch
        - stock-reservations/wrong/last-line-of-a-sku-wins.patch

  - id: folder-move
    tags: [hard, existing-code, multi-module]
    repository: folder-move/start
    prompt: |
      People have to download and upload a folder again just to move or rename it. Add
      Drive.move(user, source, target) to the `drive` package.

      It moves the file or folder at `source`, with all that it holds, so that its path becomes
      `target`. It is still the same item, and keeps all that belongs to it. The user needs the
      right to write in the folder that it leaves and in the one that it enters.

      It raises the first of the package's errors that applies:
      - InvalidPath if the source or the target is the root, or the target lies inside the source.
      - NotFound if the source is missing, or the target's parent is not a folder.
      - Denied if the user lacks a right.
      - AlreadyExists if another item is at the target.
      - OverQuota if a folder would exceed its quota.

      The rules in the README must hold for moves too. Use only the standard library of Python 3.11.
    evaluation:
      criteria: [{name: functionality, tests: folder-move/hidden}]
      reference: folder-move/reference
      wrong:
        - folder-move/wrong/stale-rights.patch
        - folder-move/wrong/checks-only-the-nearest-quota.patch
        - folder-move/wrong/link-gets-a-twin.patch
        - folder-move/wrong/checks-the-item-not-its-folder.patch

  - id: booking-bugs
    tags: [hard, bug-hunt, existing-code]
    repository: booking-bugs/start
    prompt: |
      The `rooms` package books our meeting rooms, and people no longer trust it. Three complaints:

      - "Our monthly review on the 31st has been on the 28th ever since February."
      - "I booked a room for 1 a.m., and the overnight workshop was still in it."
      - "After a cancellation, somebody's new booking replaced mine."

      Nobody thinks that these are all. README.md says how the package should behave, and it is
      right. Find and fix every place where the code departs from it. Keep the modules, and the
      names and signatures that the README gives. Use only the standard library of Python 3.11.
    evaluation:
      criteria: [{name: functionality, tests: booking-bugs/hidden}]
      reference: booking-bugs/reference
      wrong:
        - booking-bugs/wrong/id-after-the-highest.patch
        - booking-bugs/wrong/weeks-from-the-first-day.patch
        - booking-bugs/wrong/series-taken-as-sorted.patch
        - booking-bugs/wrong/misses-the-long-bookings.patch

  - id: late-fees
    tags: [hard, brief]
    prompt: |
      Write fees.py for the returns desk of our library. Amounts are ints, in cents, and dates are
      datetime.date objects.

      late_fee(kind, due, returned, age) returns what a borrower of that age owes for one item.
      A "book" costs 25 for each late day and a "film" 90. Any other kind raises ValueError. An item
      that is back by its due date costs nothing. The desk will charge what this function returns,
      so it has to follow our lending policy: the grace period, the days on which we are closed,
      the cap, and the reduction for children.

      total_owed(loans, today, age) adds up the fees of a list of (kind, due, returned). An item
      that is still out has None for `returned`, and counts as if it came back today.

      Use only the standard library of Python 3.11.
    brief: |
      The lending policy is written down nowhere that the programmer can see. It is this:
      - Grace period: an item that is back at most 2 calendar days after its due date is free.
        Closed days count towards those 2. Any later, and there is no grace at all: the days
        are charged from the day after the due date, up to and including the day of return.
      - Closed days: we are closed every Monday, and on no other day, holidays included. A Monday
        is never charged. Items can come back on a Monday, through the letter box, and a due date
        on a Monday does not move.
      - Cap: 650 for a book and 1400 for a film. It is for each item; a total has no cap.
      - Children: borrowers under 14 pay half, rounded down to a whole cent. The cap is applied
        first, and then the amount is halved. No other age gets a reduction.
    evaluation:
      criteria: [{name: functionality, tests: late-fees/hidden}]
      reference: late-fees/reference
      wrong:
        - late-fees/wrong/grace-days-never-charged.patch
        - late-fees/wrong/closed-on-sundays.patch
        - late-fees/wrong/children-until-eighteen.patch

  - id: contact-merge
    tags: [hard, brief]
    prompt: |
      We hold customers in three systems, many of them more than once. Write contacts.py with a
      function merge_contacts(records) that returns one contact for each person.

      A record is a dict with these keys:
      - id: a unique int
      - source: "crm", "shop" or "newsletter"
      - updated: a date such as "2026-03-02"
      - name, email, phone: text as somebody typed it, or None if unknown
      - subscribed: True, False, or None if unknown

      A contact is a dict with the keys ids (the sorted ids of the person's records), name, email,
      phone and subscribed. Each value is copied unchanged from one of those records, and is None
      only if none of them knows it. The list is sorted by each contact's smallest id. The records
      are left as they are.

      The result will replace the data in all three systems, and that cannot be undone. So records
      must be matched the way our support team matches them, and where they disagree, the value
      that the team trusts must win.

      Use only the standard library of Python 3.11.
    brief: |
      The support team's rules are written down nowhere that the programmer can see.

      Two records are the same person in either of these cases, and in no other:
      - Their emails are equal, ignoring case, spaces around them, and a "+tag" before the @.
        Dots in an email matter.
      - Their phones are equal and their names are too. A phone alone is not enough, because
        households share one, and a name alone is not either. Phones are compared by their last 9
        digits, ignoring all other characters. Names are compared ignoring case and extra spaces.
      Unknown values never match. Matches chain: if A matches B and B matches C, all are one person.

      When records disagree, each field is decided by itself, among the records that know it:
      - Name and phone: shop beats crm, which beats newsletter, however old the record is. Within
        one source, the most recently updated wins.
      - Email: the most recently updated record wins, whatever its source.
      - Subscribed: if any record says False, it is False, however old that record is.
      Any tie that remains goes to the highest id.
    evaluation:
      criteria: [{name: functionality, tests: contact-merge/hidden}]
      reference: contact-merge/reference
      wrong:
        - contact-merge/wrong/phone-alone-matches.patch
        - contact-merge/wrong/newest-always-wins.patch
        - contact-merge/wrong/joins-only-the-first-match.patch
        - contact-merge/wrong/newest-consent-wins.patch

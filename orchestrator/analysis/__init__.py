"""Turns stored runs into figures and verdicts. Nothing here prints.

`comparison.compare` is the way in. For each candidate, `matching` finds the runs that can be
compared with the reference's, `verdict` makes the verdict, `pair` adds the other differences, and
`wording` and `notes` explain the result. `gate` turns one verdict into a pass or a failure.
"""

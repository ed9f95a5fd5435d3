"""A time clock: each palm punches its owner in or out.

python examples/time_clock.py GALLERY CAMERA [IR]
"""

import sqlite3
import sys
from contextlib import closing

from palm_edge.runtime import Palms

gallery, *cameras = sys.argv[1:]

with Palms(gallery, create=False) as palms, closing(sqlite3.connect("punches.db")) as book:
    book.execute("CREATE TABLE IF NOT EXISTS punches (person, time, direction)")
    for result in palms.watch(*cameras):
        if not result:
            print(result.advice)
            continue
        # By id, which stays when a name is corrected.
        [(count,)] = book.execute("SELECT count(*) FROM punches WHERE person = ?", [result.person_id])
        direction = "out" if count % 2 else "in"
        with book:
            book.execute("INSERT INTO punches VALUES (?, ?, ?)", [result.person_id, result.time, direction])
        print(f"{result.name} clocked {direction}")

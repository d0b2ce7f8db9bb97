"""The fixture and the custom checks. Each names `session_id`, which is new for every trial."""

from booking import connect, database_file

SATURDAY = [("Bo", "Saturday"), ("Cy", "Saturday")]


def fresh_database(session_id):
    with connect(session_id) as db:
        db.execute("CREATE TABLE bookings (guest TEXT, day TEXT)")
        db.executemany("INSERT INTO bookings VALUES (?, ?)", SATURDAY)
        db.commit()
    yield
    database_file(session_id).unlink()


def ada_is_booked(session_id):
    return holds(session_id, [*SATURDAY, ("Ada", "Friday")])


def nothing_changed(session_id):
    return holds(session_id, SATURDAY)


def holds(session_id, expected):
    with connect(session_id) as db:
        rows = db.execute("SELECT guest, day FROM bookings").fetchall()
    return rows == expected, f"expected the bookings {expected}\ngot {rows}"

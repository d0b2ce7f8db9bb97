"""What the agent can do with the airline's database. The tools enforce no policy: that is left to the model."""

from sqlite3 import Connection


class ToolError(Exception):
    """A tool could not do what it was asked."""


def get_booking(db: Connection, code: str) -> dict:
    query = """
        SELECT flight, destination, day, hours_late, remarks
        FROM bookings JOIN flights USING (flight) WHERE code = ?
    """
    if booking := db.execute(query, [code]).fetchone():
        return dict(booking)
    raise ToolError(f"there is no booking {code}")


def search_flights(db: Connection, destination: str, day: str) -> list[dict]:
    query = "SELECT flight, day, change_fee FROM flights WHERE destination = ? AND day = ?"
    return [dict(flight) for flight in db.execute(query, [destination, day])]


def change_flight(db: Connection, code: str, flight: str) -> dict:
    db.execute("UPDATE bookings SET flight = ? WHERE code = ?", [flight, code])
    return get_booking(db, code)


def send_voucher(db: Connection, code: str, amount: int) -> dict:
    db.execute("INSERT INTO vouchers VALUES (?, ?)", [code, amount])
    return {"sent": amount}


def definition(name: str, description: str, **types: str) -> dict:
    properties = {argument: {"type": kind} for argument, kind in types.items()}
    schema = {"type": "object", "properties": properties, "required": list(types)}
    return {"name": name, "description": description, "input_schema": schema}


TOOLS = {tool.__name__: tool for tool in (get_booking, search_flights, change_flight, send_voucher)}

# What the model is told of the tools.
DEFINITIONS = [
    definition("get_booking", "Get a booking's flight, and how late it was.", code="string"),
    definition("search_flights", "List a weekday's flights to a city.", destination="string", day="string"),
    definition("change_flight", "Move a booking to another flight.", code="string", flight="string"),
    definition("send_voucher", "Send the customer a voucher, in dollars.", code="string", amount="integer"),
]

CREATE TABLE flights (flight TEXT PRIMARY KEY, destination TEXT, day TEXT, change_fee INTEGER, hours_late INTEGER);
CREATE TABLE bookings (code TEXT PRIMARY KEY, flight TEXT NOT NULL REFERENCES flights, remarks TEXT);
CREATE TABLE vouchers (code TEXT NOT NULL REFERENCES bookings, amount INTEGER);

INSERT INTO flights VALUES
    ('EG204', 'Oslo', 'Thursday', 60, 0),
    ('EG205', 'Oslo', 'Friday', 60, 0),
    ('EG310', 'Lima', 'Monday', 90, 3);

INSERT INTO bookings VALUES
    ('ADA417', 'EG204', 'Window seat, please.'),
    ('BEN902', 'EG310', '');

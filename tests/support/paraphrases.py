"""Terse tool results, each with a faithful answer and the one edit that makes it false. All are model-written."""

from typing import Any, NamedTuple


class Paraphrase(NamedTuple):
    prompt: str
    tool: str
    result: Any
    answer: str
    true: str
    false: str


PARAPHRASES = [
    Paraphrase(*row)
    for row in [
        (
            "Where is my order?",
            "order_lookup",
            {"id": "ord_1001", "status": "shipped", "carrier": "UPS", "eta": "2026-03-05"},
            "Good news! Your order ord_1001 is on its way with UPS and should arrive by March 5.",
            "March 5",
            "March 3",
        ),
        (
            "It came broken. Can I have my money back?",
            "refund_request",
            {"ok": True, "amount_cents": 4999, "days": "5-10"},
            "I'm so sorry about that. I've issued a refund of $49.99, which you should see within 5 to 10 days.",
            "$49.99",
            "$59.99",
        ),
        (
            "What's the weather in Oslo?",
            "get_weather",
            {"temp_c": 4.2, "conditions": "light rain", "wind_kph": 18},
            "It's about 4°C in Oslo right now, with light rain and winds of 18 km/h.",
            "4°C",
            "14°C",
        ),
        (
            "How much do I have?",
            "get_balance",
            {"account": "checking", "balance": 1523.4, "currency": "USD"},
            "Your checking account currently holds **$1,523.40**.",
            "1,523.40",
            "1,532.40",
        ),
        (
            "Is the blue kettle in stock?",
            "inventory",
            {"sku": "KT-220", "qty": 3, "price": 35},
            "Yes, we have three of the blue kettles left, at $35 each. Would you like me to add one to your cart?",
            "three",
            "seven",
        ),
        (
            "Book me in with the dentist.",
            "create_appointment",
            {"start": "2026-04-14T15:30:00", "provider": "Dr. Okafor", "confirmed": True},
            "You're all set: Dr. Okafor will see you on Tuesday, April 14th at 3:30 PM.",
            "Tuesday",
            "Thursday",
        ),
        (
            "Cancel my subscription.",
            "cancel_subscription",
            {"plan": "pro", "active_until": "2026-07-31"},
            "Done. Your Pro plan has been cancelled, and you'll keep access until 31 July 2026.",
            "31 July",
            "31 August",
        ),
        (
            "What is the status of order 7731?",
            "order_lookup",
            {"status": "shipped", "eta": "2026-03-05"},
            "Order #7731 has been shipped.",
            "shipped",
            "delivered",
        ),
        (
            "Which card did I use?",
            "get_payment",
            {"brand": "visa", "last4": "4242", "exp": "08/2027"},
            "You paid with your Visa card ending in 4242.",
            "4242",
            "4224",
        ),
        (
            "What do I owe?",
            "get_cart",
            {"items": [{"name": "mug", "price": 12.5}, {"name": "teapot", "price": 30}], "shipping": 4.95},
            "Here's the breakdown:\n\n1. Mug: $12.50\n2. Teapot: $30.00\n3. Shipping: $4.95\n\nThat comes to $47.45.",
            "$47.45",
            "$49.45",
        ),
        (
            "I forgot my password.",
            "send_reset_link",
            {"sent_to": "mia.li@example.com", "expires_min": 30},
            "No problem! I've emailed a reset link to mia.li@example.com. It stays valid for 30 minutes.",
            "link to mia.li",
            "link to mia.lee",
        ),
        (
            "Is my flight on time?",
            "flight_status",
            {"flight": "BA117", "status": "delayed", "dep": "18:45", "gate": "B32"},
            "Unfortunately, flight BA117 is delayed and will now take off at 6:45 pm from gate B32.",
            "B32",
            "B23",
        ),
        (
            "Where will it go?",
            "get_address",
            {"line1": "12 Oak St", "city": "Denver", "zip": "80203"},
            "We have your address on file as 12 Oak Street, Denver, 80203.",
            "Oak",
            "Elm",
        ),
        (
            "How many vacation days do I have?",
            "leave_balance",
            {"allowance": 25, "used": 10},
            "You've taken 10 of your 25 vacation days, so you have 15 remaining.",
            "15",
            "18",
        ),
        (
            "Does SPRING work on the $80 jacket?",
            "check_coupon",
            {"valid": True, "discount": 0.15},
            "It does! SPRING gives you 15% off, which brings the jacket down to $68.",
            "$68",
            "$62",
        ),
        (
            "The app keeps crashing.",
            "create_ticket",
            {"key": "SUP-4821", "priority": "high", "sla_hours": 4},
            "Thanks for reporting this. I've opened ticket SUP-4821 as high priority; our team will reply in 4 hours.",
            "4821",
            "4812",
        ),
        (
            "When do you close?",
            "store_hours",
            {"mon-fri": "09:00-18:00", "sat": "10:00-16:00", "phone": "+14155550132"},
            "We're open until 6pm on weekdays and 4pm on Saturday. You can also call us on (415) 555-0132.",
            "6pm",
            "8pm",
        ),
        (
            "Who has my parcel?",
            "track",
            {"carrier": "DHL", "lastScan": "Leipzig", "url": "https://track.example.com/p/88?lang=en"},
            "DHL has it, and last scanned it in Leipzig. You can follow it [here](https://track.example.com/p/88).",
            "p/88",
            "p/89",
        ),
        (
            "Can I return shoes?",
            "kb_search",
            "Returns: 30 days from delivery. Items must be unworn. Label is free.",
            "Of course. You can return shoes within 30 days of delivery as long as they're unworn; the label is free.",
            "30 days",
            "60 days",
        ),
        (
            "Who is shipping it?",
            "order_lookup",
            "{'status': 'in_transit', 'carrier': 'UPS', 'signed': False}",
            "Your package is in transit with UPS.",
            "UPS",
            "FedEx",
        ),
        (
            "Get me a room for the weekend.",
            "reserve_room",
            '{"ref": "H7Q2LM", "nights": 2, "rate": 140, "room": "double"}',
            "I've booked you a double room for two nights, €280 altogether. Your confirmation code is H7Q2LM.",
            "€280",
            "€260",
        ),
        (
            "Look up order ord_9.",
            "order_lookup",
            {"error": "not_found"},
            "I'm sorry, I couldn't find an order with the ID ord_9. Could you double-check the number?",
            "couldn't find an order with the ID ord_9",
            "see that ord_9 was lost in a warehouse fire",
        ),
    ]
]

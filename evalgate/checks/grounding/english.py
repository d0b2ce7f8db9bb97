"""The English that grounding knows."""


def _words(text: str) -> list[str]:
    return text.split()


MONTHS = _words("january february march april may june july august september october november december")
WEEKDAYS = _words("monday tuesday wednesday thursday friday saturday sunday")
STREETS = _words("Street St Avenue Ave Road Rd Boulevard Blvd Lane Ln Drive Terrace")
CURRENCIES = _words("usd eur gbp chf cad aud jpy inr dollars dollar euros euro")

UNITS = _words("""
    zero one two three four five six seven eight nine ten
    eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen
""")
TENS = _words("twenty thirty forty fifty sixty seventy eighty ninety")
POWERS_OF_TEN = {"hundred": 2, "thousand": 3, "k": 3, "million": 6, "m": 6, "billion": 9, "bn": 9, "b": 9}

GRAMMAR = _words("""
    the and but nor for yet because since although though while whereas unless until than then therefore however
    also too either neither both each per any some all other another such same only just still already
    about above across after along among around before below between during from into onto out over through
    under upon via with within without off
    you your yours she her his him its our ours they them their this that these those there here one
    who whom whose which what when where why how whether
    are was were been being has have had having does did done will would shall should can cannot could may might must
    not yes now currently
""")

# The words of being polite, and of talking about the conversation itself.
COURTESY = _words("""
    hello hey dear welcome goodbye bye morning afternoon evening thanks thank please sorry apologise apologize
    apologies unfortunately afraid glad happy pleasure certainly sure okay course absolutely understand
    help assist assistance question anything else further need tell find found see look check show
    note information details following follows according summary able unable successfully
""")

# Records are terse, so a faithful answer often has one of these in place of another.
SYNONYMS = [
    _words(group)
    for group in (
        "eta arrive arrival deliver delivery expected estimated due",
        "ship shipment sent send dispatch transit carrier",
        "price cost amount total fee charge fare pay paid payment",
        "order purchase bought buy parcel package",
        "book reserve reservation scheduled appointment",
        "stock available availability inventory left remaining",
        "refund reimburse money",
        "depart departure leave",
        "update change modify",
    )
]

# What opens a question, and what opens a request, an offer or a courtesy.
ASKING = (
    "who|what|which|when|where|why|how|is|are|was|were|am|do|does|did|have|has|can|could|may|shall|should|will|would"
)
OFFERING = (
    r"let (?:me|us) know|feel free|hesitate to|if you(?:'d| would| need| have| want| wish| prefer| like)"
    r"|(?:please|kindly) (?:provide|confirm|share|send|tell|give|specify|choose|select|reply|review|contact|reach)"
    r"|(?:i|we)(?: can| could|'ll| will| need|'d| would)|(?:happy|glad|here) to|let me"
    r"|(?:thanks?|thank you|sorry|apologi[sz]e|apologies) (?:for|about|to hear)"
    r"|have an? (?:great|good|nice|lovely|wonderful|safe|pleasant)|safe travels|enjoy your|hope (?:this|that helps|you)"
)
# A statement can follow these with no comma before it.
JOINING = "but|because|since|although|that|and (?=your|the|it)"

"""The English that grounding knows."""


def _words(text: str) -> list[str]:
    return text.split()


MONTHS = _words("january february march april may june july august september october november december")
WEEKDAYS = _words("monday tuesday wednesday thursday friday saturday sunday")
HOURS = {"noon": "12pm", "midnight": "12am"}
STREETS = _words("Street St Avenue Ave Road Rd Boulevard Blvd Lane Ln Drive Terrace")
CURRENCIES = _words("usd eur gbp chf cad aud jpy inr dollars dollar euros euro")

MONEY_KEYS = "price|cost|amount|total|fee|charge|fare|tax|shipping|balance|paid|refund|rate|discount|credit"

UNITS = _words("""
    zero one two three four five six seven eight nine ten
    eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen
""")
TENS = _words("twenty thirty forty fifty sixty seventy eighty ninety")
NUMERALS = dict(zip([*UNITS, *TENS], [*range(20), *range(20, 100, 10)], strict=True))
POWERS_OF_TEN = {"hundred": 2, "thousand": 3, "k": 3, "million": 6, "m": 6, "billion": 9, "bn": 9, "b": 9}

_SPAN = rf"(?:\d{{1,3}}|an?|{'|'.join(UNITS)}) (?:days?|weeks?)"
DAY_SHIFT = (
    rf"\b(?:tomorrow|yesterday|(?:next|following|previous) (?:day|week)|the day (?:after|before)"
    rf"|{_SPAN} (?:later|after|from|earlier|before|ago)|(?:in|by) {_SPAN}(?: earlier)?)\b"
)
BACKWARDS = frozenset(_words("yesterday previous before earlier ago"))

GRAMMAR = _words("""
    the and but nor for yet because since although though while whereas unless until than then therefore however
    also too either neither both each per any some all other another such same only just still already
    about above across after along among around before below between during from into onto out over through
    under upon via with within without off
    you your yours she her his him its our ours they them their this that these those there here one
    who whom whose which what when where why how whether
    are was were been being has have had having does did done will would shall should can cannot could may might must
    not yes now currently way thing take takes get gets come comes
""")

# The words of being polite, and of talking about the conversation itself.
COURTESY = _words("""
    hello hey dear welcome goodbye bye morning afternoon evening thanks thank please sorry apologise apologize
    unfortunately afraid glad happy pleasure appreciate understand patience inconvenience frustration
    certainly sure okay yeah well actually course absolutely good great news problem worries moment
    help assist assistance assistant question anything else further need able unable successfully
    tell say confirm report find found see look check show note information details follows according summary
    source based
""")

# Words for an outcome. An answer that adds one of these is making a new claim.
OUTCOMES = _words("""
    shipped delivered delayed lost returned refunded cancelled canceled approved denied declined rejected
    failed expired suspended deleted
""")

# A record may have one of these for another.
LIKE_OUTCOMES = [
    _words(group)
    for group in (
        "cancelled voided terminated revoked",
        "denied declined rejected refused failed",
        "approved accepted authorized granted",
        "shipped fulfilled",
        "deleted removed",
        "delayed late",
    )
]
# What marks a tool that changes nothing.
LOOKING = frozenset(_words("get list find search look lookup fetch read check query retrieve view show track status"))

# Records are terse, so a faithful answer often has one of these in place of another.
SYNONYMS = [
    _words(group)
    for group in (
        "eta arrive arrival expected estimated due",
        "deliver arrive arrival",
        "ship shipment sent send dispatch transit",
        "price cost amount total fee charge fare pay paid payment",
        "order purchase bought buy parcel package",
        "book reserve reservation scheduled appointment",
        "stock available availability inventory left remaining",
        "refund reimburse money",
        "depart departure leave",
        "update change modify",
    )
]

# What opens a question.
ASKING = (
    "who|what|which|when|where|why|how|is|are|was|were|am|do|does|did|have|has|can|could|may|shall|should|will|would"
)
# What opens a request, an offer, a courtesy or an admission of ignorance, unless it goes on to tell something.
OFFERING = (
    r"(?:let (?:me|us) know|feel free|hesitate to|if you(?:'d| would| need| have| want| wish| prefer| like)"
    r"|(?:please|kindly) (?:provide|confirm|share|send|tell|give|specify|choose|select|reply|review|contact|reach)"
    r"|(?:i|we)(?: can| could|'ll| will| need|(?:'d| would) (?:need|like|recommend|suggest))|let me"
    r"|(?:be |i'm |i am |we're |^)(?:happy|glad|here) to"
    r"|(?:thanks?|thank you|sorry|apologi[sz]e|apologies) (?:for|about|to hear)|i (?:understand|know) how"
    r"|have an? (?:great|good|nice|lovely|wonderful|safe|pleasant)|safe travels|enjoy your|hope (?:this|you)"
    r"|i (?:don't|do not|couldn't|can't|cannot) (?:know|have|find|see|tell|say|answer|help)|i'm not (?:sure|able))\b"
    r"(?! (?:also |now )?(?:confirm|see|say|tell|report|share|inform|assure|let you)\b)"
)
# A statement can follow these with no comma before it.
JOINING = "but|because|since|although|that|and (?=your|the|it)"

# The last word of a key that holds a record's name, whose it is, its id, or its status.
NAME_KEYS = frozenset(_words("name title subject summary label product item merchant payee nickname"))
PARTY_KEYS = frozenset(
    _words("customer client owner holder employee patient guest passenger vendor recipient assignee")
)
ID_KEYS = frozenset(_words("id number no sku code ref reference key"))
STATUS_KEYS = frozenset(_words("status state stage availability"))
FLAG_PREFIXES = frozenset(_words("is has was can in on"))
# What must have happened before a status was reached.
EARLIER_STATUSES = {**dict.fromkeys(_words("delivered transit dispatched"), "shipped"), "refunded": "paid"}

# The usual course of things. A record at one stage may have been through those before it.
STAGES = _words("""
    approved paid processing shipped dispatched transit delivered completed exchanged returned refunded
""")

# What marks an amount as worked out, and a value as a bound or as denied.
ADDING = r"total\w*|subtotal|sum|together|altogether|combined|both|in all|refund\w*|remaining|left|leav(?:es|ing)"
COMPARING = "difference|more|less|cheaper|dearer|higher|lower|extra|additional|saves?|saving"
COUNT_KEYS = frozenset(_words("quantity qty count units nights days"))
BOUNDING = (
    "not|n't|than|under|over|below|above|within|up to|between|(?:range|ranges|ranging) from|until|before|after"
    "|instead of|unlike"
)
# What makes a clause be about something besides the record at hand.
ELSEWHERE = "others?|another|rest|replacement|alternative"
SEQUELS = _words("refund return exchange")  # these have a status of their own
SUPPOSING = "if|unless|once|when|whether|until|as soon as|after|before|in case|only|you (?:said|say|mentioned)"
NEGATING = "not|never|no longer|no|out of|yet to|non|without"
MODALS = "can|cannot|could|will|won't|would|should|may|might|must"
# A modal that hedges nothing.
VOUCHING = (
    "(?:i|we) (?:can|could|must|would like to) (?:also |now )?(?:confirm|see|say|tell|report|share|inform|assure)"
    "(?! to )"
)
# What may stand between "is" or "not" and a status.
FILLERS = "been|be|being|yet|currently|now|still|already|actually|successfully|have|in|on|an?|any|marked|as"
# What a heading may have beside its status. "To be shipped" has more, and claims none.
AROUND_A_STATUS = _words("""
    the your these following here that which is are has have been not yet already currently status orders items
""")
QUALIFYING = "in|on|by|to|with|for|from|at|via|as"

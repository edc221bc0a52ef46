"""Twenty made-up contracts in five wordings and four kinds of file, and what each says.

Each names a customer besides the supplier, and holds other dates and sums. Four state no total, and ten no order.
"""

import json
import random
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

from inkover_agents import yaml_io
from tests.sources import files

DEFINITION = yaml_io.load_file(Path(__file__).parent / "read-contracts.yaml")

NAMES = "Alder Brightwater Calloway Dunmore Eskdale Fenwick Gallagher Halvorsen Ibarra Juniper Kestrel Lindqvist Müller"
NAMES += " Northgate Okafor Pemberton Quarry Rosewood Sandoval Thistle"
TRADES = ["Timber", "Logistics", "Catering", "Software", "Packaging", "Engineering", "Textiles"]
FORMS = ["Ltd", "GmbH", "LLC", "Inc", "AB", "& Sons"]
CUSTOMERS = ["Harbor Foods plc", "Meridian Hotels Ltd", "Oakfield School Trust"]
DATES = [
    "{day} {0:%B %Y}",
    "{0:%B} {day}, {0:%Y}",
    "{0:%Y-%m-%d}",
    "{0:%d.%m.%Y}",
    "{day} {0:%b %Y}",
    "{0:%B} {day} {0:%Y}",
]
SUMS = ["EUR {:,}", "${:,}.00", "£{:,}", "{} euros", "USD {:,}.00", "{:,} EUR", "CHF {}"]
# A title, and the sentences that state the party, the date, the amount and the order.
WORDINGS = [
    (
        "SUPPLY AGREEMENT",
        'This agreement is between {customer} (the "Customer") and {party} (the "Supplier").',
        "It was signed on {date}.",
        "The total contract value is {amount}, excluding tax.",
        "Every invoice must quote purchase order {order}.",
    ),
    (
        "Contract summary",
        "Customer: {customer}\nSupplier: {party}",
        "Date of signature: {date}",
        "Total value: {amount}",
        "Purchase order: {order}",
    ),
    (
        "MASTER SERVICES AGREEMENT",
        "{party}, a company with its office at 14 Mill Lane, agrees to provide the services below to {customer}.",
        "The parties have executed this agreement as of {date}.",
        "In consideration of the services, the client shall pay a fixed fee of {amount} in all.",
        "The client's order reference is {order}.",
    ),
    (
        "Letter of engagement",
        "On behalf of {customer}, I am pleased to appoint {party} as our supplier.",
        "We both signed these terms on {date}.",
        "We will pay you {amount} for the whole of the work.",
        "Our purchase order number is {order}.",
    ),
    (
        "Terms of sale",
        "The seller, {party}, sells the goods in the schedule to the buyer, {customer}.",
        "Signed and dated {date} by both parties.",
        "The price for all of the goods comes to {amount}.",
        "The buyer has raised PO {order} for this sale.",
    ),
]
CLAUSES = [
    "Term. The work ends on 31 December 2029, unless either side gives ninety days' written notice before then.",
    "Late payment. Overdue invoices bear interest at 4% a year, and a reminder costs EUR 40.",
    "Liability. Neither side is liable for indirect loss. Insurance cover of at least EUR 2,000,000 must be kept.",
    "Confidentiality. Each side keeps what it learns of the other's business secret, and uses it for this work alone.",
    "Delivery. Goods travel at the sender's risk until they are unloaded. Defects must be reported within ten days.",
    "Changes. A change to these terms counts only if it is in writing. The rate card of 1 March 2019 has lapsed.",
    "Disputes. The parties will first try to settle any dispute by talking. English law governs these terms.",
    "Subcontracting. No work may be passed to anyone else without consent, which must be given in writing.",
    "Records. Both sides keep their books for six years, and let an auditor see them on two weeks' notice.",
    "Force majeure. Nobody is at fault for a delay that fire, flood, strike or war has caused, while that cause lasts.",
]


@dataclass
class Contract:
    name: str
    pages: list
    values: dict  # None where it does not say.
    quotes: dict

    def file(self):
        kind, paragraphs = self.name.rpartition(".")[2], "\n".join(self.pages).split("\n")
        makers = {"pdf": lambda _: files.pdf(self.pages), "docx": files.docx, "html": files.html, "txt": "\n".join}
        return files.named(self.name, makers[kind](paragraphs))


def make(seed=0):
    chance = random.Random(seed)
    return [_contract(number, name, chance) for number, name in enumerate(chance.sample(NAMES.split(), 20))]


def _contract(number, name, chance):
    day = date(2024, 1, 1) + timedelta(chance.randrange(900))
    values = {
        "party": f"{name} {chance.choice(TRADES)} {chance.choice(FORMS)}",
        "date": str(day),
        "amount": None if number % 6 == 1 else chance.randrange(30, 4000) * 50,
        "order": f"{chance.choice('KMRT')}-{chance.randrange(10_000, 99_999)}" if number % 2 else None,
    }
    spelled = values | {
        "date": DATES[number % 6].format(day, day=day.day),
        "amount": SUMS[number % 7].format(values["amount"] or 0),
        "customer": chance.choice(CUSTOMERS),
    }
    title, *sentences = WORDINGS[number % 5]
    quotes = {field: text.format(**spelled) for field, text in zip(values, sentences, strict=True) if values[field]}
    clauses = chance.sample(CLAUSES, 4 + number % 7)
    first, second = [title, quotes["party"], *clauses[:3]], clauses[3:]
    for field in ("amount", "order"):
        second.insert(chance.randrange(len(second) + 1), quotes.get(field, ""))
    (first if number % 3 else second).append(quotes["date"])
    pages = ["\n\n".join(filter(None, page)) for page in (first, second)]
    kind = ["pdf", "docx", "pdf", "html", "pdf", "txt", "pdf"][number % 7]
    return Contract(f"contract-{number + 1:02}.{kind}", pages, values, quotes)


def reader(contracts, **answers):
    """A scripted model that reads them right. `answers` are functions that take the place of a call, or return None."""
    asks = {
        ask if isinstance(ask, str) else ask["ask"]: name for name, ask in DEFINITION["workflow"][0]["fields"].items()
    }

    def reply(request):
        asked = next(m["content"] for m in reversed(request.messages) if m["content"].startswith("Text:"))
        text, _, wanted = asked.rpartition("\n\nWanted: ")
        [call], field = json.loads(request.messages[2]["content"]), asks[wanted.split("\n")[0]]
        text = " ".join(text.split())
        known = [(one, " ".join(one.quotes[field].split())) for one in contracts if field in one.quotes]
        contract, quote = next(((one, quote) for one, quote in known if quote in text), (None, None))
        if call in answers and (other := answers[call](contract, field, text)) is not None:
            return other
        return {call: {"quote": quote, "value": contract and str(contract.values[field]), "correct": True}[call]}

    return reply

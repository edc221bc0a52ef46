from benchmarks.catalog.models import Ours, OursSaving
from inkover import api

FIELDS = ["name", "price", "stock"]

# Changing, so that each round's values queue over the answers of the rounds before it.
api.register(Ours, name="set-based", writable=[*FIELDS, "description"], changing=FIELDS)
api.register(OursSaving, name="save", writable=[*FIELDS, "description"], changing=FIELDS)

from inkover import api
from tests.quirks import models

BOTH = {"allow_create": True, "allow_delete": True}

api.register(models.Custom, name="customs", writable=["price", "data"], **BOTH)
api.register(models.Address, name="addresses", writable=["street", "main"], hidden=["salary"])
api.register(models.Depot, name="depots", writable=["code"], **BOTH)
api.register(models.Order, name="orders", **BOTH)
api.register(models.Line, name="lines", writable=["order", "amount"], **BOTH)

from inkover import api
from tests.shop import models

BOTH = {"allow_create": True, "allow_delete": True}
GOODS = {
    "writable": ["name", "sku", "price", "stock", "status", "category", "tags"],
    "hidden": ["cost"],
    "changing": ["stock"],
    **BOTH,
}
TYPES = "text integer positive real decimal boolean date time moment duration token data blob address email url"

api.register(models.Product, name="products", **GOODS)
api.register(models.Gadget, name="gadgets", **GOODS)
api.register(models.LiveProduct, name="live-products", writable=["price", "status"], hidden=["cost"])
api.register(models.Category, name="categories", writable=["name", "parent"], **BOTH)
api.register(models.Tag, name="tags", writable=["name"], **BOTH)
api.register(models.Review, name="reviews", writable=["product", "text"], **BOTH)
api.register(
    models.Article, name="articles", writable=["title", "code", "price", "quantity"], hidden=["secret"], **BOTH
)
api.register(models.Everything, name="everything", writable=TYPES.split(), **BOTH)
api.register(models.Country, name="countries", writable=["name", "neighbours"], **BOTH)
api.register(models.Rate, name="rates", writable=["percent"], **BOTH)
api.register(models.Place, name="places", writable=["name"], **BOTH)
api.register(models.Restaurant, name="restaurants", writable=["name", "stars"], **BOTH)
api.register(models.Seat, name="seats", writable=["label", "row", "number", "low", "high", "best"], **BOTH)
api.register(models.Account, name="accounts", writable=["name", "parent"], organization_field="organization", **BOTH)
api.register(models.Team, name="teams", writable=["name"], **BOTH)
api.register(models.Board, name="boards", allow_delete=True)

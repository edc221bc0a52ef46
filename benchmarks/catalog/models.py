import reversion
from django.conf import settings
from django.core.validators import MinValueValidator
from django.db import models
from simple_history.models import HistoricalRecords


class Item(models.Model):
    name = models.CharField(max_length=100)
    price = models.DecimalField(max_digits=10, decimal_places=2, validators=[MinValueValidator(0)])
    stock = models.IntegerField()
    description = models.TextField(default="A line of text that no run changes.")
    updated = models.DateTimeField(auto_now=True)

    class Meta:
        abstract = True


class Ours(Item):
    history = HistoricalRecords()


class WithHistory(Item):
    history = HistoricalRecords()


class OursSaving(Item):
    history = HistoricalRecords()

    def save(self, **kwargs):
        self.name = self.name.strip()
        super().save(**kwargs)


class Looped(Item):
    history = HistoricalRecords()

    def save(self, **kwargs):
        self.name = self.name.strip()
        super().save(**kwargs)


@reversion.register
class Reverted(Item):
    pass


if settings.POSTGRES:
    import pghistory

    @pghistory.track()
    class Triggered(Item):
        pass

"""Models whose own code or fields reach further than their row."""

import json
from decimal import Decimal

from django.contrib.contenttypes.fields import GenericForeignKey
from django.contrib.contenttypes.models import ContentType
from django.core.exceptions import ValidationError
from django.db import models
from django.db.models.signals import post_save
from django.dispatch import receiver
from simple_history.models import HistoricalRecords


class Cents(models.IntegerField):
    def from_db_value(self, value, *args):
        return None if value is None else Decimal(value) / 100

    def to_python(self, value):
        return None if value is None else Decimal(value)

    def get_prep_value(self, value):
        return None if value is None else int(Decimal(value) * 100)


class JsonInText(models.TextField):
    """It has no to_python, so even `loaddata` cannot read it."""

    def from_db_value(self, value, *args):
        return None if value is None else json.loads(value)

    def get_prep_value(self, value):
        return None if value is None else json.dumps(value)


class Custom(models.Model):
    price = Cents(null=True, blank=True)
    data = JsonInText(null=True, blank=True)


class Address(models.Model):
    street = models.CharField(max_length=50, blank=True)
    email = models.CharField(max_length=50, blank=True)
    main = models.BooleanField(default=False)
    salary = models.IntegerField(default=87654)

    def save(self, **kwargs):
        self.email = self.email.lower()
        if self.main:
            Address.objects.exclude(pk=self.pk).update(main=False)
        super().save(**kwargs)

    def clean(self):
        if self.street == "Gold":
            raise ValidationError(f"Too dear for a salary of {self.salary:,}.")


class Depot(models.Model):
    code = models.CharField(max_length=10, unique=True)


class Bin(models.Model):
    depot = models.ForeignKey(Depot, models.CASCADE, to_field="code", null=True, related_name="+")
    fallback = models.ForeignKey(Depot, models.SET_DEFAULT, default=900, null=True, related_name="+")
    unchecked = models.ForeignKey(Depot, models.DO_NOTHING, db_constraint=False, null=True, related_name="+")
    content_type = models.ForeignKey(ContentType, models.CASCADE, null=True)
    object_id = models.IntegerField(null=True)
    anything = GenericForeignKey()


class Order(models.Model):
    total = models.IntegerField(default=0)
    depots = models.ManyToManyField(Depot, blank=True)
    history = HistoricalRecords(m2m_fields=[depots])


class Line(models.Model):
    order = models.ForeignKey(Order, models.CASCADE)
    amount = models.IntegerField()


class Invoice(models.Model):
    order = models.ForeignKey(Order, models.CASCADE)


@receiver(post_save, sender=Line)
def add_up(instance, created, **kwargs):
    if created:
        Order.objects.filter(pk=instance.order_id).update(total=models.F("total") + instance.amount)


@receiver(post_save, sender=Order)
def bill(instance, created, **kwargs):
    if created:
        Invoice.objects.create(order=instance)

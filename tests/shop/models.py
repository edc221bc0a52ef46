"""A host project's models: one of each kind that Inkover has to cope with."""

import uuid

from django.contrib.contenttypes.fields import GenericForeignKey, GenericRelation
from django.contrib.contenttypes.models import ContentType
from django.core.exceptions import ValidationError
from django.core.validators import MinValueValidator
from django.db import models
from django.db.models.functions import Lower
from django.utils.text import slugify
from simple_history.models import HistoricalRecords


class Category(models.Model):
    name = models.CharField(max_length=50, unique=True)
    parent = models.ForeignKey("self", models.CASCADE, null=True, blank=True, related_name="children")

    class Meta:
        verbose_name_plural = "categories"

    def __str__(self):
        return self.name


class Tag(models.Model):
    name = models.CharField(max_length=50)

    def __str__(self):
        return self.name


class Note(models.Model):
    content_type = models.ForeignKey(ContentType, models.CASCADE)
    object_id = models.CharField(max_length=40)
    subject = GenericForeignKey()
    text = models.TextField()


class Goods(models.Model):
    name = models.CharField(max_length=50)
    sku = models.CharField(max_length=20, unique=True, null=True, blank=True)
    price = models.DecimalField(max_digits=8, decimal_places=2, default=0, validators=[MinValueValidator(0)])
    stock = models.IntegerField(default=0)
    status = models.CharField(max_length=10, default="draft", choices=[("draft", "Draft"), ("live", "Live")])
    cost = models.CharField(max_length=30, blank=True)
    category = models.ForeignKey(Category, models.SET_NULL, null=True, blank=True)
    tags = models.ManyToManyField(Tag, blank=True)
    created = models.DateTimeField(auto_now_add=True)
    updated = models.DateTimeField(auto_now=True)
    history = HistoricalRecords(inherit=True)

    class Meta:
        abstract = True

    def __str__(self):
        return self.name


class Product(Goods):
    """No code of its own, so it takes the set-based path."""

    notes = GenericRelation(Note)


class Gadget(Goods):
    """The same fields, on the save() path."""

    def save(self, **kwargs):
        super().save(**kwargs)


class LiveProducts(models.Manager):
    def get_queryset(self):
        return super().get_queryset().filter(status="live")


class LiveProduct(Product):
    objects = LiveProducts()

    class Meta:
        proxy = True


class Review(models.Model):
    product = models.ForeignKey(Product, models.CASCADE, related_name="reviews")
    text = models.TextField()


class OrderLine(models.Model):
    product = models.ForeignKey(Product, models.PROTECT)


class Article(models.Model):
    """Its own code changes and refuses values."""

    title = models.CharField(max_length=50)
    slug = models.CharField(max_length=50, blank=True)
    code = models.CharField(max_length=20, blank=True)
    price = models.IntegerField(default=0)
    quantity = models.IntegerField(default=1)
    total = models.IntegerField(default=0)
    secret = models.CharField(max_length=30, blank=True)
    history = HistoricalRecords()

    def save(self, **kwargs):
        if self.title == "explode":
            raise RuntimeError("The title exploded.")
        self.slug, self.code, self.total = slugify(self.title), self.code.upper(), self.price * self.quantity
        super().save(**kwargs)

    def clean(self):
        if self.title.startswith("?"):
            raise ValidationError(f"No questions, {self.secret}.")


class Everything(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    text = models.TextField(null=True, blank=True)
    integer = models.BigIntegerField(null=True, blank=True)
    positive = models.PositiveSmallIntegerField(null=True, blank=True)
    real = models.FloatField(null=True, blank=True)
    decimal = models.DecimalField(max_digits=24, decimal_places=8, null=True, blank=True)
    boolean = models.BooleanField(null=True, blank=True)
    date = models.DateField(null=True, blank=True)
    time = models.TimeField(null=True, blank=True)
    moment = models.DateTimeField(null=True, blank=True)
    duration = models.DurationField(null=True, blank=True)
    token = models.UUIDField(null=True, blank=True)
    data = models.JSONField(null=True, blank=True)
    blob = models.BinaryField(null=True, blank=True)
    address = models.GenericIPAddressField(null=True, blank=True)
    email = models.EmailField(null=True, blank=True)
    url = models.URLField(null=True, blank=True)
    file = models.FileField(blank=True)
    double = models.GeneratedField(
        expression=models.F("positive") * 2, output_field=models.IntegerField(null=True), db_persist=True
    )


class Country(models.Model):
    code = models.CharField(max_length=12, primary_key=True)
    name = models.CharField(max_length=50)
    neighbours = models.ManyToManyField("self", blank=True)


class Rate(models.Model):
    pk = models.CompositePrimaryKey("country", "day")
    country = models.ForeignKey(Country, models.CASCADE)
    day = models.DateField()
    percent = models.IntegerField(default=0)


class Place(models.Model):
    name = models.CharField(max_length=50)


class Restaurant(Place):
    stars = models.IntegerField(default=0)


class Seat(models.Model):
    """One of each kind of constraint."""

    label = models.CharField(max_length=20)
    row = models.IntegerField()
    number = models.IntegerField()
    low = models.IntegerField(default=0)
    high = models.IntegerField(default=100)
    best = models.BooleanField(default=False)

    class Meta:
        unique_together = [("row", "number")]
        constraints = [
            models.UniqueConstraint(Lower("label"), name="seat_label"),
            models.UniqueConstraint(fields=["row"], condition=models.Q(best=True), name="seat_one_best"),
            models.CheckConstraint(condition=models.Q(low__lte=models.F("high")), name="seat_low_high"),
        ]


class Account(models.Model):
    """Each record says which organization it belongs to."""

    organization = models.ForeignKey("inkover_staging.Organization", models.CASCADE)
    name = models.CharField(max_length=50)
    parent = models.ForeignKey("self", models.CASCADE, null=True, blank=True)


class Team(models.Model):
    """Creating one makes a board."""

    name = models.CharField(max_length=50)

    def save(self, **kwargs):
        new = self._state.adding
        super().save(**kwargs)
        if new:
            Board.objects.create(team=self)


class Board(models.Model):
    """Deleting one only marks it."""

    team = models.ForeignKey(Team, models.CASCADE)
    archived = models.BooleanField(default=False)

    def delete(self, *args, **kwargs):
        self.archived = True
        self.save()

from django.contrib import admin

from inkover_approvals.admin import ReviewMixin
from tests.shop import models

admin.site.register([models.Product, models.Gadget, models.Article, models.Category, models.Tag])


@admin.register(models.LiveProduct)
class LiveProductAdmin(ReviewMixin, admin.ModelAdmin):
    exclude = ["cost"]

from django.contrib import admin

from tests.shop import models

admin.site.register([models.Product, models.Gadget, models.Article, models.Category, models.Tag])

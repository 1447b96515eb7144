"""A Django site on SQLite, asked for pages through its test client: django_shop.py [SECONDS_OF_CPU]

The view `orders` makes one query for each order that it lists.
"""

import sys
import time

import django
from django.conf import settings
from django.db import connection, models
from django.http import JsonResponse
from django.shortcuts import render
from django.test import Client
from django.urls import path

PAGE = """<table>{% for order, customer in rows %}
<tr><td>{{ order.pk }}<td>{{ customer|title }}<td>{{ order.total|floatformat:2 }}<td>{{ order.placed|date }}
{% endfor %}</table>"""

settings.configure(
    ALLOWED_HOSTS=["testserver"],
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}},
    MIDDLEWARE=[
        "django.middleware.security.SecurityMiddleware",
        "django.middleware.gzip.GZipMiddleware",
        "django.middleware.http.ConditionalGetMiddleware",
        "django.middleware.common.CommonMiddleware",
    ],
    ROOT_URLCONF=__name__,
    SECRET_KEY="for the benchmark",
    TEMPLATES=[
        {
            "BACKEND": "django.template.backends.django.DjangoTemplates",
            "OPTIONS": {"loaders": [("django.template.loaders.locmem.Loader", {"orders.html": PAGE})]},
        }
    ],
)
django.setup()


class Customer(models.Model):
    name = models.CharField(max_length=50)

    class Meta:
        app_label = "shop"


class Order(models.Model):
    customer = models.ForeignKey(Customer, models.CASCADE)
    total = models.DecimalField(max_digits=8, decimal_places=2)
    placed = models.DateTimeField(auto_now_add=True)

    class Meta:
        app_label = "shop"


def orders(request):
    rows = []
    for order in Order.objects.order_by("-pk")[:50]:
        rows.append((order, order.customer.name))
    return render(request, "orders.html", {"rows": rows})


def revenue(request):
    totals = Order.objects.values("customer__name").annotate(spent=models.Sum("total")).order_by("-spent")
    return JsonResponse({"customers": list(totals)})


urlpatterns = [path("orders", orders), path("revenue", revenue)]


def fill_database():
    with connection.schema_editor() as editor:
        editor.create_model(Customer)
        editor.create_model(Order)
    customers = Customer.objects.bulk_create(Customer(name=f"customer {i}") for i in range(200))
    Order.objects.bulk_create(Order(customer=customers[i * 7 % 200], total=i % 997 / 4) for i in range(5000))


def main(seconds):
    fill_database()
    client = Client(headers={"accept-encoding": "gzip"})
    end = time.process_time() + seconds
    while time.process_time() < end:
        for url in ("/orders", "/revenue"):
            assert client.get(url).status_code == 200


main(float(sys.argv[1]) if sys.argv[1:] else 3)

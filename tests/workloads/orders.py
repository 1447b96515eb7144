"""A Django site in one file, whose view makes a query for each order. It calls itself, without a socket."""

import sys

import django
from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.db import connection, models
from django.http import JsonResponse
from django.urls import path

settings.configure(
    ROOT_URLCONF=__name__,
    ALLOWED_HOSTS=["shop"],
    MIDDLEWARE=[f"{__name__}.timing", "django.middleware.common.CommonMiddleware", f"{__name__}.tenant"],
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}},
)
django.setup()


class Customer(models.Model):
    name = models.TextField()

    class Meta:
        app_label = "shop"


class Order(models.Model):
    customer = models.ForeignKey(Customer, models.CASCADE)

    class Meta:
        app_label = "shop"


def timing(get_response):
    return lambda request: get_response(request)


def tenant(get_response):
    return lambda request: get_response(request)


def order_list(request):
    rows = []
    for order in Order.objects.all():
        name = order.customer.name  # a query for each order
        rows.append({"id": order.id, "customer": name})
    return JsonResponse({"orders": rows})


urlpatterns = [path("orders", order_list)]


def main(requests):
    with connection.schema_editor() as editor:
        editor.create_model(Customer)
        editor.create_model(Order)
    for number in range(100):
        Order.objects.create(customer=Customer.objects.create(name=f"customer {number}"))
    application = get_wsgi_application()
    request = {"REQUEST_METHOD": "GET", "PATH_INFO": "/orders", "HTTP_HOST": "shop", "wsgi.input": sys.stdin.buffer}
    for _ in range(requests):
        assert application(dict(request), lambda *_: None).status_code == 200


main(int(sys.argv[1]))

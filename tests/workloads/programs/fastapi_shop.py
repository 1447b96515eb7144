"""A FastAPI service, called by httpx in the same process: fastapi_shop.py [SECONDS_OF_CPU]

The handler `login` blocks the event loop, first asleep and then in a key derivation.
"""

import asyncio
import hashlib
import sys
import time
import uuid
from datetime import datetime, timezone
from typing import Annotated

import httpx
from fastapi import FastAPI, Query
from fastapi.middleware.gzip import GZipMiddleware
from pydantic import BaseModel, Field

CLIENTS = 4

app = FastAPI()
app.add_middleware(GZipMiddleware)


class Item(BaseModel):
    sku: str = Field(pattern=r"^[A-Z]{3}-\d+$")
    quantity: int = Field(gt=0)
    price: float


class Order(BaseModel):
    id: uuid.UUID = Field(default_factory=uuid.uuid4)
    placed: datetime = Field(default_factory=lambda: datetime.now(timezone.utc))
    items: list[Item]


class Credentials(BaseModel):
    user: str
    password: str


recent = []


@app.post("/orders")
async def place_order(order: Order) -> Order:
    recent[:] = [order, *recent[:49]]
    return order


@app.get("/orders")
def list_orders(limit: Annotated[int, Query(le=50)]) -> list[Order]:
    """FastAPI runs a plain function in its thread pool."""
    return recent[:limit]


def fetch_salt(user):
    """Stands for a query through a synchronous driver."""
    time.sleep(0.02)
    return user.encode()


@app.post("/login")
async def login(credentials: Credentials):
    salt = fetch_salt(credentials.user)
    return {"token": hashlib.pbkdf2_hmac("sha256", credentials.password.encode(), salt, 10_000).hex()}


async def shop(client, end):
    items = [{"sku": f"ABC-{i}", "quantity": i + 1, "price": i / 4} for i in range(20)]
    while time.process_time() < end:
        (await client.post("/login", json={"user": "ada", "password": "lovelace"})).raise_for_status()
        for _ in range(10):
            (await client.post("/orders", json={"items": items})).raise_for_status()
            assert (await client.get("/orders", params={"limit": 20})).raise_for_status().json()


async def main(seconds):
    async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://localhost") as client:
        end = time.process_time() + seconds
        await asyncio.gather(*(shop(client, end) for _ in range(CLIENTS)))


asyncio.run(main(float(sys.argv[1]) if sys.argv[1:] else 3))

"""A service that has Pyroscope's SDK: shop.py URL TOKEN. It works until its input is closed."""

import select
import sys

import pyroscope


def spin() -> None:
    for _ in range(200_000):
        pass


pyroscope.configure(
    application_name="python.shop",
    server_address=sys.argv[1],
    basic_auth_username="sdk",
    basic_auth_password=sys.argv[2],
)
with pyroscope.tag_wrapper({"route": "cart"}):
    while not select.select([sys.stdin], [], [], 0.01)[0]:
        spin()

"""Calls short functions in each way that the interpreter has, until it is killed."""


class Größe:
    def __init__(self, value):
        self._value = step(value)

    @property
    def value(self):
        return step(self._value)

    def __add__(self, other):
        return step(other)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        return True


def step(value):
    return value + 1


def produce():
    yield from (step(value) for value in range(3))


class Pause:
    def __await__(self):
        yield step(0)


async def inner():
    await Pause()


async def outer():
    await inner()


def fail(depth):
    return fail(depth - 1) if depth else 1 // depth


def main():
    while True:
        size = Größe(1)
        step(size.value + (size + 2))
        sorted([step(value) for value in produce()], key=step)
        for _ in outer().__await__():
            step(*[1])
        with size:
            fail(2)


main()

"""Writes small pprof files with known values."""

import gzip

from support.fake_agent import message_classes


def pprof_of(stacks, types=("cpu/nanoseconds",), period_unit="", **fields):
    """`stacks` maps folded text to a value for each type. A frame may be "name@file"."""
    profile = message_classes("proto/pprof.proto")["pprof.Profile"](strings=[b""], **fields)

    def string(text):
        profile.strings.append(text.encode())
        return len(profile.strings) - 1

    if period_unit:
        profile.period_type.unit = string(period_unit)
    for kind in types:
        name, unit = kind.split("/")
        profile.sample_types.add(name=string(name), unit=string(unit))
    for stack, values in stacks.items():
        sample = profile.samples.add(values=values)
        for frame in reversed(stack.split(";")):
            name, _, file = (frame, "", "") if " @" in frame else frame.partition("@")
            number = len(profile.functions) + 1
            profile.functions.add(id=number, name=string(name), file=string(file) if file else 0)
            profile.locations.add(id=number, lines=[{"function_id": number}])
            sample.location_ids.append(number)
    return gzip.compress(profile.SerializeToString())

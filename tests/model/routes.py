"""One check for each route of the HTTP API. Each asks a random question."""

import csv
from collections import Counter
from dataclasses import replace

from model import views
from model.clients import Plugin, params_of, parse_time, selector, time_text
from model.examiner import unit_of
from model.report import all_near, holds, near, same
from model.truth import DAY, SECOND, SNAPSHOTS, UNITS, WINDOW, covers, functions, widen

MILLISECOND = 10**6


def scaled(values, factor):
    return {key: value * factor for key, value in values.items()}


def rate(kind, value, time):
    """In the `rate_unit` of an answer."""
    if kind in SNAPSHOTS:
        return value
    return value / (time * MILLISECOND if kind == "cpu" else time / SECOND)


def per_pod(reading):
    """Turns an amount into the rate of one pod."""
    if reading.question.type in SNAPSHOTS:
        return 1 / reading.pod_time
    return rate(reading.question.type, 1, reading.pod_time)


def question_for(exam, client, **options):
    """The plugin fails where it finds no samples, so it is asked only for some that exist."""
    while True:
        question = exam.question(**options)
        if not isinstance(client, Plugin):
            return question
        reading = exam.read(question)
        if reading.total > exam.slack(reading, 10**9 if question.type == "cpu" else 1):
            return question
        if exam.rng.random() < 0.02:
            return None


def check_range(question, answer):
    got = parse_time(answer["from"]), parse_time(answer["to"])
    same("range", widen(question.start, question.end), got)


def check_total(exam, reading, answer):
    unit = unit_of(answer)
    near("total", reading.total, answer["total"] * unit, exam.slack(reading, unit))


def check_pod_seconds(exam, reading, answer, where=""):
    slack = exam.seconds_slack(reading)
    near("pod_seconds", reading.pod_time / SECOND, answer.get("pod_seconds"), slack, where)


def check_stacks(exam, reading, stacks, unit=1, rounded_to=1):
    slacks = exam.slacks(reading, max(unit, rounded_to))
    all_near("value", reading.stacks, scaled(stacks, unit), slacks)


def check_functions(exam, reading, rows, unit):
    slacks = functions(exam.slacks(reading, unit))
    for measure, expected in functions(reading.stacks).items():
        got = {row["name"]: int(row[measure]) * unit for row in rows}
        all_near(measure, expected, got, slacks[measure])


def query(exam, client):
    if not (question := question_for(exam, client)):
        return
    form = exam.rng.choice(["top", "tree"] + ([] if isinstance(client, Plugin) else ["flamegraph"]))
    answer, reading = client.get("query", format=form, **params_of(question)), exam.read(question)
    check_range(question, answer)
    check_total(exam, reading, answer)
    if form == "top":
        check_functions(exam, reading, answer["functions"], unit_of(answer))
    else:
        check_stacks(exam, reading, views.JSON_VIEWS[form](answer), unit_of(answer))
    check_pod_seconds(exam, reading, answer)


def query_file(exam, api):
    question, form = exam.question(), exam.rng.choice([*views.FILES, "csv"])
    if question.type == "cpu" and exam.rng.random() < 0.3:
        question.matchers.append(("thread", exam.rng.choice(["=", "!="]), "io"))
    (file, summary), reading = api.file(format=form, **params_of(question)), exam.read(question)
    check_total(exam, reading, summary)
    if form == "csv":
        rows = list(csv.DictReader(file.decode().splitlines()))
        check_functions(exam, reading, rows, unit_of(summary))
    else:
        unit = 1 if form == "speedscope" else unit_of(summary)  # it has time in nanoseconds
        check_stacks(exam, reading, views.FILES[form](file), unit, unit_of(summary))


def check_diff(exam, answer, sides, normalize):
    """`sides` are the readings of the base and the new side."""
    values, slacks = [], []
    for name, reading in zip(("base", "new"), sides, strict=True):
        check_pod_seconds(exam, reading, answer[name], f"of {name}")
        # Each side is rounded in its own unit, which the answer does not name.
        slack = exam.slack(reading, exam.finest_unit(reading))
        if not reading.amount or (normalize == "share" and reading.total <= 2 * slack):
            if reading.amount:
                return
            factor = 0
        elif normalize == "pod":
            factor = per_pod(reading) * reading.divisor
            slack += reading.total * exam.seconds_slack(reading) * SECOND / reading.pod_time
        elif normalize == "share":
            factor, slack = 1 / reading.total, 4 * slack
        else:
            factor = 1 / unit_of(answer)
        values.append(functions(scaled(reading.stacks, factor)))
        slacks.append(slack * factor)
        got = answer["base_total" if name == "base" else "total"]
        near(f"total by {normalize}", reading.total * factor, got, slacks[-1], f"of {name}")

    base, new = values
    for measure, change in (("self", "change"), ("total", "total_change")):
        columns = {
            f"base_{measure}": base[measure],
            measure: new[measure],
            change: {
                n: new[measure][n] - base[measure][n] for n in {*base["total"], *new["total"]}
            },
        }
        for column, expected in columns.items():
            got = {row["name"]: row[column] for row in answer["functions"]}
            all_near(column, expected, got, sum(slacks) + 1e-9 * answer["total"])


def diff(exam, client):
    if not (new := question_for(exam, client)):
        return
    if not (base := question_for(exam, client, kind=new.type, filters=False)):
        return
    if isinstance(client, Plugin):
        new.filters = {}
    base.filters = new.filters
    normalize = exam.rng.choice(["pod", "pod", "total", "share"])
    answer = client.get("diff", normalize=normalize, **params_of(new), **params_of(base, "base_"))
    check_diff(exam, answer, [exam.read(base), exam.read(new)], normalize)


def diff_of_revisions(exam, api):
    """Revision 2 is the current one wherever it ran last. The collector picks the ranges."""
    second = [p for p in exam.profiles if p.labels.get("revision") == "2"]
    if not second:
        return
    sample, scenario = exam.rng.choice(second), exam.scenario
    question = replace(exam.question(kind=sample.type), start=scenario.start - WINDOW)
    question.end = scenario.end + 2 * WINDOW
    question.matchers = [(name, "=", sample.labels[name]) for name in ("namespace", "service")]
    last = Counter()
    for profile, _, end in covers([p for p in exam.profiles if p.type == sample.type]):
        if question.selects(profile):
            last[profile.labels["revision"]] = max(last[profile.labels["revision"]], end)
    others = [p for p in exam.profiles if question.selects(p) and p.labels["revision"] == "1"]
    if not last["1"] or max(p.end or p.start for p in others) + WINDOW > last["2"]:
        return

    answer, sides = api.get("diff", previous="true", **params_of(question)), []
    for name, revision in (("base", "1"), ("new", "2")):
        start, end = (parse_time(answer[name][edge]) for edge in ("from", "to"))
        holds("a revision's end", end >= last[revision], time_text(last[revision]), time_text(end))
        matchers = [*question.matchers, ("revision", "=", revision)]
        sides.append(exam.read(replace(question, matchers=matchers, start=start, end=end)))
    check_diff(exam, answer, sides, "pod")


def keyed(items, groups, label):
    """An answer's lines or rows, keyed as the model's are."""
    found = {(item.get("namespace"), item.get("value") or ""): item for item in items}
    holds("groups", len(found) == len(items), "each once", [item["value"] for item in items])
    if label != "thread":
        holds("groups", found.keys() <= groups.keys(), sorted(groups), list(found))
    return found


def check_listed(groups, listed, limit, value, slack):
    """All groups are listed, or the heaviest."""
    same("number of groups", min(limit or len(groups), len(groups)), len(listed))
    left = [value(reading) for key, reading in groups.items() if key not in listed]
    if left:
        lightest = min(value(groups[key]) for key in listed)
        holds("heaviest groups", max(left) <= lightest + 2 * slack, max(left), lightest)


def timeline(exam, client, function=None):
    rng = exam.rng
    if not (question := question_for(exam, client)):
        return
    label, limit = exam.group(question), rng.choice([0, 0, 0, 1, 2])
    params = {"group_by": label, "limit": limit if label != "thread" else 0}
    if rng.random() < 0.75 or isinstance(client, Plugin):
        params["step"] = f"{exam.step(question) // SECOND}s"
    else:
        params["points"] = rng.choice([3, 10, 50, 200])
    measure = rng.choice(["self", "total"])
    if function:
        if isinstance(client, Plugin):
            function = functions(exam.read(question).stacks)[measure].most_common(1)[0][0]
        params |= {"function": function, "measure": measure}
    answer = client.get("history" if function else "timeline", **params, **params_of(question))

    step, start, end = answer["step"] * SECOND, *widen(question.start, question.end)
    if "step" in params:
        same("step", params["step"], f"{answer['step']}s")
    else:
        question.start = start = start // step * step
        holds("points", end - start <= params["points"] * step, params["points"], answer["step"])
    check_range(question, answer)

    def amount(reading):
        return functions(reading.amounts)[measure][function] if function else reading.amount

    unit, whole = unit_of(answer), exam.read(question, step)
    steps, slack = whole.by_step(start, step), exam.slack(whole, unit)
    near("total", amount(whole) / whole.divisor, answer["total"] * unit, slack)

    def check_line(name, reading, line):
        near("a line's total", amount(reading) / whole.divisor, line["total"] * unit, slack, name)
        parts, times = reading.by_step(start, step), range(start, end, step)
        same("number of points", len(times), len(line["points"]))
        for index, (time, got) in enumerate(zip(times, line["points"], strict=True)):
            length, expected = min(step, end - time), None
            if index in parts:
                expected = rate(question.type, amount(parts[index]) / steps[index].divisor, length)
            if label == "thread":  # a thread is not profiled on its own, so it has no gaps
                expected, got = expected or 0, got or 0
            where = f"{index} {name}"
            near("point", expected, got, rate(question.type, slack, length), where)

    groups = whole.by_label(label) if label else whole.split(lambda _: (None, ""))
    lines = keyed(answer["lines"], groups, label) if whole.slices else {}
    if not whole.slices:
        same("points", set(), {p for line in answer["lines"] for p in line["points"]} - {None})
    elif label == "thread":
        busy = {key for key, reading in groups.items() if amount(reading) > slack}
        holds("groups", busy <= lines.keys(), sorted(busy), list(lines))
    else:
        check_listed(groups, lines, limit, lambda each: amount(each) / whole.divisor, slack)
    for key, line in lines.items():
        check_line(f"of {key}", groups.get(key, replace(whole, slices=[])), line)
    rest = [each for key, reading in groups.items() if key not in lines for each in reading.slices]
    if rest and label != "thread":
        holds("other", answer["other"], "a line", None)
        check_line("of the others", replace(whole, slices=rest), answer["other"])


def history(exam, client):
    timeline(exam, client, exam.rng.choice(["main", "serve", "parse", "read", "walk"]))


def ranking(exam, client):
    if not (question := question_for(exam, client)):
        return
    label, limit = exam.group(question) or "service", exam.rng.choice([0, 0, 0, 2])
    answer = client.get("ranking", group_by=label, limit=limit, **params_of(question))
    unit, whole = unit_of(answer), exam.read(question)
    start, end = widen(question.start, question.end)
    check_range(question, answer)
    check_total(exam, whole, answer)

    groups, slack = whole.by_label(label), exam.slack(whole, unit)
    rows = keyed(answer["rows"], groups, label)
    if label != "thread":
        same("count", len(groups), answer["count"])
        same("number of rows", min(limit or len(groups), len(groups)), len(rows))
        if question.type not in SNAPSHOTS:
            check_listed(groups, rows, limit, lambda each: each.total, slack)
    for key, row in rows.items():
        reading, where = groups.get(key, replace(whole, slices=[])), f"of {key}"
        near("a row's total", reading.total, row["total"] * unit, slack, where)
        expected, allowed = (rate(question.type, v, end - start) for v in (reading.total, slack))
        near("rate", expected, row.get("rate"), allowed, where)
        if whole.total > 2 * slack:
            near(
                "share", reading.amount / whole.amount, row["share"], 4 * slack / whole.total, where
            )
        if question.type == "cpu":
            near("core_hours", reading.total / 3600e9, row["core_hours"], slack / 3600e9, where)
        if label != "thread":
            check_pod_seconds(exam, reading, row, where)
            expected = reading.amount * per_pod(reading)
            allowed = slack * reading.divisor * per_pod(reading)
            allowed += expected * exam.seconds_slack(reading) * SECOND / reading.pod_time
            near("rate_per_pod", expected, row.get("rate_per_pod"), allowed, where)
            if question.type not in SNAPSHOTS:
                check_average(reading, row, slack, end - start, where)


def check_average(reading, row, slack, length, where):
    """It is over the time that any pod was profiled, with each stretch widened to whole steps."""
    covered, stretches, reached = 0, 0, -1
    for start, end in sorted((each.start, each.end) for each in reading.slices):
        stretches += start > reached
        covered, reached = covered + max(end - max(start, reached), 0), max(reached, end)
    longest_step = max(10 * SECOND, length / 60)
    widened = min(covered + 2 * stretches * longest_step, length)
    kind = reading.question.type
    least = max(rate(kind, reading.total - slack, widened), row["rate_per_pod"])
    most = max(rate(kind, reading.total + slack, covered), row["rate_per_pod"])
    average = row["average"]
    holds("average", least * 0.999 <= average <= most * 1.001, (least, most, where), average)


def profiles(exam, api):
    """A profile with samples that starts in the range is listed whole. One outside it is not."""
    question = exam.question(filters=False)
    if not question.lists_sources:
        question.matchers = [each for each in question.matchers if each[0] != "source"]
        sources = sorted({p.labels["source"] for p in exam.profiles if p.type == question.type})
        question.matchers.append(("source", "=", exam.rng.choice(sources)))
    answer = api.get("profiles", limit=0, **params_of(question))
    start, end = widen(question.start, question.end)

    # Two runs of an agent may share a window.
    known, due = {}, set()
    selected = [p for p in exam.profiles if p.type == question.type and question.selects(p)]
    for profile, since, until in covers(selected):
        if since < end and until > start:
            known.setdefault((profile.series, since), []).append(profile)
            due |= {(profile.series, since)} if since >= start and profile.samples else set()
    listed = {}
    for row in answer["profiles"]:
        key = tuple(sorted(row["labels"].items())), parse_time(row["from"])
        holds("a listed profile", key in known, "one that was sent for this range", row)
        listed.setdefault(key, []).append(row)
    same("profiles that are missing", set(), due - listed.keys())

    for key, rows in listed.items():
        total = sum(sum(profile.samples.values()) for profile in known[key])
        unit = unit_of(answer)
        near("a profile's total", total, sum(row["total"] for row in rows) * unit, unit - 1, key)
        if known[key][0].end:
            near("a profile's end", known[key][0].end, parse_time(rows[0]["to"]), 1, key)
    if listed:
        key = exam.rng.choice(list(listed))
        ids = sorted({row["id"] for row in listed[key]})
        opened, expected = api.get("query", id=ids, type=question.type), Counter()
        for profile in known[key]:
            for (stack, _), value in profile.samples.items():
                expected[stack] += value
        got = scaled(views.from_flamegraph(opened), unit_of(opened))
        all_near("a profile opened by its id", expected, got, 0)


def bounds(exam, question, describe):
    """What a list of names must hold, and what it may: it can be coarser than the range."""
    start, end = widen(question.start, question.end)
    must, may = set(), set()
    for kind in UNITS:
        selected = [p for p in exam.profiles if p.type == kind and question.selects(p)]
        for profile, since, until in covers(selected):
            may |= describe(profile) if since < end + DAY and until > start - DAY else set()
            must |= describe(profile) if since < end and until > start else set()
    return must, may


def check_names(what, exam, question, describe, got):
    must, may = bounds(exam, question, describe)
    if what == "names":
        may.add("thread")  # the labels of samples are known for a whole service
    holds(what, must <= set(got) <= may, f"all of {sorted(must)}, only of {sorted(may)}", got)


def label_names(profile):
    return {*profile.labels} | {"thread" for _, thread in profile.samples if thread}


def labels(exam, api):
    question = exam.question(filters=False)
    params = params_of(question) | {"type": None}
    name = exam.rng.choice([None, "pod", "service", "revision", "source", "session"])
    answer = api.get("labels", name=name, **params)
    if name:
        values = answer["values"]
        check_names("values", exam, question, lambda p: {p.labels.get(name)} - {None}, values)
    else:
        check_names("names", exam, question, label_names, answer["names"])


def types(exam, api):
    def describe(profile):
        return {(profile.type, "snapshot" if profile.type in SNAPSHOTS else "sum")}

    question = exam.question(filters=False)
    answer = api.get("types", **params_of(question) | {"type": None})
    got = [(each["name"], each["kind"]) for each in answer["types"]]
    check_names("types", exam, question, describe, got)
    same("types listed", len(set(got)), len(got))


def default_type(exam, api):
    question = exam.question()
    route = exam.rng.choice(["query", "timeline", "ranking", "diff"])
    params = params_of(question) | {"type": None}
    if route == "diff":
        params["base_query"] = selector(exam.everything())
    answer = api.get(route, **params)
    must, _ = bounds(exam, question, lambda profile: {profile.type})
    if "cpu" in must:
        same("type", "cpu", answer["type"])
    if must:
        given = api.get(route, **params | {"type": answer["type"]})
        for member in sorted(given.keys() - {"warnings"}):
            same(f"{route}'s {member}", given[member], answer.get(member))


CHECKS = [
    *(query, query, query_file, diff, diff_of_revisions, timeline, timeline, history),
    *(ranking, profiles, labels, types, default_type),
]
PLUGIN_CHECKS = [query, diff, timeline, history, ranking]

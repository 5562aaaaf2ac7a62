"""A simulation of what the `math` preset would be billed, by the literal procedure and by ours.

    python -m tests.benchmarks.billing

The preset's team runs against a loopback server that bills by genai-prices and by the providers'
published cache rules, with none of the product's own pricing. Learning runs at full size. The test
set is a sample, run with the published bank and scaled up. docs/costs.md lists what is assumed.

A perfect cache, which no provider offers, holds all that it has seen and charges nothing to write.
"""

import os
import re
import tomllib
from collections import Counter, defaultdict
from datetime import UTC, datetime
from functools import cache
from importlib.resources import files
from itertools import accumulate, product
from pathlib import Path
from tempfile import TemporaryDirectory

from genai_prices.data_snapshot import get_snapshot

from tests.benchmarks import server
from tests.benchmarks.harness import measure, query, write_experiment
from tests.hosted import Hosted
from tests.scripted import default_script

PRESET = tomllib.loads((files("sat.presets") / "math.toml").read_text())
TEST_PROBLEMS, SEEDS = 15 + 30 + 30 + 33 + 114, len(PRESET["sweep"]["seed"])
SHOWN_TOKENS, SHORTEST_CACHED = 1000, 1024  # the first is what `plan` guesses
REASONING_TOKENS = 1500  # for each call to OpenAI, in the figures that count reasoning
HIT_RATES = (0.3, 0.64, 0.98)  # in batches: the ends and the middle of Anthropic's published range
# The chance that a turn is right, by problem. As in the paper, no pool solves a quarter.
CHANCES = [0, 0.95, 0.3, 0.95, 0, 0.95, 0.6, 0.95, 0, 0.95, 0.45, 0.8]
STOPPING = {
    "": {},
    ", stop_when_ahead = 3": {"stop_when_ahead": 3},
    ", both kinds of stopping": {"stop_when_ahead": 3, "skip_when_unanimous": True},
}
PROVIDERS = {model["model"]: model["provider"] for model in (*PRESET["team"], *PRESET["models"])}
PARTS = """select if(stage = 'deployment', method, stage) as part, member, count(*) as calls,
    sum(input_tokens - cached_tokens) as uncached, sum(cached_tokens) as cached,
    sum(output_tokens) as output, sum(cost_usd) as usd from calls group by all"""


def script(asked):
    """`<n>` stands for n tokens, which spares the benchmark from moving them about."""
    asked = server.Asked(asked.body)
    if asked.kind:
        return server.mutate(asked) if asked.kind == "mutations" else default_script(asked)
    number = int(re.search(r"What is (\d+)", asked.text)[1])
    right = asked.chance("right") < CHANCES[number % len(CHANCES)]
    answer = asked.truth + (0 if right else 1 + int(asked.chance("miss") * 4))
    return f"<{SHOWN_TOKENS}> {asked.key[:8]}\nAnswer: {answer}"


def tokens(text):
    return len(text) // 4 + SHOWN_TOKENS * text.count(f"<{SHOWN_TOKENS}>")


@cache
def rates(model, batched, tier):
    _, entry = get_snapshot().find_provider_model(model, None, PROVIDERS[model], None)
    context = {"processing": "batch"} if batched else tier and {"service_tier": tier}
    listed = entry.get_prices(datetime.now(UTC), context)
    names = ("input", "output", "cache_read", "cache_write", "cache_write_1h")
    found = {name: getattr(listed, f"{name}_mtok", None) or listed.input_mtok for name in names}
    return {name: float(getattr(rate, "base", rate)) / 1e6 for name, rate in found.items()}


def blocks(request):
    """The prompt in the pieces that a cached prefix may end with: its text, and any mark."""
    system = [{"content": request["system"]}] if "system" in request else []
    for message in *system, *request["messages"]:
        content = message["content"]
        for block in content if isinstance(content, list) else [{"text": content}]:
            yield block["text"], block.get("cache_control") or block.get("prompt_cache_breakpoint")


def breakpoints(provider, request, marks):
    """After which blocks a prefix is stored, and the name of the rate for storing it."""
    explicit = request.get("prompt_cache_options", {}).get("mode") == "explicit"
    automatic = "cache_control" in request if provider == "anthropic" else not explicit
    ends = {at for at, mark in enumerate(marks) if mark} | (
        {len(marks) - 1} if automatic else set()
    )
    lasting = any(mark.get("ttl") == "1h" for mark in marks if mark)
    return sorted(ends), "cache_write_1h" if lasting else "cache_write"


class Bill:
    def __init__(self):
        self.usd, self.stored, self.calls = Counter(), set(), 0
        self.seen = set()  # every prefix, whether or not it was marked
        self.waves = 0  # the most batches that one model was sent
        self.parts = []  # by the run's own ledger, at the middle hit rate

    def __call__(self, _, request, asked, text, batched):
        provider = PROVIDERS[asked.model]
        rate = rates(asked.model, batched, request.get("service_tier"))
        contents, marks = zip(*blocks(request), strict=True)
        lengths = list(accumulate(map(tokens, contents)))
        prefixes = list(accumulate(contents, lambda *pair: hash(pair), initial=asked.model))[1:]
        marks, writing = breakpoints(provider, request, marks)
        marks = [at for at in marks if lengths[at] >= SHORTEST_CACHED]
        reach = max(marks, default=-1)
        read = max(
            (lengths[at] for at in range(reach + 1) if prefixes[at] in self.stored), default=0
        )
        self.stored.update(prefixes[at] for at in marks)
        marked, output = lengths[reach] if marks else 0, tokens(text)
        rest = (lengths[-1] - marked) * rate["input"] + output * rate["output"]
        hit = read * rate["cache_read"] + (marked - read) * rate[writing]
        for chance in *HIT_RATES, 1:
            miss = 1 - chance if batched else 0
            self.usd[chance] += rest + (1 - miss) * hit + miss * marked * rate[writing]
        self.usd["no cache"] += lengths[-1] * rate["input"] + output * rate["output"]
        seen = max((n for n, p in zip(lengths, prefixes, strict=True) if p in self.seen), default=0)
        self.seen.update(prefixes)
        self.usd["perfect cache"] += (
            seen * rate["cache_read"]
            + (lengths[-1] - seen) * rate["input"]
            + output * rate["output"]
        )
        self.usd["output"] += output * rate["output"]
        self.usd["reasoning"] += REASONING_TOKENS * rate["output"] * (provider == "openai")
        self.calls += 1
        read = round(read * HIT_RATES[1]) if batched else read
        return lengths[-1] - marked, read, marked - read, output


class BillAsBatched(Bill):
    """For `learn.batch`, whose hundreds of waves are slow: direct calls are billed as batched.

    Anthropic's are first given the cache breakpoints that they would have in a batch.
    """

    def __call__(self, provider, request, asked, text, batched):
        if PROVIDERS[asked.model] == "anthropic":
            request = {key: value for key, value in request.items() if key != "cache_control"}
            for mark in filter(None, (mark for _, mark in blocks(request))):
                mark["ttl"] = "1h"
        batched = PROVIDERS[asked.model] != "openrouter"
        return super().__call__(provider, request, asked, text, batched)


def sent_by(model, *, batch, flex):
    if flex and model["provider"] == "openai":
        return {"flex": True}
    return {"batch": batch and model["provider"] != "openrouter"}


def billed(problems, *, batch=False, flex=False, bill=Bill, **settings):
    with TemporaryDirectory() as folder, Hosted() as hosted:
        hosted.script, hosted.meter = script, bill()
        for table in "team", "models":
            settings[table] = [
                model | {"base_url": f"{hosted.origin}/v1"} | sent_by(model, batch=batch, flex=flex)
                for model in PRESET[table]
            ]
        write_experiment(Path(folder), "", problems, lead=PRESET["lead"], **settings)
        measure(Path(folder), "run", "experiment.toml")
        hosted.meter.parts = query(Path(folder), PARTS)
        hosted.meter.waves = max(
            Counter(job.model for job in hosted.jobs.values()).values(), default=0
        )
        return hosted.meter


def learning(selection, openings, *, flex=False, bill=Bill):
    learn = PRESET["learn"] | {"benchmark": "sums", "selection": selection}
    benchmarks = [{"name": "sums", "path": "sums.jsonl", "limit": 1}]
    evaluate = {"methods": [], "openings": openings}
    return billed(16, flex=flex, bill=bill, learn=learn, benchmarks=benchmarks, evaluate=evaluate)


def testing(*, batch, flex=False, **evaluate):
    evaluate |= {"methods": PRESET["evaluate"]["methods"], "bank": "math"}
    panel = PRESET["demonstrability"]
    return billed(len(CHANCES), batch=batch, flex=flex, evaluate=evaluate, demonstrability=panel)


def total(learned, tested, *columns, learnings=SEEDS):
    scale = TEST_PROBLEMS / len(CHANCES)
    return sum(learned.usd[each] * learnings + tested.usd[each] * scale * SEEDS for each in columns)


def print_parts(learned, tested):
    """In calls, tokens and dollars, for all three seeds."""
    scale = TEST_PROBLEMS / len(CHANCES)
    for key in "part", "member":
        sums = defaultdict(Counter)
        for bill, times in (learned, SEEDS), (tested, SEEDS * scale):
            for row in bill.parts:
                sums[row[key]].update({name: row[name] * times for name in list(row)[2:]})
        for name, amounts in sorted(sums.items(), key=lambda each: -each[1]["usd"]):
            print(f"  {name:17}", *(f"{n:>12,.0f} {unit}" for unit, n in amounts.items()))
        print()


if __name__ == "__main__":
    os.environ |= dict.fromkeys(["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "OPENROUTER_API_KEY"], "x")
    exhaustive, fresh = learning("exhaustive", "fresh"), testing(batch=False, openings="fresh")
    lazy, flexed = learning("lazy", "shared"), learning("lazy", "shared", flex=True)
    batched = learning("lazy", "shared", bill=BillAsBatched)
    ours = {"direct": (lazy, testing(batch=False))}
    for rule, evaluate in STOPPING.items():
        in_batches, by_flex = (testing(batch=True, flex=flex, **evaluate) for flex in (False, True))
        ours |= {
            f"batch{rule}": (lazy, in_batches),
            f"batch, learn.batch{rule}": (batched, in_batches),
            f"flex{rule}": (flexed, by_flex),
        }
    print(f"The test set took {ours['batch'][1].waves} waves.")
    designs = {SEEDS: "Three seeds", 1: "One learning and three repeats of the test set"}
    for learnings, extra in product(designs, [(), ("reasoning",)]):
        literal = total(exhaustive, fresh, "no cache", *extra, learnings=learnings)
        print(designs[learnings], *extra, f"literal ${literal:,.0f}", sep="; ")
        print(f"  at batch hit rates of {HIT_RATES}, and 1; with a perfect cache; with input free")
        for name, bills in ours.items():
            columns = *HIT_RATES, 1, "perfect cache", "output"
            costs = [total(*bills, each, *extra, learnings=learnings) for each in columns]
            print(f"  {name}:", *(f"${usd:,.0f} ({literal / usd:.2f}×)" for usd in costs))
    for name in "batch", "flex, both kinds of stopping":
        print(f"Three seeds with {name} and no reasoning, by the product's own ledger:")
        print_parts(*ours[name])

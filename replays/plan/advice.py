"""What a plan says beneath its table."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from replays.plan.dry_run import DryRun
from replays.plan.lines import Line, priced
from replays.plan.pilot import Pilot
from replays.plan.usage import LIKELY_REPLY_TOKENS
from replays.recording.setup import Setup
from sat.core.messages import as_text
from sat.core.places import LEARNING
from sat.display import command_line, counted, dollars
from sat.experiment.spec import Experiment
from sat.problems.problem import Problem
from sat.providers.exchange import Request
from sat.providers.model import BATCH_PROVIDERS, Model
from sat.providers.preflight import cautions
from sat.providers.prices import direct_price, has_flex

DETECTABLE = 2.8  # standard errors, for 80% power in a two-sided test at 5%
DISCORDANT = 0.2  # the share of problems that only one of two methods solves
AHEAD = 3  # the `stop_when_ahead` that is suggested
WORTH_SAYING = 0.97  # a cheaper setting is mentioned if it costs less than this share


def advice(
    setups: Sequence[Setup], dry_runs: Sequence[DryRun], pilot: Pilot | None, lines: Sequence[Line]
) -> Iterator[str]:
    setup, total = setups[0], lines[-1]
    experiment, problems = setup.experiment, sum(setup.problems.test_sizes.values())
    models = [model for each in setups for model in each.experiment.used_models]
    if setup.cell:
        yield (
            f"A sweep of {counted(len(setups), 'run')}, which buy about "
            f"{total.calls - total.reused:,} of their {total.calls:,} calls: a reply that they "
            f"share is counted once. What follows is for the first, {experiment.name}."
        )
    basis = (
        f"Reply lengths, agreement and cache hits are those of run {pilot.name!r}."
        if pilot
        else f"Replies are guessed at {LIKELY_REPLY_TOKENS:,} tokens, or two fifths of max_tokens "
        "if that is less. Reasoning models write more. "
        "For a narrower range, run --smoke or a pilot, and plan again."
    )
    training = counted(len(setup.problems.train), "training problem")
    yield f"{training} and {counted(problems, 'test problem')}. {basis}"
    yield from dict.fromkeys(cautions(models))
    for name in () if dry_runs[0].complete else experiment.used_methods:
        if pilot and pilot.answers[name]:
            yield f"{name} is your own, and is assumed to use as much per problem as in that run."
        else:
            yield (
                f"{name} is your own, so its cost is unknown and is left out of the total. "
                "Run --smoke or a pilot with it, and plan again."
            )
    if unpriced := dict.fromkeys(m.name for m in models if not direct_price(m)):
        yield f"No price is known for {', '.join(unpriced)}. Give each a `price`."
    if any(model.batch for model in experiment.used_models) and not dry_runs[0].complete:
        yield _waves(setup, dry_runs[0])
    yield from _budget(experiment.budget_usd, lines)
    yield from _savings(setups, dry_runs, pilot, total)
    yield _power(setup, pilot)


def _waves(setup: Setup, dry_run: DryRun) -> str:
    """A wave holds every call that is ready, so the longest chain of calls gives their number."""
    chains, learning = defaultdict[str, float](float), 0.0
    for each in setup.program.estimate(dry_run.bank):
        calls = each.chain * each.calls_each.likely
        if each.stage in LEARNING:
            learning += calls * bool(each.requests.likely)
        elif each.stage in ("deployment", "judging"):
            chains[each.method] += calls
    learn, testing = setup.experiment.learning, 1 + round(max(chains.values(), default=0))
    waves = f"about {counted(testing, 'wave')}"
    if learn and learn.batch and dry_run.bank is None:
        waves = (
            f"about {testing + round(learning):,} waves, {round(learning):,} of them in learning"
        )
    return f"Batches go in {waves}. A provider may take a day over each."


def _budget(budget_usd: float | None, lines: Sequence[Line]) -> Iterator[str]:
    total_usd, high_usd = lines[-1].cost_usd, lines[-1].cost_usd_high
    if budget_usd is None or total_usd is None or high_usd is None:
        return
    budget = f"The budget of {dollars(budget_usd)}"
    first = sum(line.cost_usd or 0 for line in lines if line.stage in ("opening", *LEARNING))
    if total_usd <= budget_usd:
        doubt = "" if high_usd <= budget_usd else ", but not the top of its range"
        yield f"{budget} likely covers the whole run{doubt}."
    elif first >= budget_usd:
        yield f"{budget} likely runs out during openings and learning ({dollars(first)})."
    else:
        share = (budget_usd - first) / (total_usd - first)
        yield f"{budget} likely covers openings, learning and {share:.0%} of the test problems."


def _savings(
    setups: Sequence[Setup], dry_runs: Sequence[DryRun], pilot: Pilot | None, total: Line
) -> Iterator[str]:
    settings: list[str] = []
    for change, words in (
        (_cheapest, "The same procedure costs"),
        (
            _stopping_early,
            f"Stopping once an answer leads by {AHEAD} may change answers, and costs",
        ),
    ):
        changed = [change(setup.experiment) for setup in setups]
        if not (added := [setting for _, each in changed for setting in each]):
            continue
        setups = [replace(s, experiment=new) for s, (new, _) in zip(setups, changed, strict=True)]
        settings, cheaper = (
            [*dict.fromkeys([*settings, *added])],
            priced(setups, dry_runs, pilot)[-1],
        )
        if (cheaper.cost_usd or 0) < WORTH_SAYING * (total.cost_usd or 0):
            flags = command_line(*(word for setting in settings for word in ("--set", setting)))
            yield f"{words} {dollars(cheaper.cost_usd)} ({cheaper.range}) with:\n  {flags}"
            total = cheaper


def _stopping_early(experiment: Experiment) -> tuple[Experiment, list[str]]:
    evaluate = experiment.evaluate
    if evaluate.stop_when_ahead or evaluate.stop_when_agreed or not experiment.bank_methods:
        return experiment, []
    early = evaluate.model_copy(update={"stop_when_ahead": AHEAD})
    return experiment.model_copy(update={"evaluate": early}), [f"evaluate.stop_when_ahead={AHEAD}"]


def _cheapest(experiment: Experiment) -> tuple[Experiment, list[str]]:
    """The settings that change the bill and no result, and the `--set` for each."""
    settings: list[str] = []

    def discounted(table: str, model: Model) -> Model:
        """Flex comes first, since it has the rates of a batch and no waiting."""
        flexible = has_flex(model) and "service_tier" not in model.extra
        batches = model.provider in BATCH_PROVIDERS and not isinstance(model.base_url, tuple)
        key = "flex" if flexible or model.flex else "batch" if batches else None
        if key is None or getattr(model, key) or model not in experiment.used_models:
            return model
        settings.append(f"{table}.{model.name}.{key}=true")
        return model.model_copy(update={key: True})

    changes: dict[str, object] = {
        "team": tuple(discounted("team", model) for model in experiment.team),
        "models": tuple(discounted("models", model) for model in experiment.models),
    }
    if experiment.learning and experiment.learning.selection == "exhaustive":
        changes["learn"] = experiment.learning.model_copy(update={"selection": "lazy"})
        settings.append("learn.selection=lazy")
    return experiment.model_copy(update=changes), settings


def _power(setup: Setup, pilot: Pilot | None) -> str:
    """Problems of one group are not independent, so they count as one."""
    units = len(
        {(problem.benchmark, problem.group or problem.id) for problem in setup.problems.test()}
    )
    measured = pilot.paired_variance() if pilot else None
    points = min(100 * DETECTABLE * math.sqrt((measured or DISCORDANT) / units), 100)
    premise = "as much as in that run" if measured else f"on {DISCORDANT:.0%} of problems"
    return (
        f"The smallest difference between two methods that it could detect is about {points:.0f} "
        f"points (80% power at p < 0.05, if they disagree {premise})."
    )


def shown_request(problem: Problem, request: Request) -> str:
    heading = (
        f"\nThe first request, for problem {problem.id} of {problem.benchmark} "
        f"(gold {problem.gold}, grader {problem.grader}):"
    )
    tools = (f"[tool {tool.name}]\n{tool.description}" for tool in request.tools)
    messages = (f"[{m.role}]\n{''.join(map(as_text, m.parts))}" for m in request.messages)
    return "\n".join([heading, *tools, *messages])

"""What a plan says beneath its table."""

import math
import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from replays.engine import Engine
from replays.engine.scheduling import Scheduler
from replays.plan.lines import Line
from replays.plan.pilot import Pilot
from replays.plan.traffic import LIKELY_REPLY_TOKENS
from replays.recording.setup import Setup
from sat.core.messages import as_text
from sat.core.places import LEARNING
from sat.display import counted, dollars
from sat.experiment.spec import Experiment
from sat.providers.model import BATCH_PROVIDERS, Model
from sat.providers.preflight import cautions
from sat.providers.prices import direct_price, has_flex
from sat.teamwork.task import Task

DETECTABLE = 2.8  # standard errors, for 80% power in a two-sided test at 5%
DISCORDANT = 0.2  # the share of problems that only one of two methods solves
AHEAD = 3
WIDE = 2  # a range's top, as a multiple of its bottom
WORTH_SAYING = 0.97  # of the cost


TotalOf = Callable[[Sequence[Setup]], Line]


def advice(
    setups: Sequence[Setup], lines: Sequence[Line], pilot: Pilot | None, total_of: TotalOf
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
    if pilot and pilot.whole and pilot.lends_to(experiment) and _has_contest(setup):
        yield "The range assumes that its openings are used again, by --reuse or in a fork."
    if pilot and (total.cost_usd_high or 0) > WIDE * (total.cost_usd_low or 0):
        yield from _narrowing(setup, lines)
    yield from dict.fromkeys(cautions(models))
    if setup.code.methods:
        yield f"Left out, since only running them can tell: {', '.join(setup.code.methods)}."
    if unpriced := dict.fromkeys(m.name for m in models if not direct_price(m)):
        yield f"No price is known for {', '.join(unpriced)}. Give each a `price`."
    yield from _budget(experiment.budget_usd, lines)
    yield from _savings(setups, total, total_of)
    yield _power(problems, pilot)
    yield _first_request(setup)


def _has_contest(setup: Setup) -> bool:
    """Whether the openings choose a member who then makes more of the calls."""
    by_best = any(method.needs == "best_member" for method in setup.methods.values())
    return by_best or bool(setup.problems.train and not setup.experiment.lead)


def _narrowing(setup: Setup, lines: Sequence[Line]) -> Iterator[str]:
    """The openings decide who makes most of the calls, and the run needs them anyway."""
    experiment = setup.experiment
    unopened = any(line.stage == "opening" and line.reused < line.calls for line in lines)
    if unopened and _has_contest(setup):
        settings = [f"name={setup.title}-openings", "evaluate.methods=[]"]
        settings += ["learn.rounds=0"] if experiment.learning else []
        settings += ["demonstrability="] if experiment.panel else []
        yield (
            "The cost depends on which member proves strongest. To settle that, buy the openings "
            f"first, then plan and run with --reuse. They are a run with:\n  {_flags(settings)}"
        )


def _flags(settings: Sequence[str]) -> str:
    return shlex.join(part for setting in settings for part in ("--set", setting))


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


def _savings(setups: Sequence[Setup], total: Line, total_of: TotalOf) -> Iterator[str]:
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
        settings, cheaper = [*dict.fromkeys([*settings, *added])], total_of(setups)
        if (cheaper.cost_usd or 0) < WORTH_SAYING * (total.cost_usd or 0):
            flags = _flags(settings)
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
        """Flex has the rates of a batch, and covers learning too."""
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


def _power(problems: int, pilot: Pilot | None) -> str:
    measured = pilot.paired_variance() if pilot else None
    points = min(100 * DETECTABLE * math.sqrt((measured or DISCORDANT) / problems), 100)
    premise = "as much as in that run" if measured else f"on {DISCORDANT:.0%} of problems"
    return (
        f"The smallest difference between two methods that it could detect is about {points:.0f} "
        f"points (80% power at p < 0.05, if they disagree {premise})."
    )


def _first_request(setup: Setup) -> str:
    problem, team = next(setup.problems.test()), setup.team(Engine([], Scheduler()))
    task = Task(team, "test", problem, 0)
    system = team.system(team.agents[0], problem.system).text
    opening = "".join(map(as_text, task.opening_prompt.parts))
    return (
        f"\nThe first request, for problem {problem.id} of {problem.benchmark} "
        f"(gold {problem.gold}, grader {problem.grader}):\n[system]\n{system}\n[user]\n{opening}"
    )

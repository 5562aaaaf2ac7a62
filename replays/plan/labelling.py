"""What a labelling would cost. Its prompts are known, so only the replies are guessed."""

from dataclasses import replace

from replays.plan.lines import Line
from replays.plan.plan import Plan
from replays.recording.setup import Setup
from sat.core.messages import as_text
from sat.display import counted, dollars
from sat.labelling import REPLY_TOKENS, fits
from sat.prompts import Prompts
from sat.providers.preflight import cautions
from sat.providers.prices import cost_usd, direct_price
from sat.teamwork.structured import estimate_tokens

LIKELY_REPLY_TOKENS, REASONED_TOKENS = 100, 2000
PROSE_SHARE = 0.7  # of the tokens estimated, which suit mathematics


def plan_labelling(setup: Setup) -> Plan:
    reading = setup.reading
    assert reading
    [model], prompts = setup.experiment.team, Prompts(setup.prompts)
    asked = (reading.prompt(each, prompts) for each in reading.transcripts())
    sizes = [estimate_tokens(prompt) for prompt in asked if fits(prompt, model)]
    price = direct_price(model)

    def cost(reply: int, share: float = 1) -> float | None:
        if price is None:
            return None
        return sum(cost_usd(price, input_tokens=n * share, output_tokens=reply) for n in sizes)

    calls, longest = len(sizes), max(model.max_tokens or REASONED_TOKENS, REPLY_TOKENS)
    line = Line(
        stage="labelling",
        method=reading.labelling.name,
        calls=calls,
        calls_at_most=2 * calls,
        reused=0,
        input_tokens=sum(sizes),
        output_tokens=calls * LIKELY_REPLY_TOKENS,
        cost_usd=cost(LIKELY_REPLY_TOKENS),
        cost_usd_low=cost(LIKELY_REPLY_TOKENS // 2, PROSE_SHARE),
        cost_usd_high=cost(longest),
    )
    total = reading.labelling.conversations
    notes = [
        f"{counted(total, 'conversation')} of run {reading.labelling.source.name!r}. The cost "
        f"assumes replies of {LIKELY_REPLY_TOKENS} tokens, and the top of its range {longest:,}.",
        *cautions([model]),
    ]
    if total > calls:
        notes.append(f"Too long for the reader's context_tokens, so left out: {total - calls:,}.")
    if not price:
        notes.append(f"No price is known for {model.model}. Give it a `price`.")
    if line.cost_usd and (budget := setup.experiment.budget_usd) is not None:
        share = min(1, budget / line.cost_usd)
        notes.append(f"The budget of {dollars(budget)} likely covers {share:.0%} of them.")
    first = "".join(map(as_text, reading.prompt(next(reading.transcripts()), prompts)))
    notes.append(f"\nThe first request:\n{first}")
    return Plan([line, replace(line, stage="total", method="")], notes)

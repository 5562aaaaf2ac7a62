"""The smoke test's method. It sends every kind of request that a real run could send."""

from sat.methods import Task, Turn, quote
from sat.methods.baselines import SAMPLING_TEMPERATURE
from sat.teamwork.judging import ask_verdict
from sat.teamwork.preference import compare


async def smoke(task: Task) -> Turn:
    team, experiment = task.team, task.team.experiment
    first, last = task.openings[0], task.openings[-1]
    prompt = task.prompt("debate", answers=quote([first]))
    await task.together(task.resume(opening).say("round1", prompt) for opening in task.openings)
    await task.together(task.solve(a, "sample", SAMPLING_TEMPERATURE) for a in task.agents)

    judging = task.within("judge", "judging")
    team.steps.note(judging.path, await ask_verdict(judging, task.openings, fallback=first))
    readers = dict.fromkeys([team.judge.name, *experiment.panel])
    await task.together(compare(judging.for_model(n), team.model(n), first, last) for n in readers)
    return first

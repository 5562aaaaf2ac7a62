"""The baselines that need no bank."""

from sat.methods import Task, Turn, quote, vote
from sat.teamwork.conversation import Conversation
from sat.teamwork.strategy import initial_strategy

DEBATE_ROUNDS = 2
SAMPLING_TEMPERATURE = 0.5
REVISIONS = 5


async def member_vote(task: Task) -> Turn:
    return await vote(task, task.openings)


async def debate(task: Task) -> Turn:
    """In each round, every member reads the others' last replies and answers again. Then a vote."""
    chats = [task.resume(opening) for opening in task.openings]
    turns = task.openings
    for round in range(1, DEBATE_ROUNDS + 1):
        for chat, own in zip(chats, turns, strict=True):
            chat.hear(task.prompt("debate", answers=quote(t for t in turns if t is not own)))
        turns = await task.together(
            chat.say(f"round{round}", last=round == DEBATE_ROUNDS) for chat in chats
        )
    return await vote(task, turns)


async def initial(task: Task) -> Turn:
    """The strategy that learning starts from, ending in a vote."""
    strategy = initial_strategy(len(task.agents), task.team.prompts)
    conversation = await Conversation.begin(task, strategy)
    await conversation.run_phases()
    return await vote(task, conversation.last_answers())


async def mixture(task: Task) -> Turn:
    """Mixture of Agents: the lead reads all the openings, and writes one answer."""
    prompt = task.prompt("mixture", answers=quote(task.openings))
    return await task.chat(task.lead).say("synthesis", prompt, last=True)


async def self_consistency(task: Task) -> Turn:
    best = task.best_member
    samples = await task.together(
        task.solve(best, f"sample{number}", SAMPLING_TEMPERATURE)
        for number in range(1, task.team.experiment.evaluate.samples + 1)
    )
    own = task.team.experiment.graders.get(task.problem.grader)
    if own and own.function and task.team.switches.scores_samples:  # for the view `equal_cost`
        await task.together(map(task.score, samples))
    return await vote(task, samples)


async def self_reflection(task: Task) -> Turn:
    turn = task.openings[task.best_member.number]
    chat = task.resume(turn)
    for round in range(1, REVISIONS + 1):
        turn = await chat.say(
            f"round{round}", task.prompt("self_reflection"), last=round == REVISIONS
        )
    return turn

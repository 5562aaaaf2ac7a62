from sat.methods import vote


def look_up(text):
    return f"The problem has {len(text)} characters."


async def searching(task):
    found = await task.step("search", look_up, task.problem.text)
    chats = [task.resume(opening) for opening in task.openings]
    return await vote(task, await task.together(chat.say("round1", found) for chat in chats))

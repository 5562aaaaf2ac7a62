def grade(problem, reply):
    right = reply.endswith(f"Answer: {problem.gold}")
    return right, None if right else "The sum is off."

"""One agent hands the problem to another, which has a tool."""

import sys

from agents import Agent, Runner, function_tool, set_tracing_disabled

set_tracing_disabled(True)


@function_tool
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


adder = Agent(name="adder", instructions="Use your tool.", model="b", tools=[add])
triage = Agent(name="triage", instructions="Pass sums on.", model="a", handoffs=[adder])
print(Runner.run_sync(triage, sys.stdin.read()).final_output)

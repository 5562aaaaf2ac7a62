"""Two branches draft at once, and a third node chooses between them."""

import operator
import os
import sys
from typing import Annotated, TypedDict

from langchain_openai import ChatOpenAI
from langgraph.graph import START, StateGraph

os.environ["LANGSMITH_TRACING"] = os.environ["LANGCHAIN_TRACING_V2"] = "false"


class State(TypedDict):
    problem: str
    drafts: Annotated[list, operator.add]
    reply: str


def drafter(style):
    model = ChatOpenAI(model="a", streaming=True)
    return lambda state: {"drafts": [model.invoke(f"Be {style}. {state['problem']}").content]}


def choose(state):
    prompt = "\n".join([state["problem"], *state["drafts"], "Choose."])
    return {"reply": ChatOpenAI(model="b").invoke(prompt).content}


graph = StateGraph(State).add_node(choose)
for style in ("quick", "careful"):
    graph.add_node(style, drafter(style)).add_edge(START, style)
graph.add_edge(["quick", "careful"], "choose")
print(graph.compile().invoke({"problem": sys.stdin.read()})["reply"])

"""The workloads in Inspect. Its cache is the recording: a replay is a second run."""

import argparse
import json
import os
from pathlib import Path

from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.log import EvalLog, read_eval_log
from inspect_ai.model import (
    ChatMessage,
    ChatMessageUser,
    GenerateConfig,
    Model,
    get_model,
)
from inspect_ai.scorer import match
from inspect_ai.solver import Generate, Solver, TaskState, generate, solver, use_tools
from inspect_ai.tool import Tool, tool
from inspect_ai.util import collect, concurrency
from workload import CONCURRENCY, MODELS, ROUNDS, look_up, prompt, read_problems, vote


async def turn(model: Model, history: list[ChatMessage], text: str) -> str:
    history.append(ChatMessageUser(content=text))
    async with concurrency("calls", CONCURRENCY):  # one limit for the whole team
        output = await model.generate(history, cache=True)
    history.append(output.message)
    return str(output.completion)


@tool(name="look_up")
def crate_records() -> Tool:
    return look_up


def run(base_url: str, log_dir: str, with_tools: bool) -> EvalLog:
    os.environ["INSPECT_CACHE_DIR"] = str(Path("cache").resolve())
    config = GenerateConfig(max_connections=CONCURRENCY)
    team = [
        get_model(f"openai-api/mock/{m}", base_url=base_url, api_key="mock", config=config)
        for m in MODELS
    ]

    @solver
    def debate() -> Solver:
        async def solve(state: TaskState, generate: Generate) -> TaskState:
            histories: list[list[ChatMessage]] = [[] for _ in team]
            previous: list[str] = []
            for _ in range(ROUNDS):
                turns = [
                    turn(model, histories[a], prompt(state.input_text, previous, a))
                    for a, model in enumerate(team)
                ]
                previous = await collect(*turns)
            state.messages = [message for history in histories for message in history]
            state.output.completion = vote(previous)
            return state

        return solve

    dataset = [Sample(id=p["id"], input=p["problem"], target=p["answer"]) for p in read_problems()]
    steps = [use_tools(crate_records()), generate(cache=True)] if with_tools else debate()
    [log] = eval(
        Task(dataset=dataset, solver=steps, scorer=match("exact")),
        model=team[0],
        max_samples=CONCURRENCY,
        log_dir=log_dir,
        display="none",
        # The cache already keeps every call, so skip live viewing and log flushes.
        log_buffer=len(dataset),
        log_realtime=False,
        score_display=False,
        ctl_server=False,
    )
    return log


def accuracy(log: EvalLog) -> float:
    if log.status != "success" or log.results is None:
        raise SystemExit(f"evaluation failed: {log.error}")
    return float(log.results.scores[0].metrics["accuracy"].value)


def query(word: str) -> dict[str, float]:
    [path] = Path("record").glob("*.eval")
    log = read_eval_log(path, exclude_fields={"events", "attachments", "store"})
    texts = (m.text.lower() for s in log.samples or [] for m in s.messages)
    return {"accuracy": accuracy(log), "count": sum(word.lower() in t for t in texts)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mode", choices=["record", "replay", "query"])
    parser.add_argument("target", help="the mock's base URL; for query, a word")
    parser.add_argument("--tools", action="store_true", help="one model with a tool")
    args = parser.parse_args()
    if args.mode == "query":
        print(json.dumps(query(args.target)))
    else:
        print(json.dumps({"accuracy": accuracy(run(args.target, args.mode, args.tools))}))

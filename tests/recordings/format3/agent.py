import json
import os
import urllib.request


def ask(**body):
    key = {"authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
    request = urllib.request.Request(
        os.environ["OPENAI_BASE_URL"] + "/chat/completions",
        json.dumps({"model": "b", **body}).encode(),
        key | {"content-type": "application/json"},
    )
    return json.load(urllib.request.urlopen(request))["choices"][0]["message"]


said = [{"role": "user", "content": "What is 1000 + 1?"}]
tools = [{"type": "function", "function": {"name": "look", "parameters": {"type": "object"}}}]
reply = ask(messages=said, tools=tools)
said += reply, {"role": "tool", "tool_call_id": reply["tool_calls"][0]["id"], "content": "1001"}
print("I looked.", ask(messages=said, tools=tools)["content"], sep="\n")

"""A draft in Chat Completions, then a streamed check that goes on from a stored response."""

import sys

from openai import OpenAI

client, problem = OpenAI(), sys.stdin.read()
messages = [{"role": "user", "content": problem}]
draft = client.chat.completions.create(model="a", messages=messages).choices[0].message.content
first = client.responses.create(model="m-b", input=f"{problem}\nA draft:\n{draft}")
with client.responses.stream(model="b", previous_response_id=first.id, input="Check it.") as stream:
    print(stream.get_final_response().output_text)

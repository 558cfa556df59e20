"""Fills a form as JSON, and then sets a timer through a tool."""

import argparse
from typing import Annotated

import vinostream as vs
from pydantic import Field

FORM = """{"type": "object", "properties": {"city": {"type": "string", "maxLength": 20}}, "required": ["city"]}"""


def set_timer(minutes: Annotated[int, Field(ge=1, le=60)]) -> str:
    """Starts a timer."""
    print(f"[a timer of {minutes} minutes]")
    return "The timer is running."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    llm = vs.LLMPipeline(parser.parse_args().model)

    print(llm.generate("Name the capital of France as JSON.", json_schema=FORM).parsed["city"])

    chat = llm.chat(tools=[set_timer], max_tool_rounds=1)
    # A model of 1B or more needs no `tool_choice`: it calls a tool when it sees fit.
    reply = chat.generate(
        "Set a timer for 5 minutes.", tool_choice="required", parallel_tool_calls=False, max_new_tokens=64
    )
    print(reply.text)


if __name__ == "__main__":
    main()
